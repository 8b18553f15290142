"""Scores predictions that are at hand, by the engine's metrics."""

from typing import Any

import numpy as np

from .. import _native
from .._data.arguments import field_tables
from ..core import Booster


def score_predictions(
    metric: str,
    booster: Booster,
    predictions: np.ndarray,
    *,
    qid: np.ndarray | None = None,
    **fields: Any,
) -> float:
    """The booster gives the objective's parameters. `qid` has numbers, in any order."""
    if qid is not None:
        order = np.argsort(qid, kind="stable")
        predictions = predictions[order]
        fields = {name: np.asarray(own)[order] for name, own in fields.items() if own is not None}
        _, firsts, fields["group"] = np.unique(qid[order], return_index=True, return_counts=True)
        if "weight" in fields:
            fields["weight"] = fields["weight"][firsts]
    rows, planes = len(predictions), np.ravel(predictions.T).astype(np.float32)
    return _native.score(metric, booster._engine, field_tables(fields, rows), rows, planes)
