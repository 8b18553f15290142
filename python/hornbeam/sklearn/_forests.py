"""Random forests: one round of boosting that grows many trees side by side."""

from typing import Any

from .._base.keywords import tolerate_positional
from ._classifier import XGBClassifier
from ._model import XGBModel, XGBRegressor
from ._parameters import show_inherited_arguments


class _Forest(XGBModel):
    @tolerate_positional
    def __init__(
        self,
        *,
        learning_rate: float = 1.0,
        subsample: float = 0.8,
        colsample_bynode: float = 0.8,
        reg_lambda: float = 1e-5,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            learning_rate=learning_rate,
            subsample=subsample,
            colsample_bynode=colsample_bynode,
            reg_lambda=reg_lambda,
            **kwargs,
        )

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the training parameters, with `n_estimators` as `num_parallel_tree`."""
        return {**super().get_xgb_params(), "num_parallel_tree": super().get_num_boosting_rounds()}

    def get_num_boosting_rounds(self) -> int:
        """Return 1: the whole forest is one round."""
        return 1

    def _fit(self, *args: Any, **kwargs: Any) -> None:
        if self.early_stopping_rounds or self.callbacks:
            raise NotImplementedError(
                "a random forest is grown in one round, so early_stopping_rounds and callbacks "
                "do not apply"
            )
        super()._fit(*args, **kwargs)


@show_inherited_arguments
class XGBRFClassifier(_Forest, XGBClassifier):
    """A random forest of `n_estimators` trees per class. See `XGBClassifier`."""


@show_inherited_arguments
class XGBRFRegressor(_Forest, XGBRegressor):
    """A random forest of `n_estimators` trees per target. See `XGBRegressor`."""
