"""Predictions of labels far from zero, which need float64."""

import sys
from typing import Any

import numpy as np


def with_offsets(partial: Any, offsets: list[float], base_margin: Any) -> Any:
    """Adds, in float64, the offsets or the base margins that the engine left out of `partial`."""
    module = np if isinstance(partial, np.ndarray) else sys.modules["cupy"]
    whole = partial.astype(np.float64)
    columns = whole.reshape(len(whole), len(offsets))
    if base_margin is None:
        columns += module.asarray(offsets)
    else:
        columns += module.asarray(base_margin, np.float64).reshape(columns.shape)
    return whole
