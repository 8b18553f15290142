"""Looks into a Booster's attributes and trees."""

import math
from typing import Any

import numpy as np

from .._native import ObjectiveTraits, XGBoostError
from .booster import BoosterBase


def objective_of(booster: BoosterBase) -> ObjectiveTraits:
    return booster._engine.info().objective


def forest_in(document: dict[str, Any]) -> dict[str, Any]:
    """The part of a model file that holds the trees, which lies one level deeper under DART."""
    ensemble = document["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["model"]


def require_portable(booster: BoosterBase, tool: str) -> None:
    if reason := booster._engine.info().why_not_portable:
        raise XGBoostError(
            f"{tool} cannot take this model, because {reason}: fit one with target_statistics=False"
        )


def marker_for(booster: BoosterBase, missing: float | None) -> float:
    """What counts as missing in data given with `missing`: that, or else the model's marker."""
    if missing is not None and not math.isnan(missing):
        return missing
    own = booster._engine.info().missing
    return math.nan if own is None else own


def best_rounds(booster: BoosterBase) -> int:
    """The rounds up to the best one, or 0 (which stands for all) without early stopping."""
    best = booster.attr("best_iteration")
    if best is None or booster._engine.info().is_linear:  # which keeps only its last weights
        return 0
    return min(int(best) + 1, booster.num_boosted_rounds())


def margins_of_empty_row(
    booster: BoosterBase, iteration_range: tuple[int, int] = (0, 0)
) -> np.ndarray:
    """Those of a row whose values are all missing, which a linear model reads as zeros."""
    row = np.full((1, booster.num_features()), np.nan, dtype=np.float32)
    return booster.inplace_predict(
        row, iteration_range=iteration_range, predict_type="margin", strict_shape=True
    )[0]
