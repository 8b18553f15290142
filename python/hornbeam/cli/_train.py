"""`hornbeam train`."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import training
from .._classes import store_classes
from .._warnings import warn
from ..callback import EarlyStopping, TrainingCallback
from ..core import Booster, DMatrix
from ._examples import Examples, read_examples
from ._labels import CLASSIFIER_OBJECTIVES, Classes, looks_like_classes
from ._output import check_destination
from ._reading import Reading, store_reading
from ._sources import naming
from ._terminal import listing, progress_bar, say, show_shares

# With no --rounds: small steps, for as long as the validation score improves.
_OPEN_ENDED_ROUNDS = 2000
_ROUNDS_WITHOUT_STOPPING = 200
_LEARNING_RATE = "0.1"
_FEWEST_ROWS_TO_HOLD_OUT = 20
_TOP_FEATURES = 10


def train(options: argparse.Namespace) -> None:
    check_destination(options.model, [options.data, options.valid])
    objective = dict(options.settings).get("objective", "")
    if objective and options.task is None:
        is_classifier = objective.startswith(CLASSIFIER_OBJECTIVES)
        options.task = "classification" if is_classifier else "regression"
    examples = read_examples(options.data, options)
    with naming(options.data):
        classes = _find_classes(examples, options.task, objective)
    training_rows, validation_rows = _matrices(examples, classes, options)

    task = "Regression" if classes is None else f"Classification into {listing(classes.names)}"
    validating = f", validating on {validation_rows.num_row():,}" if validation_rows else ""
    say(task)
    say(
        f"Training on {training_rows.num_row():,} rows of {examples.columns:,} features{validating}"
    )
    model = _fit(_parameters(classes, options), training_rows, validation_rows, options)
    if examples.kinds is not None:
        store_reading(model, Reading(examples.kinds, options.missing, options.not_missing))
    if classes is not None:
        store_classes(model, np.array(classes.names))
    model.save_model(options.model)
    _show_top_features(model)
    say(f"Saved {options.model}")


def _find_classes(examples: Examples, task: str | None, objective: str) -> Classes | None:
    if objective.startswith("rank:") and examples.query_ids is None:
        raise ValueError(f"{objective} needs LIBSVM data with a qid on each line")
    if task is None:
        # Relevance grades are ordered, however few they are.
        is_classifier = examples.query_ids is None and looks_like_classes(examples.labels)
    else:
        is_classifier = task == "classification"
    if not is_classifier:
        return None
    if objective and not objective.startswith(CLASSIFIER_OBJECTIVES):
        raise ValueError(f"{objective} is not an objective for classification")
    classes = Classes(examples.labels)
    if objective.startswith("binary:") and len(classes.names) > 2:
        raise ValueError(
            f"{examples.labels.name} has {len(classes.names)} classes, but {objective} takes two"
        )
    return classes


def _matrices(
    examples: Examples, classes: Classes | None, options: argparse.Namespace
) -> tuple[DMatrix, DMatrix | None]:
    settings = dict(options.settings)
    by_query = settings.get("objective", "").startswith("rank:")

    def targets_of(part: Examples) -> np.ndarray:
        return part.labels.numbers() if classes is None else classes.encode(part.labels)

    targets = targets_of(examples)
    held_out = np.zeros(examples.rows, dtype=bool)
    validation = None
    if options.valid is not None:
        valid = read_examples(options.valid, options, like=examples)
        with naming(options.valid):
            validation = valid.matrix(targets_of(valid), np.arange(valid.rows), by_query)
    elif options.holdout > 0:
        strata = np.zeros(examples.rows, dtype=int) if classes is None else targets
        held_out = _hold_out(strata, examples.query_ids, options.holdout)
        if not held_out.any():
            warn("there are too few rows to hold any out, so the model is not validated")
    with naming(options.data):
        if held_out.any():
            validation = examples.matrix(targets, np.flatnonzero(held_out), by_query)
        return examples.matrix(targets, np.flatnonzero(~held_out), by_query), validation


def _hold_out(strata: np.ndarray, query_ids: np.ndarray | None, share: float) -> np.ndarray:
    """Marks the same share of each class, or of whole queries. Each class keeps a row."""
    if query_ids is not None:
        queries, query_of_row = np.unique(query_ids, return_inverse=True)
        return _sample_strata(np.zeros(len(queries), dtype=int), share)[query_of_row]
    return _sample_strata(strata, share if len(strata) >= _FEWEST_ROWS_TO_HOLD_OUT else 0)


def _sample_strata(strata: np.ndarray, share: float) -> np.ndarray:
    # RandomState, unlike Generator, promises the same numbers in every release of NumPy.
    shuffled = np.random.RandomState(0).permutation(len(strata))
    grouped = shuffled[np.argsort(strata[shuffled], kind="stable")]
    chosen = np.zeros(len(strata), dtype=bool)
    for members in np.split(grouped, np.cumsum(np.bincount(strata))[:-1]):
        chosen[members[: min(round(share * len(members)), len(members) - 1)]] = True
    return chosen


def _parameters(classes: Classes | None, options: argparse.Namespace) -> list[tuple[str, Any]]:
    """The command's choices, where the user made none, and then the user's."""
    given = dict(options.settings)
    chosen: dict[str, Any] = {}
    if options.rounds is None and "eta" not in given:
        chosen["learning_rate"] = _LEARNING_RATE
    if classes is not None:
        is_binary = len(classes.names) == 2
        chosen["objective"] = "binary:logistic" if is_binary else "multi:softprob"
        if given.get("objective", chosen["objective"]).startswith("multi:"):
            chosen["num_class"] = len(classes.names)
    device = [] if options.device is None else [("device", options.device)]
    return [*(item for item in chosen.items() if item[0] not in given), *options.settings, *device]


class _Progress(TrainingCallback):
    def __init__(self, advance: Callable[[str], None]) -> None:
        super().__init__()
        self._advance = advance
        self.scores: dict[str, Any] = {}

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        self.scores = evals_log.get("validation", {})
        self._advance(self.scores_at(-1))
        return False

    def scores_at(self, epoch: int) -> str:
        return ", ".join(f"{name} {history[epoch]:.6g}" for name, history in self.scores.items())


def _fit(
    parameters: list[tuple[str, Any]],
    rows: DMatrix,
    validation: DMatrix | None,
    options: argparse.Namespace,
) -> Booster:
    stops_early = validation is not None and options.patience > 0
    rounds = options.rounds
    if rounds is None:
        rounds = _OPEN_ENDED_ROUNDS if stops_early else _ROUNDS_WITHOUT_STOPPING
    stopping = [EarlyStopping(rounds=options.patience, save_best=True)] if stops_early else []
    started = time.perf_counter()
    with progress_bar(rounds) as advance:
        progress = _Progress(advance)
        model = training.train(
            parameters,
            rows,
            rounds,
            evals=[] if validation is None else [(validation, "validation")],
            verbose_eval=False,
            callbacks=[progress, *stopping],
        )
    kept = model.num_boosted_rounds()
    say(f"Kept {kept:,} rounds, after {time.perf_counter() - started:.1f} s")
    if progress.scores:
        accuracy = _accuracy(model, validation, parameters)
        say(f"Validation score: {progress.scores_at(kept - 1)}{accuracy}")
    return model


def _accuracy(model: Booster, validation: Any, parameters: list[tuple[str, Any]]) -> str:
    if not dict(parameters).get("objective", "").startswith(CLASSIFIER_OBJECTIVES):
        return ""
    margins = model.predict(validation, output_margin=True)
    guesses = margins > 0 if margins.ndim == 1 else margins.argmax(axis=1)
    weights = validation.get_weight()
    right = np.average(guesses == validation.get_label(), weights=weights if len(weights) else None)
    return f", accuracy {right:.2%}"


def _show_top_features(model: Booster) -> None:
    scores = model.get_score(importance_type="total_gain")
    gains = {name: float(np.sum(gain)) for name, gain in scores.items()}
    total = sum(gains.values())
    if total > 0:
        top = sorted(gains, key=gains.__getitem__, reverse=True)[:_TOP_FEATURES]
        show_shares("Top features", "Share of gain", [(name, gains[name] / total) for name in top])
