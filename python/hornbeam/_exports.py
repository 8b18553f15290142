"""A Booster's ways into other tools. Each imports its tool when it is called."""

import math
import os
from typing import TYPE_CHECKING, Any, TypeVar, cast

if TYPE_CHECKING:
    from ._model.booster import Booster

_Self = TypeVar("_Self", bound="Exports")


class Exports:
    """A base class of Booster."""

    def to_xgboost(self) -> Any:
        """A copy as an `xgboost.Booster`, with the same trees, attributes and parameters."""
        from ._interop.xgboost import booster_to_xgboost

        return booster_to_xgboost(cast("Booster", self))

    @classmethod
    def from_xgboost(cls: type[_Self], model: Any) -> _Self:
        """A copy of an `xgboost.Booster`, or of the one inside an estimator of XGBoost's."""
        from ._interop.xgboost import booster_from_xgboost

        return cast(_Self, booster_from_xgboost(cast("type[Booster]", cls), model))

    def to_treelite(self, *, iteration_range: tuple[int, int] = (0, 0)) -> Any:
        """A `treelite.Model`, which takes categories as their codes in `get_categories`."""
        from ._interop.treelite import to_treelite

        return to_treelite(cast("Booster", self), iteration_range)

    def explain(
        self,
        data: Any,
        *,
        background: Any = None,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
        validate_features: bool = True,
    ) -> Any:
        """`shap_values` as a `shap.Explanation`, which shap's plots take.

        Its values are shaped (rows, features), or (rows, features, outputs), and add up with its
        base values to the margins.
        """
        from ._interop.shap import explanation

        return explanation(
            cast("Booster", self),
            data,
            background=background,
            iteration_range=iteration_range,
            missing=missing,
            validate_features=validate_features,
        )

    def to_onnx(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by_name: bool = False,
        output_margin: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
    ) -> Any:
        """An `onnx.ModelProto` whose output "prediction" is what `predict` gives.

        Parameters
        ----------
        path
            A file to save it in as well.
        by_name
            Take one input for each column, under its name, with categories as their values. The
            default is one float32 matrix "X", with categories as their codes.
        output_margin
            Give "margin" in place of "prediction".
        iteration_range, missing
            As for `inplace_predict`.
        """
        from ._interop.onnx import to_onnx

        return to_onnx(
            cast("Booster", self),
            path,
            by_name=by_name,
            output_margin=output_margin,
            iteration_range=iteration_range,
            missing=missing,
        )
