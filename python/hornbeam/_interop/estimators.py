"""Wraps a model that was converted from another library's estimator in one of ours."""

import math
from typing import Any

import numpy as np

from .._model.booster import BoosterBase
from .._native import Link, XGBoostError


def estimator_around(kind: Any, booster: BoosterBase, theirs: Any) -> Any:
    """An instance of the estimator class `kind` that predicts as the estimator `theirs` does."""
    ours = kind()
    ours._take_over(booster)
    # The model applies its own marker, and unlike this argument spares the categories.
    ours.missing = math.nan
    if kind._model_kind != "classifier":
        return ours
    info, classes = booster._engine.info(), np.asarray(theirs.classes_)
    if _has_several_labels(theirs) or (len(classes) == 0 and info.classes == 2):
        return ours  # CatBoost has no classes where labels are probabilities.
    count = info.classes or (2 if info.objective.link == Link.LOGIT else 0)
    if count != len(classes):
        raise XGBoostError(
            f"an XGBClassifier cannot stand for this {type(theirs).__name__}, which does not give "
            f"its {len(classes)} classes probabilities that add up to one, as with one-against-all "
            "and custom objectives: pass as_booster=True for a Booster that gives its scores"
        )
    ours._take_classes(classes)
    return ours


def _has_several_labels(theirs: Any) -> bool:
    """Only CatBoost's classifier can."""
    parameters: dict[str, Any] = getattr(theirs, "get_all_params", dict)()
    return parameters.get("loss_function") in ("MultiLogloss", "MultiCrossEntropy")
