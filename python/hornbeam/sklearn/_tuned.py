"""The estimators that choose their own parameters."""

from collections.abc import Mapping
from typing import Any, TypeVar

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from .._interop.xgboost_estimators import TUNING_ARGUMENTS
from .._training.tuning import (
    DEFAULT_STATISTICS_SIZE,
    Progress,
    TunedModel,
    given_rows,
    train_tuned,
)
from ..config import config_context
from ..core import Booster, XGBoostError
from ._classifier import XGBClassifier
from ._inputs import Rows, checked_target, on_gpu
from ._labels import array_module, encode, find_classes, label_array
from ._model import ModelSource, XGBModel, XGBRegressor
from ._parameters import show_inherited_arguments
from ._reading import ReadsText

_Self = TypeVar("_Self", bound="TunedEstimator")

_FITTED = ("chosen_params_", "target_statistics_", "validation_score_")
_ROUNDS_PER_LINE = 100


class TunedEstimator(XGBModel):
    """Trains as `docs/accuracy.md` describes. A parameter left at None is chosen from the data."""

    chosen_params_: dict[str, Any]
    target_statistics_: list[tuple[Any, ...]]
    validation_score_: float
    _own_arguments: tuple[str, ...] = TUNING_ARGUMENTS

    def __init__(
        self,
        *,
        n_models: int | None = None,
        effort: float = 1.0,
        target_statistics: bool = True,
        max_statistics_size: str | int = DEFAULT_STATISTICS_SIZE,
        random_thresholds: int | None = None,
        cat_smooth: float | None = None,
        cat_l2: float | None = None,
        min_cat_weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.n_models = n_models
        self.effort = effort
        self.target_statistics = target_statistics
        self.max_statistics_size = max_statistics_size
        self.random_thresholds = random_thresholds
        self.cat_smooth = cat_smooth
        self.cat_l2 = cat_l2
        self.min_cat_weight = min_cat_weight

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the training parameters that were given. None stands for one that is chosen."""
        params = super().get_xgb_params()
        return {name: value for name, value in params.items() if name not in self._own_arguments}

    def fit(  # type: ignore[override]
        self: _Self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        base_margin: Any = None,
        eval_set: Any = None,
        verbose: bool = False,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
    ) -> _Self:
        """Choose parameters and train. If that fails, the estimator is left as it was.

        Parameters
        ----------
        X, y
            Features, such as a data frame with text and missing values, and targets.
        sample_weight, base_margin
            A weight and a starting margin for each row.
        eval_set
            Pairs (X, y). The last guides every choice, and no training row is held out. Give one
            when rows are not independent, as in a time series.
        verbose
            Print the score every hundred rounds, and then what was chosen.
        sample_weight_eval_set, base_margin_eval_set
            Lists with one entry for each of `eval_set`.
        """
        return super().fit(
            X,
            y,
            sample_weight=sample_weight,
            base_margin=base_margin,
            eval_set=eval_set,
            verbose=verbose,
            sample_weight_eval_set=sample_weight_eval_set,
            base_margin_eval_set=base_margin_eval_set,
        )

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        params: dict[str, Any] | None = None,
    ) -> None:
        self._refuse_what_needs_a_plain_loop()
        with config_context(verbosity=self.verbosity):
            tuned = train_tuned(
                self.get_xgb_params() if params is None else params,
                given_rows(**self._matrix_arguments(rows)),
                [given_rows(**self._matrix_arguments(each)) for each in eval_rows],
                missing=self.missing,
                rounds=self.n_estimators,
                early_stopping_rounds=self.early_stopping_rounds,
                models=self.n_models,
                effort=self.effort,
                statistics_size=self.max_statistics_size if self.target_statistics else None,
                report=_print_progress if verbose else None,
            )
        self._adopt(tuned.booster)
        self._record(tuned, has_eval_set=bool(eval_rows))
        if verbose:
            print(", ".join(f"{name}={value}" for name, value in tuned.params.items()))

    def _refuse_what_needs_a_plain_loop(self) -> None:
        metrics = self.eval_metric
        unsupported = {
            "callbacks": bool(self.callbacks),
            "feature_weights": self.feature_weights is not None,
            "a function as objective": callable(self.objective),
            "a function as eval_metric": any(
                map(callable, metrics if isinstance(metrics, list | tuple) else [metrics])
            ),
        }
        for what, is_given in unsupported.items():
            if is_given:
                raise XGBoostError(
                    f"{type(self).__name__} does not take {what}: use XGBClassifier or XGBRegressor"
                )

    def _record(self, tuned: TunedModel, has_eval_set: bool) -> None:
        names = tuned.booster.feature_names or range(tuned.booster.num_features())
        self.chosen_params_ = tuned.params
        self.target_statistics_ = [tuple(names[at] for at in each) for each in tuned.statistics]
        if tuned.scores:
            self.validation_score_ = list(tuned.scores[-1].values())[-1][-1]
        if not has_eval_set:
            return
        self.evals_result_ = {f"validation_{n}": each for n, each in enumerate(tuned.scores)}
        if self.n_estimators is None or self.early_stopping_rounds is not None:
            # The model ends at its best round.
            tuned.booster.best_iteration = tuned.params["n_estimators"] - 1
            tuned.booster.best_score = self.validation_score_

    def _adopt(self, booster: Booster) -> None:
        super()._adopt(booster)
        for name in _FITTED:
            self.__dict__.pop(name, None)


def _print_progress(progress: Progress) -> None:
    if progress.stage == "training" and progress.rounds % _ROUNDS_PER_LINE == 0:
        score = "" if progress.score is None else f"\t{progress.metric}:{progress.score:.5f}"
        print(f"[{progress.rounds}]{score}")


_ARGUMENTS = """

    Short trials choose the shape of the trees and whether to use target statistics. The model is
    the mean of several, each of which stops early on rows that the others train on.

    Parameters
    ----------
    n_models
        How many models are averaged. 1 predicts fastest: it is trained again on all rows.
    effort
        Multiplies the work that training may take.
    target_statistics
        False keeps a model that XGBoost, ONNX and Treelite can read, whatever the data. It has no
        ranked columns either, so float32 may merge large values.
    max_statistics_size
        The most memory for the tables of target statistics, in bytes or as text like "32MiB".
    n_estimators
        Train exactly this many rounds on all rows; with `early_stopping_rounds`, at most.
    **kwargs
        Any other argument of `XGBModel`. What is given is not chosen.

    Attributes
    ----------
    chosen_params_
        The value that training used for each argument that it can choose.
    target_statistics_
        The columns, single or paired, that have target statistics.
    validation_score_
        The last metric of the saved model on the last of `eval_set`. Without one, the mean of the
        averaged models' scores on their held-out rows.
    """


@show_inherited_arguments
class HornbeamRegressor(ReadsText, XGBRegressor, TunedEstimator):  # type: ignore[misc]
    __doc__ = "A regressor for raw data frames that needs no tuning." + _ARGUMENTS

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)


@show_inherited_arguments
class HornbeamClassifier(ReadsText, XGBClassifier, TunedEstimator):  # type: ignore[misc]
    __doc__ = (
        "A classifier for raw data frames that needs no tuning.\n\n"
        '    `class_weight` is "balanced" or a weight for each label, as in scikit-learn. It\n'
        "    multiplies the weights of the rows, those of `eval_set` too." + _ARGUMENTS
    )
    _own_arguments = (*TUNING_ARGUMENTS, "class_weight")

    def __init__(
        self, *, class_weight: str | Mapping[Any, float] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.class_weight = class_weight

    def _read_sets(self, sets: list[Rows]) -> tuple[list[Rows], Any]:
        sets, reader = super()._read_sets(sets)
        return sets if self.class_weight is None else self._weighed_by_class(sets), reader

    def _weighed_by_class(self, sets: list[Rows]) -> list[Rows]:
        labels = [label_array(checked_target(_on_host(each["label"]), self)) for each in sets]
        if labels[0].ndim > 1:
            raise XGBoostError("class_weight needs a y of one column: use sample_weight")
        classes = find_classes(labels[0])
        of_classes = compute_class_weight(self.class_weight, classes=classes, y=labels[0])
        weighed = []
        for rows, own in zip(sets, labels, strict=True):
            weights = of_classes[encode(own, classes, "eval_set").astype(np.intp)]
            if rows["weight"] is not None:
                given = np.asarray(_on_host(rows["weight"]))
                if given.shape != weights.shape:
                    raise XGBoostError(f"weight has shape {given.shape}, but y has {weights.shape}")
                weights = weights * given
            weighed.append({**rows, "weight": weights})
        return weighed


def _on_host(values: Any) -> Any:
    return array_module(values).asarray(values).get() if on_gpu(values) else values
