"""A model's nodes as tables."""

from collections.abc import Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._base.warnings import warn
from .._native import XGBoostError


def node_frame(nodes: dict[str, Any], names: Sequence[str]) -> Any:
    import pandas

    def integers(values: np.ndarray) -> Any:
        return pandas.arrays.IntegerArray(values.astype(np.int64), values < 0)

    def floats(values: np.ndarray) -> Any:
        return pandas.arrays.FloatingArray(values.astype(np.float64), np.isnan(values))

    def identifiers(numbers: np.ndarray) -> Any:
        pairs = zip(nodes["tree"].tolist(), numbers.tolist())
        texts = [f"{tree}-{node}" if node >= 0 else None for tree, node in pairs]
        return pandas.array(texts, dtype="string")

    features = [names[column] if column >= 0 else "Leaf" for column in nodes["column"].tolist()]
    return pandas.DataFrame(
        {
            "Tree": integers(nodes["tree"]),
            "Target": integers(nodes["target"]),
            "Node": integers(nodes["node"]),
            "ID": identifiers(nodes["node"]),
            "Feature": pandas.array(features, dtype="string"),
            "Split": floats(nodes["split"]),
            "Yes": identifiers(nodes["yes"]),
            "No": identifiers(nodes["no"]),
            "Missing": identifiers(nodes["missing"]),
            "Gain": floats(nodes["gain"]),
            "Cover": floats(nodes["cover"]),
            "Category": pandas.Series([codes or None for codes in nodes["categories"]], dtype="O"),
        }
    )


def split_histogram(
    nodes: dict[str, Any], column: int, feature: str, bins: int | None, as_pandas: bool
) -> Any:
    splits = np.flatnonzero(nodes["column"] == column)
    if any(nodes["categories"][node] for node in splits):
        raise XGBoostError(f"{feature!r} is categorical, so its splits have no values")
    thresholds = nodes["split"][splits].astype(np.float64)
    # Splits of missing from present values have no threshold on the column's scale.
    thresholds = thresholds[np.abs(thresholds) < np.finfo(np.float32).max]
    distinct = np.unique(thresholds).size
    counts, limits = np.histogram(thresholds, max(1, min(distinct, bins or distinct)))
    table = np.column_stack([limits[1:], counts])[counts > 0]
    if not as_pandas:
        return table
    if find_spec("pandas") is None:
        warn("pandas is not installed, so the histogram is a NumPy array")
        return table
    import pandas

    return pandas.DataFrame(table, columns=["SplitValue", "Count"])
