"""The estimators' ways into other tools. Like `predict`, they stop at the best round."""

import copy
import os
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from .._base.optional import require
from .._base.warnings import warn
from .._interop.onnx import to_onnx
from .._interop.shap import explanation
from .._interop.treelite import to_treelite
from .._interop.xgboost import estimator_name
from .._model.columns import categories_by_column
from .._model.learner import marker_for, objective_of, require_portable
from ..config import config_context
from ..core import Booster, XGBoostError

if TYPE_CHECKING:
    from ._model import XGBModel

_Self = TypeVar("_Self", bound="EstimatorExports")

# Arguments that XGBoost lacks: those that change how a tree grows, and those that guide tuning.
_OWN_PARAMETERS = (
    "min_samples_leaf",
    "cat_smooth",
    "cat_l2",
    "min_cat_weight",
    "random_thresholds",
    "class_weight",
)
TUNING_ARGUMENTS = ("n_models", "effort", "target_statistics", "max_statistics_size")


class EstimatorExports:
    """A base class of XGBModel."""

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
        model = cast("XGBModel", self)
        with config_context(verbosity=model.verbosity):
            return explanation(
                model.get_booster(),
                model._typed_features(X),
                background=None if background is None else model._typed_features(background),
                iteration_range=model._rounds(iteration_range),
                missing=model.missing,
                validate_features=validate_features,
                classes=getattr(model, "classes_", None),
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
        model = cast("XGBModel", self)
        if not by_name:
            _require_marker_is_no_code(model, "a graph that reads codes", "pass by_name=True")
        return to_onnx(
            model.get_booster(),
            path,
            by_name=by_name,
            output_margin=output_margin,
            iteration_range=model._rounds(iteration_range),
            missing=model.missing,
            classes=getattr(model, "classes_", None),
        )

    def to_treelite(self, *, iteration_range: tuple[int, int] | None = None) -> Any:
        """Return a `treelite.Model`. See `Booster.to_treelite`."""
        model = cast("XGBModel", self)
        return to_treelite(model.get_booster(), model._rounds(iteration_range), model.missing)

    def to_xgboost(self, *, class_positions: bool = False) -> Any:
        """Return a copy, fitted or not, as XGBoost's estimator of the same name.

        A HornbeamClassifier gives an XGBClassifier, and a HornbeamRegressor an XGBRegressor.
        XGBoost's classes are always 0, 1, ..., so other labels need `class_positions=True`, which
        asks for a copy that predicts positions in `classes_`.
        """
        model = cast("XGBModel", self)
        if model.__sklearn_is_fitted__():
            require_portable(model.get_booster(), "to_xgboost")
            _require_marker_is_no_code(model)
        classes = getattr(model, "classes_", None)
        if classes is not None and not class_positions and not _are_positions(classes):
            raise XGBoostError(
                "XGBoost has no class labels, so the copy would predict positions in classes_: "
                "pass class_positions=True to accept that"
            )
        name = estimator_name(model, "hornbeam.sklearn")
        arguments = _portable_arguments(model, "to_xgboost")
        for own in _OWN_PARAMETERS:
            if arguments.pop(own, None):
                warn(f"XGBoost has no {own}, so fitting the copy will give other trees")
        for own in TUNING_ARGUMENTS:
            arguments.pop(own, None)
        theirs = getattr(require("xgboost", "to_xgboost"), str(name))(**arguments)
        if not model.__sklearn_is_fitted__():
            return theirs
        theirs.missing = marker_for(model.get_booster(), model.missing)
        theirs._Booster = model.get_booster().to_xgboost()
        if classes is not None:
            # XGBoost's own `fit` sets these two, and its `predict` relies on them.
            theirs.n_classes_ = len(classes)
            if not callable(model.objective):
                theirs.objective = objective_of(model.get_booster())
        _copy_scores(model, theirs)
        return theirs

    @classmethod
    def from_xgboost(cls: type[_Self], model: Any) -> _Self:
        """Return a copy of one of XGBoost's estimators, fitted or not, or of its Booster."""
        kind = cast("type[XGBModel]", cls)
        name = estimator_name(model, "xgboost.sklearn")
        if name is None:
            ours = kind()
            ours._take_over(Booster.from_xgboost(model))
            return cast(_Self, ours)
        from .. import sklearn

        if kind._model_kind not in (None, getattr(sklearn, name)._model_kind):
            raise TypeError(f"{kind.__name__} cannot stand for XGBoost's {name}")
        ours = kind(**_portable_arguments(model, "from_xgboost"))
        if model.__sklearn_is_fitted__():
            ours._take_result(Booster.from_xgboost(model), {})
            _require_marker_is_no_code(ours)
            _copy_scores(model, ours)
        return cast(_Self, ours)


def _are_positions(classes: np.ndarray) -> bool:
    return classes.dtype.kind in "biuf" and np.array_equal(classes, np.arange(len(classes)))


def _require_marker_is_no_code(
    model: "XGBModel", tool: str = "XGBoost", advice: str = "train with NaN in the marker's place"
) -> None:
    """Hornbeam does not look for the marker in a frame's categories. A reader of codes would."""
    engine = model.get_booster()._engine
    for column, categories in categories_by_column(engine).items():
        if model.missing in range(len(categories)):
            raise XGBoostError(
                f"missing={model.missing} is also the code of a category in column "
                f"{engine.shown_names('')[column]!r}, which {tool} takes as missing and Hornbeam "
                f"does not: {advice}"
            )


def _portable_arguments(estimator: Any, method: str) -> dict[str, Any]:
    arguments = estimator.get_params(deep=False)
    if arguments.pop("callbacks", None):
        warn(f"{method} leaves out the callbacks, which work only in their own library")
    return arguments


def _copy_scores(source: Any, target: Any) -> None:
    if hasattr(source, "evals_result_"):
        target.evals_result_ = copy.deepcopy(source.evals_result_)
