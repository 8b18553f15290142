"""Whether a custom metric is better high or low, found by trying good and poor predictions."""

import contextlib
import math
import warnings
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from .._model.learner import objective_of
from .._native import Link, ObjectiveTraits, Task
from ..core import Booster, DMatrix
from .run import CustomMetric, Evals


class KnowsDirections(Protocol):
    def is_maximized(self, data_name: str, metric_name: str) -> bool | None: ...


def direction_of(
    name: str,
    score: Callable[[Any], float],
    predictions: Any,
    data: DMatrix,
    objective: ObjectiveTraits,
) -> bool:
    """Whether higher is better, for a function that scores predictions for `data`."""
    trial = _Trial(lambda values, _: (name, score(values)), name, data)
    return trial.direction(predictions, objective, objective.predicts_log_odds)


@dataclass(frozen=True)
class MetricProbe:
    """A run's custom metric, with what it is called on."""

    metric: CustomMetric
    booster: Booster
    evals: Evals
    output_margin: bool

    def is_maximized(self, data_name: str, metric_name: str) -> bool | None:
        """Collective. None if the score is not the function's."""
        objective = objective_of(self.booster)
        are_margins = self.output_margin or objective.predicts_log_odds
        found: list[bool] = []

        def probe(predictions: Any, data: DMatrix) -> list[Any]:
            if metric_name in _scores(self.metric, predictions, data):
                trial = _Trial(self.metric, metric_name, data)
                found.append(trial.direction(predictions, objective, are_margins))
            return []

        watched = [(data, name) for data, name in self.evals if name == data_name]
        self.booster._custom_scores(watched, probe, self.output_margin)
        return found[0] if found else None


# Callbacks are handed only the scores, and may be nested in other callbacks.
current_probe: ContextVar[KnowsDirections | None] = ContextVar("current_probe", default=None)


@contextlib.contextmanager
def offering(probe: KnowsDirections | None) -> Iterator[None]:
    token = current_probe.set(probe)
    try:
        yield
    finally:
        current_probe.reset(token)


def _scores(metric: CustomMetric, predictions: Any, data: DMatrix) -> dict[str, Any]:
    result = metric(predictions.copy(), data)
    return {str(name): score for name, score in (result if isinstance(result, list) else [result])}


@dataclass(frozen=True)
class _Trial:
    metric: CustomMetric
    name: str
    data: DMatrix

    def direction(self, predictions: Any, objective: ObjectiveTraits, are_margins: bool) -> bool:
        ideal = _ideal(predictions, self.data, objective, are_margins)
        # A step short of the ideal lies within the metric's domain, such as above 0.
        are_classes = objective.link in (Link.ARGMAX, Link.SIGN) and not are_margins
        verdicts = {self._verdict(ideal if are_classes else ideal + (predictions - ideal) / 1024)}
        # The ideal of margins is a guess, since only a custom objective knows their scale.
        if are_margins or verdicts == {None}:
            ranks = ideal.argsort(axis=0, kind="stable").argsort(axis=0)
            verdicts.add(self._verdict(np.take_along_axis(np.sort(predictions, 0), ranks, 0)))
        verdicts.discard(None)
        if len(verdicts) != 1:
            raise ValueError(
                f"early stopping cannot tell whether a higher {self.name!r} is better, since the "
                "function does not clearly prefer good predictions to poor ones: pass maximize to "
                "train or cv, or the callback EarlyStopping(rounds=..., maximize=...)"
            )
        return bool(verdicts.pop())

    def _verdict(self, good: Any) -> bool | None:
        best = self._score(good)
        for poor in np.random.default_rng(0).permutation(good), good.max() + good.min() - good:
            worse = self._score(poor)
            if not (math.isnan(best - worse) or math.isclose(best, worse, rel_tol=1e-5)):
                return best > worse
        return None

    def _score(self, predictions: Any) -> float:
        """NaN if the function cannot take these predictions, which no model made."""
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            try:
                return float(_scores(self.metric, predictions, self.data)[self.name])
            except (ValueError, ArithmeticError, AssertionError):
                return math.nan


def _ideal(predictions: Any, data: DMatrix, objective: ObjectiveTraits, are_margins: bool) -> Any:
    """What a perfect model would predict, in the shape and type of `predictions`."""
    rows = len(predictions)
    labels = data.get_label()
    if objective.task == Task.AFT:
        lower, upper = (data.get_float_info(f"label_{end}_bound") for end in ("lower", "upper"))
        labels = np.where(lower > 0, lower, np.where(np.isfinite(upper), upper, 1))
    elif objective.task == Task.COX:
        labels = np.exp(-8 * np.abs(labels).argsort().argsort() / rows)
    labels = labels.reshape(rows, -1)
    columns = predictions.size // rows
    if labels.shape[1] < columns and not objective.has_levels:
        labels = labels == np.arange(columns)
    if are_margins and np.isin(labels, (0, 1)).all():
        labels = 8.0 * labels - 4
    ideal = np.broadcast_to(labels, (rows, columns)).astype(predictions.dtype)
    return ideal.reshape(predictions.shape)
