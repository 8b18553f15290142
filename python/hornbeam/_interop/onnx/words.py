"""The word features of a text column. They need ONNX Runtime, whose Tokenizer splits the texts."""

from typing import Any

import numpy as np

from .graph import Graph
from .numbers import NAN
from .texts import for_any_rows, lower_case

_WORD = r"[a-z0-9\x{80}-\x{10FFFF}]+"
_FILLER = "\U0010ffff"  # no real character. It ends every text, and pads the shorter ones
_WIDEST_SCORE = np.float32(100)
_AXIS = np.array([1])


def word_features(graph: Graph, texts: str, rule: dict[str, Any]) -> str:
    """The scores, the number of distinct words and the flags. An empty text is missing."""
    return for_any_rows(graph, texts, lambda some: _features(graph, some, rule))


def _features(graph: Graph, texts: str, rule: dict[str, Any]) -> str:
    ended = graph.apply("StringConcat", texts, np.array(f" {_FILLER}", object))
    lower = lower_case(graph, ended)
    words = graph.apply("Tokenizer", lower, mark=0, mincharnum=1, pad_value=_FILLER, tokenexp=_WORD)
    graph.declare_matrix(words, object)
    numbers = graph.apply("Unique", words, results=3, result=2, sorted=0)
    _, is_new = _sorted(graph, graph.apply("Reshape", numbers, graph.apply("Shape", words)))
    counted = graph.apply("ReduceSum", graph.cast(is_new, np.float32), _AXIS)
    length = graph.apply("Sub", counted, np.float32(1))

    count = len(rule["words"])
    known, is_new = _sorted(
        graph,
        graph.apply(
            "LabelEncoder",
            words,
            keys_strings=[*rule["words"], _FILLER],
            values_int64s=np.arange(count + 1),
            default_int64=count,
        ),
    )
    known = graph.apply("Where", is_new, known, np.int64(count))
    parts = [_scores(graph, known, length, rule)] if rule["scores"] > 0 else []
    parts.append(length)
    if rule["flagged"]:
        matches = graph.apply(
            "Equal", graph.apply("Unsqueeze", known, np.array([2])), np.array(rule["flagged"])
        )
        parts.append(graph.apply("ReduceMax", graph.cast(matches, np.float32), _AXIS, keepdims=0))
    is_empty = graph.apply("Unsqueeze", graph.apply("Equal", texts, np.array("", object)), _AXIS)
    return graph.apply("Where", is_empty, NAN, graph.apply("Concat", *parts, axis=1))


def _sorted(graph: Graph, numbers: str) -> tuple[str, str]:
    """Each row in ascending order, and whether each number differs from the one before it."""
    ordered = graph.apply(
        "TopK", numbers, graph.apply("Shape", numbers, start=1), results=2, largest=0
    )
    shifted = graph.apply("Pad", ordered, np.array([0, 1, 0, 0]), np.int64(-1))
    before = graph.apply("Slice", shifted, np.array([0]), np.array([-1]), _AXIS)
    return ordered, graph.apply("Greater", ordered, before)


def _scores(graph: Graph, known: str, length: str, rule: dict[str, Any]) -> str:
    weights = np.array(rule["weights"], np.float32).reshape(-1, rule["scores"])
    terms = graph.apply("Gather", np.pad(weights, ((0, 1), (0, 0))), known)
    # A running sum adds in the engine's order.
    sums = graph.apply("Gather", graph.apply("CumSum", terms, np.array(1)), np.array(-1), axis=1)
    root = graph.apply("Sqrt", graph.apply("Max", length, np.float32(1)))
    scores = graph.apply("Mul", sums, graph.apply("Div", np.float32(1), root))
    raised = graph.apply(
        "Add", graph.apply("Clip", scores, -_WIDEST_SCORE, _WIDEST_SCORE), _WIDEST_SCORE
    )
    return graph.apply("Floor", graph.apply("Mul", raised, np.float32(1000)))
