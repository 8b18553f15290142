"""`hornbeam train`."""

import argparse
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import training
from .._classes import store_classes
from .._inputs import to_table
from .._readers.examples import TableExamples
from .._readers.files import find_files
from .._readers.names import listing
from .._warnings import warn
from ..callback import EarlyStopping, TrainingCallback
from ..core import Booster, DMatrix
from ._curves import VALIDATION, CurveRecorder
from ._examples import open_examples
from ._inspect import shares_of_gain
from ._labels import CLASSIFIER_OBJECTIVES, Census, Classes
from ._output import check_destinations
from ._reading import Reading, store_reading
from ._rows import Dataset, Rows, is_streamed, matrix_in_memory, paged_matrix
from ._terminal import counted, progress_bar, say, show_table

# With no --rounds: small steps, for as long as the validation score improves.
_OPEN_ENDED_ROUNDS = 2000
_ROUNDS_WITHOUT_STOPPING = 200
_LEARNING_RATE = "0.1"
_TOP_FEATURES = 10


def train(options: argparse.Namespace) -> None:
    paths, valid_paths = find_files(options.data), find_files(options.valid or [])
    check_destinations([options.model], paths + valid_paths)
    objective = dict(options.settings).get("objective", "")
    if objective and options.task is None:
        is_classifier = objective.startswith(CLASSIFIER_OBJECTIVES)
        options.task = "classification" if is_classifier else "regression"
    examples = open_examples(paths, options)
    data = Dataset(examples, options)
    classes = _find_classes(data.census, options.task, objective)
    parameters = _parameters(classes, options)

    valid, valid_rows = data, None
    if valid_paths:
        valid = Dataset(open_examples(valid_paths, options, like=examples), options)
        rows, valid_rows = data.whole(classes), valid.whole(classes)
    else:
        rows, valid_rows = data.split(classes, options.holdout)
        if valid_rows is None and options.holdout > 0:
            warn("there are too few rows to hold any out, so the model is not validated")

    def matrix_of(part: Rows, name: str, ref: DMatrix | None = None) -> DMatrix:
        if not is_streamed(options):
            return matrix_in_memory(part, name)
        reserved = max(examples.reserved_bytes(), valid.examples.reserved_bytes())
        return paged_matrix(part, reserved, parameters, options, ref)

    matrix = matrix_of(rows, examples.name)
    validation = None if valid_rows is None else matrix_of(valid_rows, valid.examples.name, matrix)
    validating = "" if validation is None else f", validating on {validation.num_row():,}"
    features = counted(examples.columns, "feature")
    say("Regression" if classes is None else f"Classification into {listing(classes.names)}")
    say(f"Training on {matrix.num_row():,} rows of {features}{validating}")
    model, score = _fit(parameters, matrix, validation, options)
    if valid_rows is not None and score:
        accuracy = "" if classes is None else f", accuracy {_accuracy(model, valid_rows):.2%}"
        say(f"Validation score: {score}{accuracy}")

    if isinstance(examples, TableExamples):
        store_reading(model, Reading(examples.kinds, options.missing, options.not_missing))
    if classes is not None:
        store_classes(model, np.array(classes.names))
    model.save_model(options.model)
    _show_top_features(model)
    say(f"Saved {options.model}")


def _find_classes(census: Census, task: str | None, objective: str) -> Classes | None:
    if objective.startswith("rank:") and census.queries == 0:
        raise ValueError(f"{objective} needs LIBSVM data with a qid on each line")
    if task is None:
        # Relevance grades are ordered, however few they are.
        is_classifier = census.queries == 0 and census.looks_like_classes()
    else:
        is_classifier = task == "classification"
    if not is_classifier:
        return None
    if objective and not objective.startswith(CLASSIFIER_OBJECTIVES):
        raise ValueError(f"{objective} is not an objective for classification")
    classes = Classes(census)
    if objective.startswith("binary:") and len(classes.names) > 2:
        raise ValueError(
            f"{census.name} has {len(classes.names)} classes, but {objective} takes two"
        )
    return classes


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
        self.scores = evals_log.get(VALIDATION, {})
        self._advance(self.scores_at(-1))
        return False

    def scores_at(self, epoch: int) -> str:
        return ", ".join(f"{name} {history[epoch]:.6g}" for name, history in self.scores.items())


def _fit(
    parameters: list[tuple[str, Any]],
    rows: DMatrix,
    validation: DMatrix | None,
    options: argparse.Namespace,
) -> tuple[Booster, str]:
    """The model, and its validation scores."""
    stops_early = validation is not None and options.patience > 0
    rounds = options.rounds
    if rounds is None:
        rounds = _OPEN_ENDED_ROUNDS if stops_early else _ROUNDS_WITHOUT_STOPPING
    stopping = [EarlyStopping(rounds=options.patience, save_best=True)] if stops_early else []
    curves = CurveRecorder(rows)
    started = time.perf_counter()
    with progress_bar(rounds) as advance:
        progress = _Progress(advance)
        model = training.train(
            parameters,
            rows,
            rounds,
            evals=[] if validation is None else [(validation, VALIDATION)],
            verbose_eval=False,
            callbacks=[progress, curves, *stopping],
        )
    kept = model.num_boosted_rounds()
    curves.store_in(model)
    say(f"Kept {counted(kept, 'round')}, after {time.perf_counter() - started:.1f} s")
    return model, progress.scores_at(kept - 1)


def _accuracy(model: Booster, rows: Rows) -> float:
    right = total = 0.0
    for batch in rows():
        features = to_table(batch["data"], check_precision=False)
        margins = model.inplace_predict(features, predict_type="margin")
        guesses = margins > 0 if margins.ndim == 1 else margins.argmax(axis=1)
        weights = batch.get("weight", np.ones(len(guesses)))
        right += weights[guesses == batch["label"]].sum(dtype=float)
        total += weights.sum(dtype=float)
    return right / total


def _show_top_features(model: Booster) -> None:
    if lines := [(name, f"{share:.1%}") for name, share in shares_of_gain(model).items()]:
        show_table(("Top features", "Share of gain"), lines[:_TOP_FEATURES])
