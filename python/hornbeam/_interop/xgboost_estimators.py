"""Estimators to and from those of XGBoost."""

import copy
from typing import Any

import numpy as np

from .._base.optional import require
from .._base.warnings import warn
from .._inputs.categories import categories_by_column
from .._model.booster import BoosterBase
from .._model.classes import are_positions, store_classes
from .._model.learner import marker_for, objective_of, require_portable
from .._model.xgboost_pickles import WAY_OUT
from .._native import XGBoostError
from .xgboost import booster_from_xgboost, booster_to_xgboost, estimator_name, without_symmetry

# Arguments that XGBoost lacks: those that change how a tree grows, and those that guide tuning.
_OWN_PARAMETERS = (
    "min_samples_leaf",
    "cat_smooth",
    "cat_l2",
    "min_cat_weight",
    "random_thresholds",
    "leaves_from_all_rows",
    "class_weight",
)
TUNING_ARGUMENTS = (
    "n_models",
    "effort",
    "time_limit",
    "cv",
    "shuffle",
    "refit",
    "plan",
    "target_statistics",
    "max_statistics_size",
    "max_model_size",
)


def estimator_to_xgboost(model: Any, class_positions: bool) -> Any:
    if model.__sklearn_is_fitted__():
        require_portable(model.get_booster(), "to_xgboost")
        require_marker_is_no_code(model)
    classes = getattr(model, "classes_", None)
    if classes is not None and not class_positions and not are_positions(classes):
        raise XGBoostError(
            "XGBoost has no class labels, so the copy would predict positions in classes_: "
            "pass class_positions=True to accept that"
        )
    name = estimator_name(model, "hornbeam.sklearn")
    arguments = _portable_arguments(model, "to_xgboost")
    for own in _OWN_PARAMETERS:
        if arguments.pop(own, None):
            warn(f"XGBoost has no {own}, so fitting the copy will give other trees")
    if arguments.get("grow_policy") == "symmetric":
        warn("XGBoost has no symmetric trees, so fitting the copy will give other trees")
    without_symmetry(arguments)
    for own in TUNING_ARGUMENTS:
        arguments.pop(own, None)
    theirs = getattr(require("xgboost", "to_xgboost"), str(name))(**arguments)
    if not model.__sklearn_is_fitted__():
        return theirs
    theirs.missing = marker_for(model.get_booster(), model.missing)
    booster = booster_to_xgboost(model.get_booster())
    if classes is not None and isinstance(booster, BoosterBase):
        # Under the alias the copy is one of ours, which would find the labels and predict them.
        store_classes(booster, np.arange(len(classes)))
    theirs._Booster = booster
    if classes is not None:
        # XGBoost's own `fit` sets these two, and its `predict` relies on them.
        theirs.n_classes_ = len(classes)
        if not callable(model.objective):
            theirs.objective = objective_of(model.get_booster()).name
    _copy_scores(model, theirs)
    return theirs


def estimator_from_xgboost(kind: Any, model: Any, booster_class: type[BoosterBase]) -> Any:
    """A copy of XGBoost's estimator `model`, as an instance of the estimator class `kind`."""
    name = str(estimator_name(model, "xgboost.sklearn"))
    if not name.lower().endswith(kind._model_kind or ""):
        raise TypeError(f"{kind.__name__} cannot stand for XGBoost's {name}")
    ours = kind(**_portable_arguments(model, "from_xgboost"))
    if model.__sklearn_is_fitted__():
        ours._take_result(booster_from_xgboost(booster_class, model), {})
        require_marker_is_no_code(ours)
        _copy_scores(model, ours)
    return ours


def take_xgboost_state(ours: Any, state: dict[str, Any]) -> None:
    """Fills a new estimator from the state of one that XGBoost pickled."""
    fields = dict(state)
    booster, scores = fields.pop("_Booster", None), fields.pop("evals_result_", {})
    fields["_kwargs"] = fields.pop("kwargs", None) or {}
    fields.pop("n_classes_", None)
    if not are_positions(np.asarray(fields.pop("classes_", []))):
        raise XGBoostError(f"this pickle of XGBoost's keeps its labels beside its model. {WAY_OUT}")
    vars(ours).update(fields)
    if booster is not None:
        ours._take_result(booster, scores)
        require_marker_is_no_code(ours)


def require_marker_is_no_code(
    model: Any, tool: str = "XGBoost", advice: str = "train with NaN in the marker's place"
) -> None:
    """Hornbeam does not look for the marker in a frame's categories. A reader of codes would."""
    engine = model.get_booster()._engine
    marker = marker_for(model.get_booster(), model.missing)
    for column, categories in categories_by_column(engine.info()).items():
        if marker in range(len(categories)):
            raise XGBoostError(
                f"missing={marker} is also the code of a category in column "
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
