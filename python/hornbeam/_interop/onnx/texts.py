"""Text as a self-tuned model reads it: without outer spaces, and in any letter case."""

import math
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .graph import Graph

if TYPE_CHECKING:  # importing Hornbeam must not load pyarrow
    from ..._inputs.text.notation import Notation

_AXIS = np.array([1])
_EMPTY = np.array("", object)


def for_any_rows(graph: Graph, texts: str, compute: Callable[[str], str]) -> str:
    """Some operators refuse an empty vector, so `compute` gets one more text."""
    longer = graph.apply("Concat", texts, np.array(["x"], object), axis=0)
    return graph.apply("Slice", compute(longer), np.array([0]), np.array([-1]))


def lower_case(graph: Graph, texts: str) -> str:
    """Of ASCII letters."""
    options: dict[str, Any] = {"case_change_action": "LOWER", "is_case_sensitive": 1, "locale": "C"}
    return for_any_rows(graph, texts, lambda some: graph.apply("StringNormalizer", some, **options))


def _trimmed(graph: Graph, texts: str) -> str:
    # A blank text has no piece, so the texts themselves follow, in case all are blank.
    pieces = graph.apply("StringSplit", texts, results=2, maxsplit=0)
    padded = graph.apply("Concat", pieces, graph.apply("Unsqueeze", texts, _AXIS), axis=1)
    return graph.apply("Gather", padded, np.array(0), axis=1)


def looked_up(graph: Graph, texts: str, codes: Mapping[str, float]) -> str:
    """NaN for a text that has no code."""
    keys = list(codes) or [""]  # the operator needs one
    values = np.array(list(codes.values()) or [math.nan], np.float32)
    return graph.apply(
        "LabelEncoder", texts, keys_strings=keys, values_floats=values, default_float=math.nan
    )


def codes_of_any_spelling(
    graph: Graph, texts: str, categories: list[str], notation: "Notation"
) -> str:
    from ..._inputs.text.categories import KnownCategories

    codes = {text: code for code, text in enumerate(categories)}
    trimmed = _trimmed(graph, texts)
    # Only a column that was declared categorical has categories with outer spaces.
    exact = looked_up(
        graph, trimmed if all(text == text.strip() for text in codes) else texts, codes
    )
    alike = looked_up(
        graph, lower_case(graph, trimmed), KnownCategories(categories).by_lower_case(notation)
    )
    return graph.apply("Where", graph.apply("IsNaN", exact), alike, exact)


def without_marks(graph: Graph, texts: str, notation: "Notation") -> str:
    """With an empty text for each that marks a missing value."""
    marks = dict.fromkeys(sorted(notation.missing_categories), 0)
    found = looked_up(graph, lower_case(graph, _trimmed(graph, texts)), marks)
    return graph.apply("Where", graph.apply("IsNaN", found), texts, _EMPTY)
