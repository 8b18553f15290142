"""From the graph's inputs to the matrix that the trees read."""

import math
from typing import Any

import numpy as np

from ..._model.booster import BoosterBase
from ..._native import XGBoostError
from .graph import Graph


def add_features(
    graph: Graph, booster: BoosterBase, by_name: bool, missing: float | None, categorical: set[int]
) -> str:
    """A float32 matrix with NaN for what is missing, and whole codes in `categorical` columns."""
    columns = booster.num_features()
    if by_name:
        features = _from_columns(graph, booster, missing)
    else:
        features = _without(graph, graph.add_input("X", np.float32, columns), missing)
    if not categorical:
        return features
    is_code = np.isin(np.arange(columns), list(categorical))
    return graph.apply("Where", is_code, graph.apply("Floor", features), features)


def _without(graph: Graph, values: str, missing: float | None) -> str:
    if missing is None or math.isnan(missing):
        return values
    is_missing = graph.apply("Equal", values, np.float32(missing))
    return graph.apply("Where", is_missing, np.float32("nan"), values)


def _from_columns(graph: Graph, booster: BoosterBase, missing: float | None) -> str:
    names = booster._engine.shown_names("")
    if "" in names:
        raise XGBoostError(
            f"column {names.index('')} has an empty name, which an ONNX input cannot have: "
            "rename it, or export with by_name=False"
        )
    dictionaries = [
        None if values is None or len(values) == 0 else values
        for values in booster._engine.info().categories or [None] * len(names)
    ]
    inputs = [graph.add_input(name, _type_of(values)) for name, values in zip(names, dictionaries)]
    columns = (
        _without(graph, given, missing) if values is None else _codes(graph, given, values)
        for given, values in zip(inputs, dictionaries)
    )
    upright = [graph.apply("Unsqueeze", column, np.array([1])) for column in columns]
    return graph.apply("Concat", *upright, axis=1)


def _type_of(categories: list[str] | np.ndarray | None) -> Any:
    return (
        np.float32 if categories is None else object if isinstance(categories, list) else np.int64
    )


def _codes(graph: Graph, given: str, categories: list[str] | np.ndarray) -> str:
    """A category that the model does not know is missing."""
    keys: dict[str, Any] = {
        "keys_strings" if isinstance(categories, list) else "keys_int64s": categories
    }
    codes = np.arange(len(categories), dtype=np.float32)
    return graph.apply("LabelEncoder", given, **keys, values_floats=codes, default_float=math.nan)
