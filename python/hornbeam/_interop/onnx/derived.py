"""A model's derived columns, from their rules in its file. Each step gives what the engine does."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .graph import Graph
from .numbers import NAN, calendar_parts, rank_among
from .words import word_features

Rule = dict[str, Any]

_LEVEL_BITS = 21  # of each column in the key of a statistic
_LARGEST = np.finfo(np.float32).max


def word_sources(rules: list[Rule]) -> set[int]:
    return {rule["column"] for rule in rules if rule.get("kind") == "words"}


def with_derived_columns(
    graph: Graph, features: str, rules: list[Rule], types: list[str], texts: Mapping[int, str]
) -> str:
    """`texts` has the input of each of `word_sources`."""
    if not rules:
        return features
    finite = graph.apply(
        "Where", graph.apply("IsInf", features, detect_negative=0), _LARGEST, features
    )
    finite = graph.apply("Where", graph.apply("IsInf", finite), -_LARGEST, finite)

    def column(number: int) -> str:
        return graph.apply("Gather", finite, np.array([number]), axis=1)

    parts = [features]
    for rule in rules:
        kind = rule.get("kind")
        if kind == "words":
            parts.append(word_features(graph, texts[rule["column"]], rule))
        elif kind == "calendar":
            parts.append(calendar_parts(graph, column(rule["column"])))
        elif kind == "ratio":
            parts.append(graph.apply("Div", *map(column, rule["columns"])))
        elif kind == "sum":
            parts.append(_sum(graph, list(map(column, rule["columns"])), rule["weights"]))
        else:
            levels = [_level(graph, column(part["column"]), part, types) for part in rule["parts"]]
            parts.append(_statistics(graph, levels, rule))
    return graph.apply("Concat", *parts, axis=1)


def _sum(graph: Graph, sources: list[str], weights: list[float]) -> str:
    total, *terms = (graph.apply("Mul", x, np.float32(w)) for x, w in zip(sources, weights))
    for term in terms:
        total = graph.apply("Add", total, term)
    return total


def _level(graph: Graph, values: str, part: Rule, types: list[str]) -> str:
    """From 1, with 0 for a missing value."""
    if types and types[part["column"]] == "c":
        is_code = graph.apply(
            "And",
            graph.apply("GreaterOrEqual", values, np.float32(0)),
            graph.apply("Less", values, np.float32(2**_LEVEL_BITS - 1)),
        )
        level = graph.cast(graph.apply("Where", is_code, values, np.float32(-1)), np.int64)
    else:
        level = rank_among(graph, values, np.array(part["edges"], np.float32))
        level = graph.apply("Where", graph.apply("IsNaN", values), np.int64(-1), level)
    return graph.apply("Add", level, np.int64(1))


def _statistics(graph: Graph, levels: list[str], rule: Rule) -> str:
    keys = np.zeros(len(rule["parts"][0]["levels"]), np.int64)
    key: Any = np.int64(0)
    for level, part in zip(levels, rule["parts"]):
        keys = keys << _LEVEL_BITS | np.array(part["levels"], np.int64) + 1
        key = graph.apply("Add", graph.apply("Mul", key, np.int64(2**_LEVEL_BITS)), level)
    values = np.array([NAN if each is None else each for each in rule["values"]], np.float32)
    # The last entry is for every other key. No row has the key -1, so the list is never empty.
    entry = graph.apply(
        "LabelEncoder",
        graph.apply("Squeeze", key, np.array([1])),
        keys_int64s=np.append(keys, -1),
        values_int64s=np.arange(len(keys) + 1),
        default_int64=len(keys),
    )
    return graph.apply("Gather", values.reshape(len(keys) + 1, -1), entry)
