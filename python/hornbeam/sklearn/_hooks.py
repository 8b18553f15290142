"""An estimator's functions and callbacks, in the form that self-tuning calls them."""

import functools
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._native import FitProgress, ObjectiveTraits, Score, Task, XGBoostError
from .._training.directions import direction_of, offering
from .._training.tuning import RowFunction, describe_progress
from ..callback import CallbackContainer
from ..core import Booster, DMatrix
from ._callables import call_with_weights, mean_of_queries, named_functions

_PROBED_ROWS = 2000
_PROBING_STEPS = 60
_BAR_WIDTH = 20
_ROUNDS_PER_LINE = 100


def _by_row(planes: np.ndarray, rows: int) -> np.ndarray:
    return planes if len(planes) == rows else planes.reshape(-1, rows).T


def objective_function(function: Callable[..., Any], targets: int) -> RowFunction:
    def gradients(labels: Any, weights: Any, _starts: Any, margins: Any) -> Any:
        rows = len(labels) // targets
        pair = call_with_weights(function, _by_row(labels, rows), _by_row(margins, rows), weights)
        if any(np.size(each) != len(margins) for each in pair):
            raise ValueError("the objective must return a gradient and a hessian for each margin")
        return tuple(np.reshape(each, (rows, -1)).T.ravel().astype(np.float32) for each in pair)

    return gradients


def metric_functions(
    eval_metric: Any,
    labels: np.ndarray,
    objective: ObjectiveTraits,
    outputs: int,
    custom_objective: Callable[..., Any] | None,
) -> list[tuple[str, bool, RowFunction]]:
    """`labels` are of one target, and `outputs` is the number of predictions for each."""
    functions = named_functions(eval_metric)
    if not functions:
        return []
    labels = labels[np.unique(np.linspace(0, len(labels) - 1, _PROBED_ROWS, dtype=int))]
    if objective.is_classifier:  # some metrics need every class
        labels = np.append(np.arange(max(outputs, 2)), labels)
    labels = np.where(np.isfinite(labels), labels, 0).astype(np.float32)
    ideal = None if custom_objective is None else _best_margins(custom_objective, labels, outputs)
    return [
        _probed(name, function, labels, objective, outputs, ideal)
        for name, function in functions.items()
    ]


def _best_margins(function: Callable[..., Any], labels: np.ndarray, outputs: int) -> np.ndarray:
    """By Newton's steps for each row, which at most double a margin, since its scale is unknown."""
    margins = _by_row(np.zeros(len(labels) * outputs), len(labels))
    for _ in range(_PROBING_STEPS):
        gradients, hessians = (np.reshape(own, margins.shape) for own in function(labels, margins))
        most = np.maximum(np.abs(margins), 1)
        margins = margins + np.clip(-gradients / np.maximum(hessians, 1e-3), -most, most) / 2
    return margins


def _probed(
    name: str,
    function: Callable[..., Any],
    labels: np.ndarray,
    objective: ObjectiveTraits,
    outputs: int,
    best_margins: np.ndarray | None,
) -> tuple[str, bool, RowFunction]:
    """Finds out whether the function takes probabilities or classes, and which way is better."""
    guesses = np.random.default_rng(0).uniform(0.1, 0.9, (len(labels), outputs))
    if objective.task == Task.MULTICLASS:
        guesses /= guesses.sum(axis=1, keepdims=True)
    elif not objective.is_classifier:
        guesses = labels.min() + guesses * np.ptp(labels)
    guesses = _by_row(guesses.T.ravel(), len(labels)).astype(np.float32)
    takes_classes = objective.is_classifier and not _takes(function, labels, guesses)

    def score(labels: Any, weights: Any, predictions: Any) -> float:
        if takes_classes:
            even = 0.5 if best_margins is None else 0
            predictions = predictions.argmax(axis=1) if outputs > 1 else 1 * (predictions > even)
        return float(call_with_weights(function, labels, predictions, weights))

    def on_rows(labels: Any, weights: Any, starts: Any, planes: Any) -> float:
        predictions = _by_row(planes, len(labels))
        if len(starts) == 0:
            return score(labels, weights, predictions)
        return mean_of_queries(function, labels, predictions, starts, weights)

    probe = functools.partial(score, labels, ())
    if best_margins is not None:
        shuffled = np.random.default_rng(0).permutation(best_margins)
        return name, probe(best_margins) > probe(shuffled), on_rows
    data = DMatrix(np.zeros((len(labels), 1)), labels)
    return name, direction_of(name, probe, guesses, data, objective), on_rows


def _takes(function: Callable[..., Any], labels: np.ndarray, predictions: np.ndarray) -> bool:
    try:
        function(labels, predictions)
    except ValueError:
        return False
    return True


class FoldModels:
    """What callbacks get as `model`, since the averaged model exists only after training."""

    def __init__(self) -> None:
        self.rounds = 0
        self.learning_rate: float | None = None
        self._attributes: dict[str, str] = {}

    def num_boosted_rounds(self) -> int:
        return self.rounds

    def set_param(self, params: Any, value: Any = None) -> None:
        for name, rate in ({params: value} if isinstance(params, str) else dict(params)).items():
            if name not in ("learning_rate", "eta"):
                raise XGBoostError(f"in self-tuning a callback may set learning_rate, not {name}")
            self.learning_rate = float(rate)

    def set_attr(self, **attributes: Any) -> None:
        self._attributes |= {name: str(value) for name, value in attributes.items()}

    def attr(self, name: str) -> str | None:
        return self._attributes.get(name)

    def attributes(self) -> dict[str, str]:
        return dict(self._attributes)

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"in self-tuning a callback cannot use the model's {name} until after_training"
        )


class RoundCallbacks:
    """Runs XGBoost's kind of callback around each round of the final models."""

    def __init__(self, callbacks: Sequence[Any], directions: Callable[[str], bool | None]) -> None:
        self._container = CallbackContainer(callbacks)
        self._models, self._directions = FoldModels(), directions
        for callback in self._container.callbacks:
            callback.before_training(self._models)
        self._container._correct_optuna()

    def before(self, epoch: int) -> tuple[bool, float | None]:
        history, self._models.learning_rate = self._container.history, None
        callbacks = self._container.callbacks
        stops = any(each.before_iteration(self._models, epoch, history) for each in callbacks)
        return stops, self._models.learning_rate

    def after(self, epoch: int, scores: Sequence[Score]) -> bool:
        history, self._models.rounds = self._container.history, epoch + 1
        for score in scores:
            of_set = history.setdefault(f"validation_{score.data}", {})
            of_set.setdefault(score.metric, []).append(score.value)
        callbacks = self._container.callbacks
        with offering(self):
            return any(each.after_iteration(self._models, epoch, history) for each in callbacks)

    def is_maximized(self, data_name: str, metric_name: str) -> bool | None:
        return self._directions(metric_name)

    def finish(self, booster: Booster) -> Booster:
        """The model already ends at its best round, whatever a callback took for that."""
        own = {"best_iteration": booster.num_boosted_rounds() - 1}
        attributes = self._models.attributes()
        booster.set_attr(**(attributes | own if "best_iteration" in attributes else attributes))
        finished: Booster = self._container.after_training(booster)
        return finished


class ProgressBar:
    """Redraws one line on a terminal. Elsewhere it prints one for each trial and 100 rounds."""

    def __init__(self) -> None:
        self._redraws = sys.stdout.isatty()
        self._shown: tuple[str, int, int] | None = None

    def __call__(self, progress: FitProgress) -> None:
        hundreds = progress.rounds // _ROUNDS_PER_LINE if progress.stage == "training" else 0
        step = (progress.stage, progress.trials, hundreds)
        if self._redraws or step != self._shown:
            bar = "#" * round(_BAR_WIDTH * progress.done)
            line = f"[{bar:{_BAR_WIDTH}}] {progress.done:4.0%} {describe_progress(progress)}"
            print(f"\r{line}\x1b[K" if self._redraws else f"{line}\n", end="", flush=True)
        self._shown = step

    def finish(self, summary: str) -> None:
        print(f"\r\x1b[K{summary}" if self._redraws else summary)
