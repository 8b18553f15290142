"""Turns scikit-learn style objectives and metrics, `f(y_true, y_pred)`, into `train`'s style."""

import functools
import inspect
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np

from .._training.run import CustomMetric
from ..core import DMatrix


def _name_of(function: Callable[..., Any]) -> str:
    while isinstance(function, functools.partial):
        function = function.func
    return getattr(function, "__name__", type(function).__name__)


def _takes_weights(function: Callable[..., Any]) -> bool:
    arguments = inspect.signature(function).parameters.values()
    return any(each.name == "sample_weight" or each.kind is each.VAR_KEYWORD for each in arguments)


def call_on_rows(function: Callable[..., Any], predictions: Any, data: DMatrix) -> Any:
    return call_with_weights(function, data.get_label(), predictions, data.get_weight())


def call_with_weights(
    function: Callable[..., Any], labels: Any, predictions: Any, weights: Any
) -> Any:
    if len(weights) == 0:
        return function(labels, predictions)
    if not _takes_weights(function):
        raise ValueError(
            f"the rows have weights, but {_name_of(function)} has no sample_weight argument"
        )
    return function(labels, predictions, sample_weight=weights)


def average_over_queries(function: Callable[..., Any], predictions: Any, data: DMatrix) -> float:
    starts = data.get_uint_info("group_ptr")
    return mean_of_queries(function, data.get_label(), predictions, starts, data.get_weight())


def mean_of_queries(
    function: Callable[..., Any], labels: Any, predictions: Any, starts: Any, weights: Any
) -> float:
    scores = [
        # A lone document cannot be ranked wrongly, and scikit-learn's metrics refuse one.
        float(function(labels[start:stop], predictions[start:stop])) if stop > start + 1 else 1.0
        for start, stop in pairwise(starts.tolist())
    ]
    return float(np.average(scores, weights=weights if weights.size else None))


def named_functions(eval_metric: Any) -> dict[str, Callable[..., Any]]:
    listed = eval_metric if isinstance(eval_metric, list | tuple) else [eval_metric]
    functions: dict[str, Callable[..., Any]] = {}
    for position, function in enumerate(filter(callable, listed)):
        name = _name_of(function)
        functions[f"{name}_{position}" if name in functions else name] = function
    return functions


def custom_objective(objective: Any) -> Callable[[Any, DMatrix], Any] | None:
    return functools.partial(call_on_rows, objective) if callable(objective) else None


def custom_metric(
    eval_metric: Any, apply: Callable[[Callable[..., Any], Any, DMatrix], Any]
) -> CustomMetric | None:
    """Combine the functions in `eval_metric`, each scored by `apply`, into one metric."""
    if not (functions := named_functions(eval_metric)):
        return None
    return lambda predictions, data: [
        (name, float(apply(function, predictions, data))) for name, function in functions.items()
    ]
