"""Prediction intervals of a self-tuned model."""

import weakref
from typing import Any

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._inputs import prediction_table
from .booster import BoosterBase

# With the description of the model that each was made from, which is new after any change.
_READY: "weakref.WeakKeyDictionary[BoosterBase, tuple[_native.ModelInfo, _native.Intervals]]" = (
    weakref.WeakKeyDictionary()
)


def intervals_of(booster: BoosterBase) -> _native.Intervals:
    """Raises a ValueError if the model has none."""
    info, entry = booster._engine.info(), _READY.get(booster)
    if entry is None or entry[0] is not info:
        entry = _READY[booster] = info, _native.Intervals(booster._engine)
    return entry[1]


def predict_intervals(
    booster: BoosterBase,
    data: Any,
    coverage: float,
    by_name: bool = True,
    missing: float | None = None,
    base_margin: Any = None,
) -> np.ndarray:
    intervals = intervals_of(booster)
    table = prediction_table(data, booster._engine, missing, by_name)
    values = booster._predict_in_place(
        table, _native.Predicted.VALUES, validate_features=by_name, base_margin=base_margin
    )
    centres = np.ravel(values if isinstance(values, np.ndarray) else values.get()).astype(float)
    ends: np.ndarray = intervals.around(centres, table, by_name, coverage, current_environment())
    return ends.reshape(-1, 2)
