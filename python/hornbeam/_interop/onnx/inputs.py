"""From the graph's inputs to the matrix that the trees read."""

import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..._model.booster import BoosterBase
from ..._model.records import TABLE_FORMAT
from ..._native import XGBoostError
from .derived import Rule, with_derived_columns, word_sources
from .graph import Graph
from .numbers import ranked
from .texts import codes_of_any_spelling, looked_up, without_marks

if TYPE_CHECKING:
    from ..._inputs.text.notation import Notation

_AXIS = np.array([1])


class ColumnRules(NamedTuple):
    """How a model reads its columns, and what it derives from them."""

    categorical: set[int]  # those that a split reads as codes
    ranked: dict[int, np.ndarray]  # the edges of each
    derived: list[Rule]


def add_features(
    graph: Graph, booster: BoosterBase, by_name: bool, missing: float | None, rules: ColumnRules
) -> str:
    """A float32 matrix with NaN for what is missing, and whole codes in categorical columns."""
    texts: dict[int, str] = {}
    if by_name:
        features, texts = _from_columns(graph, booster, missing, rules)
    else:
        features = _from_matrix(graph, booster, missing, rules)
    if rules.categorical:
        is_code = np.isin(np.arange(booster.num_features()), list(rules.categorical))
        features = graph.apply("Where", is_code, graph.apply("Floor", features), features)
    types = list(booster.feature_types or ())
    return with_derived_columns(graph, features, rules.derived, types, texts)


def _without(graph: Graph, values: str, missing: float | None, dtype: Any = np.float32) -> str:
    if missing is None or math.isnan(missing):
        return values
    is_missing = graph.apply("Equal", graph.cast(values, np.float32), np.float32(missing))
    return graph.apply("Where", is_missing, dtype("nan"), values)


def _from_matrix(
    graph: Graph, booster: BoosterBase, missing: float | None, rules: ColumnRules
) -> str:
    if sources := word_sources(rules.derived):
        name = booster._engine.shown_names("")[min(sources)]
        raise XGBoostError(f"the model reads the words of {name!r}: export with by_name=True")
    columns, dtype = booster.num_features(), np.float64 if rules.ranked else np.float32
    given = _without(graph, graph.add_input("X", dtype, columns), missing, dtype)
    features = graph.cast(given, np.float32) if rules.ranked else given
    for column, edges in rules.ranked.items():
        ranks = ranked(graph, graph.apply("Gather", given, np.array([column]), axis=1), edges)
        features = graph.apply("Where", np.arange(columns) == column, ranks, features)
    return features


def _from_columns(
    graph: Graph, booster: BoosterBase, missing: float | None, rules: ColumnRules
) -> tuple[str, dict[int, str]]:
    """The matrix, and the input of each column."""
    from ..._inputs.text.notation import Notation
    from ..._model.table_format import stored_table_format

    names = booster._engine.shown_names("")
    if "" in names:
        raise XGBoostError(
            f"column {names.index('')} has an empty name, which an ONNX input cannot have: "
            "rename it, or export with by_name=False"
        )
    dictionaries = _dictionaries(booster, rules)
    types = [
        np.float64 if at in rules.ranked else _type_of(values)
        for at, values in enumerate(dictionaries)
    ]
    inputs = dict(enumerate(map(graph.add_input, names, types)))
    formats = stored_table_format(booster)
    notation = Notation(formats.missing, formats.not_missing) if formats else None
    with_words = word_sources(rules.derived)
    columns = []
    for at, values in enumerate(dictionaries):
        given = inputs[at]
        own = (
            _without(graph, given, missing, types[at])
            if values is None
            else _codes(graph, given, values, notation)
        )
        own = graph.apply("Unsqueeze", own, _AXIS)
        columns.append(ranked(graph, own, rules.ranked[at]) if at in rules.ranked else own)
        if formats and notation and at in with_words and not formats.format(at).keeps_marks:
            inputs[at] = without_marks(graph, given, notation)
    return graph.apply("Concat", *columns, axis=1), inputs


def _dictionaries(booster: BoosterBase, rules: ColumnRules) -> list[Any]:
    """None for numbers. Self-tuning keeps no categories that go unread, and those count as text."""
    known: list[Any] = booster._engine.info().categories or [None] * booster.num_features()
    was_read = booster.attr(TABLE_FORMAT.name) is not None
    dictionaries = []
    with_words = word_sources(rules.derived)
    for at, kind in enumerate(booster.feature_types or ["q"] * len(known)):
        if known[at] is not None and len(known[at]) > 0:
            dictionaries.append(known[at])
        else:
            is_text = at in with_words or (kind == "c" and was_read and not _is_read(at, rules))
            dictionaries.append([] if is_text else None)
    return dictionaries


def _is_read(column: int, rules: ColumnRules) -> bool:
    parts = (part for rule in rules.derived for part in rule.get("parts", ()))
    return column in rules.categorical or any(part["column"] == column for part in parts)


def _type_of(categories: list[str] | np.ndarray | None) -> Any:
    return (
        np.float32 if categories is None else object if isinstance(categories, list) else np.int64
    )


def _codes(
    graph: Graph, given: str, categories: list[str] | np.ndarray, notation: "Notation | None"
) -> str:
    """A category that the model does not know is missing. With a `notation`, text is cleaned."""
    if not isinstance(categories, list):
        codes = np.arange(len(categories), dtype=np.float32)
        return graph.apply(
            "LabelEncoder",
            given,
            keys_int64s=categories,
            values_floats=codes,
            default_float=math.nan,
        )
    if notation and categories:
        return codes_of_any_spelling(graph, given, categories, notation)
    return looked_up(graph, given, {text: code for code, text in enumerate(categories)})
