"""From margins to predictions. Every tensor here has a row for each row of the input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._native import Link, ObjectiveTraits, XGBoostError
from .graph import Graph

_ONE = np.float32(1)
_LEAST_EXPECTILE_GAP = np.float32(1e-6)  # fixed by XGBoost's model format


class Margins(NamedTuple):
    name: str
    width: int
    objective: ObjectiveTraits


def _sigmoid(graph: Graph, margins: Margins) -> str:
    # ONNX Runtime's Sigmoid has an absolute error of 1e-7, which ruins small probabilities.
    odds_against = graph.apply("Exp", graph.apply("Neg", margins.name))
    return graph.apply("Reciprocal", graph.apply("Add", odds_against, _ONE))


def _expm1(graph: Graph, margins: Margins) -> str:
    # In float64, so that small predictions keep their digits.
    wide = graph.cast(margins.name, np.float64)
    less_one = graph.apply("Sub", graph.apply("Exp", wide), np.float64(1))
    return graph.cast(less_one, np.float32)


def _step(graph: Graph, margins: Margins) -> str:
    is_positive = graph.apply("Greater", margins.name, np.float32(0))
    return graph.cast(is_positive, np.float32)


def _likeliest(graph: Graph, margins: Margins) -> str:
    position = graph.apply("ArgMax", margins.name, axis=1)
    return graph.cast(position, np.float32)


def _sorted(graph: Graph, margins: Margins) -> str:
    return graph.apply("TopK", margins.name, np.array([margins.width]), results=2, largest=0)


def _stacked(graph: Graph, margins: Margins) -> str:
    gaps = graph.apply("Add", graph.apply("Softplus", margins.name), _LEAST_EXPECTILE_GAP)
    steps = graph.apply("Where", np.arange(margins.width) == 0, margins.name, gaps)
    return graph.apply("CumSum", steps, np.array(1))


_LINKS: dict[Link, Callable[[Graph, Margins], str]] = {
    Link.IDENTITY: lambda graph, margins: margins.name,
    Link.LOGIT: _sigmoid,
    Link.LOG: lambda graph, margins: graph.apply("Exp", margins.name),
    Link.LOG1P: _expm1,
    Link.SIGN: _step,
    Link.SOFTMAX: lambda graph, margins: graph.apply("Softmax", margins.name, axis=1),
    Link.ARGMAX: _likeliest,
    Link.SORTED: _sorted,
    Link.STACKED: _stacked,
}


def prediction(graph: Graph, margins: Margins) -> tuple[str, int]:
    """What `Booster.predict` gives, and its number of columns."""
    link = margins.objective.link
    return _LINKS[link](graph, margins), 1 if link == Link.ARGMAX else margins.width


def class_outputs(graph: Graph, margins: Margins, classes: np.ndarray) -> None:
    """Adds what `XGBClassifier.predict` and `predict_proba` give."""
    labels = _label_table(classes)
    tasks, width = 1, margins.width
    link = margins.objective.probability_link
    probabilities = _LINKS[link](graph, margins)
    if link == Link.SOFTMAX:
        codes = graph.apply("ArgMax", probabilities, axis=1)
    else:
        is_likely = graph.apply("Greater", probabilities, np.float32(0.5))
        codes, tasks = graph.cast(is_likely, np.int64), margins.width
        if tasks == 1:
            against = graph.apply("Sub", _ONE, probabilities)
            probabilities, width = graph.apply("Concat", against, probabilities, axis=1), 2
    graph.add_output("label", graph.apply("Gather", labels, codes), labels.dtype, tasks)
    graph.add_output("probabilities", probabilities, np.float32, width)


def _label_table(classes: np.ndarray) -> np.ndarray:
    if classes.dtype.kind in "biuf":
        return classes
    if all(isinstance(label, str) for label in classes):
        return np.array([str(label) for label in classes], dtype=object)
    raise XGBoostError(
        f"ONNX has no type for class labels such as {classes[0]!r}: use numbers or text, or export "
        "get_booster(), which gives the probabilities"
    )
