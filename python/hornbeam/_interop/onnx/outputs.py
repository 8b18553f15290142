"""From margins to predictions. Every tensor here has a row for each row of the input."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._native import XGBoostError
from .graph import Graph

_ONE = np.float32(1)
_LEAST_EXPECTILE_GAP = np.float32(1e-6)  # fixed by XGBoost's model format


class Margins(NamedTuple):
    name: str
    width: int
    objective: str


def _identity(graph: Graph, margins: Margins) -> str:
    return margins.name


def _exp(graph: Graph, margins: Margins) -> str:
    return graph.apply("Exp", margins.name)


def _sigmoid(graph: Graph, margins: Margins) -> str:
    # ONNX Runtime's Sigmoid has an absolute error of 1e-7, which ruins small probabilities.
    odds_against = graph.apply("Exp", graph.apply("Neg", margins.name))
    return graph.apply("Reciprocal", graph.apply("Add", odds_against, _ONE))


def _step(graph: Graph, margins: Margins) -> str:
    is_positive = graph.apply("Greater", margins.name, np.float32(0))
    return graph.apply("Cast", is_positive, to=graph.type_of(np.float32))


def _softmax(graph: Graph, margins: Margins) -> str:
    return graph.apply("Softmax", margins.name, axis=1)


def _likeliest(graph: Graph, margins: Margins) -> str:
    position = graph.apply("ArgMax", margins.name, axis=1)
    return graph.apply("Cast", position, to=graph.type_of(np.float32))


def _sorted(graph: Graph, margins: Margins) -> str:
    return graph.apply("TopK", margins.name, np.array([margins.width]), results=2, largest=0)


def _stacked(graph: Graph, margins: Margins) -> str:
    gaps = graph.apply("Add", graph.apply("Softplus", margins.name), _LEAST_EXPECTILE_GAP)
    steps = graph.apply("Where", np.arange(margins.width) == 0, margins.name, gaps)
    return graph.apply("CumSum", steps, np.array(1))


_LINKS: dict[str, Callable[[Graph, Margins], str]] = {
    "binary:hinge": _step,
    "binary:logistic": _sigmoid,
    "binary:logitraw": _identity,
    "count:poisson": _exp,
    "multi:softmax": _likeliest,
    "multi:softprob": _softmax,
    "rank:map": _identity,
    "rank:ndcg": _identity,
    "rank:pairwise": _identity,
    "reg:absoluteerror": _identity,
    "reg:expectileerror": _stacked,
    "reg:gamma": _exp,
    "reg:logistic": _sigmoid,
    "reg:pseudohubererror": _identity,
    "reg:quantileerror": _sorted,
    "reg:squarederror": _identity,
    "reg:squaredlogerror": _identity,
    "reg:tweedie": _exp,
    "survival:aft": _exp,
    "survival:cox": _exp,
}


def prediction(graph: Graph, margins: Margins) -> tuple[str, int]:
    """What `Booster.predict` gives, and its number of columns."""
    if margins.objective not in _LINKS:
        raise XGBoostError(f"to_onnx cannot express {margins.objective}: pass output_margin=True")
    link = _LINKS[margins.objective]
    return link(graph, margins), 1 if link is _likeliest else margins.width


def class_outputs(graph: Graph, margins: Margins, classes: np.ndarray) -> None:
    """Adds what `XGBClassifier.predict` and `predict_proba` give."""
    labels = _label_table(classes)
    tasks, width = 1, margins.width
    if margins.objective.startswith("multi:"):
        probabilities = _softmax(graph, margins)
        codes = graph.apply("ArgMax", probabilities, axis=1)
    else:
        is_raw = margins.objective == "binary:logitraw"
        probabilities = _sigmoid(graph, margins) if is_raw else prediction(graph, margins)[0]
        is_likely = graph.apply("Greater", probabilities, np.float32(0.5))
        codes, tasks = graph.apply("Cast", is_likely, to=graph.type_of(np.int64)), margins.width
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
