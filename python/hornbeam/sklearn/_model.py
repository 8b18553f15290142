"""What all estimators share, and the regressor, which adds next to nothing."""

import json
import math
import os
import sys
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias, TypeVar

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.exceptions import NotFittedError

from .._base.keywords import tolerate_positional
from .._base.parameters import COMBINATIONS
from .._base.warnings import warn
from .._data.arguments import features_of
from .._inputs.frames import Frame
from .._inputs.records import Record, one_record, with_records_as_frame
from .._interop.onnx import to_onnx
from .._interop.shap import explanation
from .._interop.treelite import to_treelite
from .._interop.xgboost import estimator_name
from .._interop.xgboost_estimators import (
    estimator_from_xgboost,
    estimator_to_xgboost,
    require_marker_is_no_code,
    take_xgboost_state,
)
from .._model.learner import best_rounds, margins_of_empty_row, objective_of
from .._native import Predicted
from ..config import config_context
from ..core import Booster, DMatrix, QuantileDMatrix, XGBoostError
from ._callables import call_on_rows, custom_metric, custom_objective
from ._fitted_params import pass_to_booster
from ._inputs import Rows, checked_features, checked_target, evaluation_rows, on_gpu
from ._parameters import EstimatorParameters, show_inherited_arguments

ModelSource: TypeAlias = "Booster | XGBModel | str | os.PathLike[str] | bytearray | None"
_Self = TypeVar("_Self", bound="XGBModel")

# The parameters that change how a fitted model runs, but not what it predicts.
_RUN_TIME_PARAMETERS = ("device", "n_jobs", "verbosity")


def as_booster(source: ModelSource) -> Booster | None:
    if isinstance(source, XGBModel):
        return source.get_booster()
    return source if source is None or isinstance(source, Booster) else Booster(model_file=source)


def _can_bin_at_once(params: dict[str, Any]) -> bool:
    """Whether a QuantileDMatrix, which saves a float copy, would bin the rows as training does."""
    is_hist = params.get("tree_method") in (None, "auto", "hist") and not params.get("updater")
    combines = any(params.get(name) is not None for name in COMBINATIONS)
    return is_hist and not combines and params.get("booster") != "gblinear"


class XGBModel(EstimatorParameters):
    """Base class of the estimators.

    Arguments not listed here, named or in `**kwargs`, are training parameters; None stands for
    the engine's default.

    Parameters
    ----------
    n_estimators
        Boosting rounds; 100 by default.
    objective
        A name, or a function `f(y_true, margins)` that returns gradients and hessians. It also
        gets `sample_weight` when the rows have weights.
    eval_metric
        A name, a function `f(y_true, y_pred)` such as scikit-learn's metrics, or a list of both.
        Functions are scored after the names, and get margins when `objective` is a function.
    early_stopping_rounds
        Stop once the last metric on the last of `eval_set` has not improved for this many rounds.
        Predictions then use the rounds up to the best one.
    callbacks
        See `hornbeam.callback`.
    importance_type
        The measure behind `feature_importances_`; "gain" by default.
    random_state
        A seed, or a NumPy generator to draw one from.
    missing, enable_categorical, feature_types, feature_weights
        As for `DMatrix`.
    """

    evals_result_: dict[str, dict[str, list[float]]]
    _model_kind: str | None = None
    _apply_metric = staticmethod(call_on_rows)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_booster")

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "_pickle_format" in state:
            super().__setstate__(state)
        else:
            EstimatorParameters.__init__(self)
            take_xgboost_state(self, state)

    def get_booster(self) -> Booster:
        """Return the fitted model itself, not a copy."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} needs fit or load_model first")
        return self._booster

    # XGBoost's private name, which scripts assign to in order to wrap a Booster in an estimator.
    @property
    def _Booster(self) -> Booster:
        return self.get_booster()

    @_Booster.setter
    def _Booster(self, booster: Booster) -> None:
        self._adopt(booster)

    def set_params(self: _Self, **params: Any) -> _Self:
        """Change arguments, or none of them if one is refused.

        A fitted model's booster takes them at once, except those that say what its trees mean, such
        as `objective` and `base_score`. They wait for the next `fit`.
        """
        if self.__sklearn_is_fitted__():
            pass_to_booster(self.get_booster(), self, params)
        return super().set_params(**params)

    @tolerate_positional
    def fit(
        self: _Self,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: bool | int | None = True,
        xgb_model: ModelSource = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> _Self:
        """Train a new model. If that fails, the estimator is left as it was.

        Parameters
        ----------
        X, y
            Features, in any form that `DMatrix` takes, and targets.
        sample_weight, base_margin
            A weight and a starting margin for each row.
        eval_set
            Pairs (X, y) to score after each round, named `validation_0` and so on.
        verbose
            Print the scores of every round if True, or of every n-th if a number.
        xgb_model
            An estimator, Booster or model file to continue from.
        sample_weight_eval_set, base_margin_eval_set
            Lists with one entry for each of `eval_set`.
        feature_weights
            The old place for the constructor's argument of this name.
        """
        rows = {"data": X, "label": y, "weight": sample_weight, "base_margin": base_margin}
        eval_rows = evaluation_rows(
            eval_set,
            weight=("sample_weight_eval_set", sample_weight_eval_set),
            base_margin=("base_margin_eval_set", base_margin_eval_set),
        )
        self._fit(rows, eval_rows, xgb_model, verbose, feature_weights)
        return self

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        params: dict[str, Any] | None = None,
    ) -> None:
        params = self.get_xgb_params() if params is None else params
        binned = start is None and _can_bin_at_once(params)

        def matrix(each: Rows, ref: DMatrix | None) -> DMatrix:
            binning = {"max_bin": params.get("max_bin"), "ref": ref} if binned else {}
            return self._matrix(each, **binning)

        # Found at each call, because MLflow's autolog replaces `xgboost.sklearn.train`.
        train = sys.modules[__name__.rpartition(".")[0]].train
        history: dict[str, dict[str, list[float]]] = {}
        with config_context(verbosity=self.verbosity):
            data = self._data_arguments(rows, eval_rows, feature_weights, matrix)
            booster = train(
                **self._training_arguments(params, start, verbose), **data, evals_result=history
            )
        self._take_result(booster, history)

    def _data_arguments(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        feature_weights: Any,
        matrix: Callable[[Rows, Any], Any],
    ) -> dict[str, Any]:
        """`train`'s matrices. `matrix` also gets the training matrix, once that is made."""
        dtrain = matrix(
            {**rows, "feature_weights": self._chosen_feature_weights(feature_weights)}, None
        )
        evals = [
            dtrain if all(each[field] is rows[field] for field in rows) else matrix(each, dtrain)
            for each in eval_rows
        ]
        return {
            "dtrain": dtrain,
            "evals": [(data, f"validation_{n}") for n, data in enumerate(evals)],
        }

    def _training_arguments(
        self, params: dict[str, Any], start: ModelSource, verbose: bool | int | None
    ) -> dict[str, Any]:
        return {
            "params": {name: value for name, value in params.items() if value is not None},
            "num_boost_round": self.get_num_boosting_rounds(),
            "obj": custom_objective(self.objective),
            "early_stopping_rounds": self.early_stopping_rounds,
            "verbose_eval": verbose,
            "xgb_model": as_booster(start),
            "callbacks": self.callbacks,
            "custom_metric": custom_metric(self.eval_metric, self._apply_metric),
        }

    def _take_result(self, booster: Booster, history: dict[str, Any]) -> None:
        booster._engine.set_missing(math.nan if self.missing is None else self.missing)
        self._adopt(booster)
        if history:
            self.evals_result_ = history

    def _chosen_feature_weights(self, given_to_fit: Any) -> Any:
        if given_to_fit is None:
            return self.feature_weights
        if self.feature_weights is not None:
            raise ValueError("feature_weights was given both to the constructor and to fit")
        warn("give feature_weights to the constructor, not to fit")
        return given_to_fit

    def _adopt(self, booster: Booster) -> None:
        self._booster = booster
        if hasattr(self, "evals_result_"):
            del self.evals_result_

    def _matrix(self, rows: Rows, **binning: Any) -> DMatrix:
        kind = QuantileDMatrix if binning else DMatrix
        return kind(**self._matrix_arguments(rows), **binning)

    def _matrix_arguments(self, rows: Rows) -> dict[str, Any]:
        checked = {
            "data": checked_features(rows["data"], self),
            "label": checked_target(rows["label"], self),
        }
        return {**rows, **checked, **self._matrix_options()}

    def _matrix_options(self) -> dict[str, Any]:
        return {
            "missing": self.missing,
            "nthread": self.n_jobs,
            "feature_types": self.feature_types,
            "enable_categorical": self.enable_categorical,
        }

    def _features(self, X: Any) -> Any:
        X = with_records_as_frame(X, self.get_booster()._engine)
        return checked_features(X, self, self.n_features_in_)

    def _takes_as_it_is(self, record: Record) -> bool:
        return self.feature_types is None

    def _typed_features(self, X: Any) -> Any:
        """`feature_types` override a frame's own types, as they did in training."""
        features = self._features(X)
        is_frame = hasattr(X, "columns") or isinstance(features, Frame)
        if self.feature_types is not None and is_frame and not on_gpu(X):
            return features_of(features, check_precision=False, **self._matrix_options())[0]
        return features

    def _rounds(self, iteration_range: tuple[int, int] | None) -> tuple[int, int]:
        begin, end = (0, 0) if iteration_range is None else iteration_range
        return begin, end or best_rounds(self.get_booster())

    @tolerate_positional
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Predict, with the rounds up to the best one if training stopped early.

        Parameters
        ----------
        X
            Features. Data on the GPU gives predictions on the GPU.
        output_margin
            Return raw scores, before the objective's transformation.
        validate_features
            Match the columns of a data frame by name; if False, by position.
        base_margin
            A starting margin for each row.
        iteration_range
            Use the rounds from the first number up to, but not including, the second.
        """
        kind = Predicted.MARGINS if output_margin else Predicted.VALUES
        return self._predict(X, kind, iteration_range, validate_features, base_margin)

    def _predict(
        self,
        X: Any,
        kind: Predicted,
        rounds: tuple[int, int] | None,
        by_name: bool = True,
        base_margin: Any = None,
    ) -> Any:
        booster, rounds = self.get_booster(), self._rounds(rounds)
        if base_margin is None and (record := one_record(X)) and self._takes_as_it_is(record):
            row = booster._predict_one(record, kind, rounds, by_name, False, self.missing)
            if row is not None:
                return row
        with config_context(verbosity=self.verbosity):
            return booster._predict_in_place(
                self._typed_features(X), kind, rounds, by_name, False, self.missing, base_margin
            )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> np.ndarray:
        """Return the leaf that each row reaches in each tree, shaped (rows, trees)."""
        leaves = self._predict(X, Predicted.LEAVES, iteration_range)
        return leaves.get() if on_gpu(leaves) else leaves

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write the model as a `Booster` does: JSON if the name ends in .json, else UBJSON."""
        booster = self.get_booster()
        booster.set_attr(scikit_learn=json.dumps({"_estimator_type": self._model_kind}))
        try:
            booster.save_model(fname)
        finally:
            booster.set_attr(scikit_learn=None)

    def load_model(self, fname: str | os.PathLike[str] | bytearray) -> None:
        """Read a model written by Hornbeam or XGBoost, with its objective and missing marker."""
        run_time = {name: getattr(self, name) for name in _RUN_TIME_PARAMETERS}
        self._take_over(Booster(run_time, model_file=fname))

    def _take_over(self, booster: Booster) -> None:
        kind = json.loads(booster.attr("scikit_learn") or "{}").get("_estimator_type")
        if kind and self._model_kind and kind != self._model_kind:
            raise TypeError(f"{type(self).__name__} cannot load a model saved by a {kind}")
        booster.set_attr(scikit_learn=None)
        self._adopt(booster)
        if (marker := booster._engine.info().missing) is not None:
            self.missing = marker
        if not callable(self.objective):
            self.objective = objective_of(booster).name

    def explain(
        self,
        X: Any,
        *,
        background: Any = None,
        iteration_range: tuple[int, int] | None = None,
        validate_features: bool = True,
    ) -> Any:
        """Return the SHAP values of the margins as a `shap.Explanation`, which shap's plots take.

        With `background`, rows like those of `X`, the values are interventional: they explain how
        each margin differs from the mean margin of those rows.
        """
        with config_context(verbosity=self.verbosity):
            return explanation(
                self.get_booster(),
                self._typed_features(X),
                background=None if background is None else self._typed_features(background),
                iteration_range=self._rounds(iteration_range),
                missing=self.missing,
                validate_features=validate_features,
                classes=getattr(self, "classes_", None),
            )

    def to_onnx(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by_name: bool = False,
        output_margin: bool = False,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return an `onnx.ModelProto`. See `Booster.to_onnx` for the arguments.

        A classifier's outputs are "label" and "probabilities", as from `predict` and
        `predict_proba`.
        """
        if not by_name:
            require_marker_is_no_code(self, "a graph that reads codes", "pass by_name=True")
        return to_onnx(
            self.get_booster(),
            path,
            by_name=by_name,
            output_margin=output_margin,
            iteration_range=self._rounds(iteration_range),
            missing=self.missing,
            classes=getattr(self, "classes_", None),
        )

    def to_treelite(self, *, iteration_range: tuple[int, int] | None = None) -> Any:
        """Return a `treelite.Model`. See `Booster.to_treelite`."""
        return to_treelite(self.get_booster(), self._rounds(iteration_range), self.missing)

    def to_xgboost(self, *, class_positions: bool = False) -> Any:
        """Return a copy, fitted or not, as XGBoost's estimator of the same name.

        A HornbeamClassifier gives an XGBClassifier, and a HornbeamRegressor an XGBRegressor.
        XGBoost's classes are always 0, 1, ..., so other labels need `class_positions=True`, which
        asks for a copy that predicts positions in `classes_`.
        """
        return estimator_to_xgboost(self, class_positions)

    @classmethod
    def from_xgboost(cls: type[_Self], model: Any) -> _Self:
        """Return a copy of one of XGBoost's estimators, fitted or not, or of its Booster."""
        if estimator_name(model, "xgboost.sklearn"):
            return estimator_from_xgboost(cls, model, Booster)
        ours = cls()
        ours._take_over(Booster.from_xgboost(model))
        return ours

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Return the scores on `eval_set`, as `result["validation_0"][metric][round]`."""
        if not hasattr(self, "evals_result_"):
            raise XGBoostError("there are no evaluation results: fit was given no eval_set")
        return self.evals_result_

    @property
    def n_features_in_(self) -> int:
        """The number of features in training."""
        return self.get_booster().num_features()

    @property
    def feature_names_in_(self) -> np.ndarray:
        """The names of the features, if they had names in training."""
        names = self.get_booster().feature_names
        if names is None:
            raise AttributeError("there is no feature_names_in_: the features had no names")
        return np.array(names, dtype=object)

    @property
    def best_score(self) -> float:
        """The best score that early stopping saw."""
        return self.get_booster().best_score

    @property
    def best_iteration(self) -> int:
        """The round of `best_score`, counted from 0."""
        return self.get_booster().best_iteration

    @property
    def feature_importances_(self) -> np.ndarray:
        """Each feature's share of the measure that `importance_type` names."""
        booster = self.get_booster()
        if booster._engine.info().is_linear:
            scores = booster.get_score(importance_type=self.importance_type or "weight")
            weights = np.array(list(scores.values()), dtype=np.float32)
            return weights / (weights.sum() or np.float32(1))
        scores = booster.get_score(importance_type=self.importance_type or "gain")
        positions = {name: at for at, name in enumerate(booster.feature_names or ())}
        values = np.zeros(self.n_features_in_)
        for name, score in scores.items():
            values[positions[name] if positions else int(name.removeprefix("f"))] = score
        return (values / (values.sum() or 1.0)).astype(np.float32)

    @property
    def coef_(self) -> np.ndarray:
        """A linear model's weights, shaped (features,) or (outputs, features)."""
        info = self.get_booster()._engine.info()
        if not info.is_linear:
            raise AttributeError("a tree model has no coef_; see feature_importances_")
        weights = np.array(info.linear_weights).reshape(-1, info.outputs)[:-1].T
        return weights[0] if info.outputs == 1 else weights

    @property
    def intercept_(self) -> np.ndarray:
        """The model's `base_score` for each output, or a linear model's margins at zero."""
        booster = self.get_booster()
        if booster._engine.info().is_linear:
            return margins_of_empty_row(booster)
        scores = np.array(booster._engine.info().base_score, dtype=np.float32)
        if offsets := booster._engine.offsets(Predicted.VALUES, False):
            return scores + offsets
        # Any other offsets are logarithms.
        offsets = booster._engine.offsets(Predicted.MARGINS, False)
        return scores * np.exp(offsets) if offsets else scores


@show_inherited_arguments
class XGBRegressor(RegressorMixin, XGBModel):
    """Gradient-boosted trees for one or several numeric targets. See `XGBModel` for arguments."""

    _model_kind = "regressor"

    @tolerate_positional
    def __init__(
        self, *, objective: str | Callable[..., Any] | None = "reg:squarederror", **kwargs: Any
    ) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
