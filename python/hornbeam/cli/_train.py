"""`hornbeam train`."""

import argparse
from typing import Any

import numpy as np

from .._base.warnings import warn
from .._inputs import to_table
from .._inputs.text.spelling import quoted_list
from .._io.examples import TableExamples
from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import store_classes
from .._model.table_format import store_table_format
from .._native import (
    ObjectiveTraits,
    Predicted,
    Task,
    objective_for_classes,
    objective_traits,
)
from .._training.tuning import given_rows
from ..core import Booster, DMatrix
from ._batches import Rows, as_one_batch
from ._examples import open_examples, roles_in
from ._inspect import shares_of_gain
from ._labels import Classes, LabelCounts
from ._output import check_destinations
from ._plain import fit_plain
from ._rescaling import Rescaling
from ._roles import store_roles
from ._rows import Dataset, for_a_matrix, is_streamed, paged_matrix
from ._terminal import counted, say, scores_text, show_table
from ._tuned import fit_tuned, reason_not_to_tune

_PLAIN_HOLDOUT = 0.2
_STREAMED_HOLDOUT_ROWS = 50_000
_TOP_FEATURES = 10


def train(options: argparse.Namespace) -> None:
    paths, valid_paths = find_files(options.data), find_files(options.valid or [])
    check_destinations([options.model], paths + valid_paths)
    if options.query is not None and "objective" not in dict(options.settings):
        options.settings = [("objective", "rank:ndcg"), *options.settings]
    name = dict(options.settings).get("objective")
    objective = None if name is None else objective_traits(name)
    if objective and options.task is None:
        options.task = "classification" if objective.is_classifier else "regression"
    ranks = objective is not None and objective.task == Task.RANKING
    examples = open_examples(paths, options)
    data = Dataset(examples, options, ranks)
    if ranks and data.label_counts.queries == 0:
        raise ValueError(f"{name} needs --query, or LIBSVM data with a qid on each line")
    classes = _find_classes(data.label_counts, options.task, objective)
    parameters = _parameters(classes, objective, options)
    plain_because = reason_not_to_tune(options)

    valid, valid_rows = data, None
    if valid_paths:
        valid = Dataset(open_examples(valid_paths, options, like=examples), options, ranks)
        rows, valid_rows = data.whole(classes), valid.whole(classes)
    else:
        # Tuning holds rows out by itself, and in such a way that all are trained on.
        share = _PLAIN_HOLDOUT if plain_because else 0
        if is_streamed(options) and not plain_because:
            share = min(_PLAIN_HOLDOUT, _STREAMED_HOLDOUT_ROWS / data.label_counts.rows)
        share = share if options.holdout is None else options.holdout
        rows, valid_rows = data.split(classes, share)

    if not is_streamed(options):
        rows, valid_rows = as_one_batch(rows), valid_rows and as_one_batch(valid_rows)

    numeric_task = "Ranking" if ranks else "Regression"
    say(numeric_task if classes is None else f"Classification into {quoted_list(classes.names)}")
    parts = [(data, rows)] if valid_rows is None else [(data, rows), (valid, valid_rows)]

    def describe(model: Booster) -> None:
        if isinstance(examples, TableExamples):
            store_table_format(model, examples.table_format())
            store_roles(model, options.label, roles_in(options))
        if classes is not None:
            store_classes(model, np.array(classes.names))

    describe(records := Booster())
    added_bytes = sum(len(text.encode()) for text in records.attributes().values())
    if plain_because or is_streamed(options):
        model, scores = _train_on_matrices(parts, parameters, plain_because, options, added_bytes)
    else:
        given = [given_rows(**next(part())) for _, part in parts]
        _announce([features.rows for features, _ in given], examples.columns)
        times = (
            examples.table_format().time_columns() if isinstance(examples, TableExamples) else []
        )
        model, scores = fit_tuned(parameters, given, times, options, added_bytes)
    if valid_rows is not None and classes is not None and scores and not options.refit:
        scores["accuracy"] = _accuracy(model, valid_rows)
    if scores:
        say(f"Validation score: {scores_text(scores)}")
    elif valid_rows is None and options.holdout != 0:
        warn("there are too few rows to hold any out, so the model is not validated")

    describe(model)
    model.save_model(options.model)
    _show_top_features(model)
    if reason := model._engine.info().why_not_portable:
        say(f"Only Hornbeam reads this model, because {reason}; --no-statistics avoids that")
    say(f"Saved {options.model}")


def _train_on_matrices(
    parts: list[tuple[Dataset, Rows]],
    parameters: list[tuple[str, Any]],
    plain_because: str | None,
    options: argparse.Namespace,
    added_bytes: int,
) -> tuple[Booster, dict[str, float]]:
    """`parts` are the training rows and any validation rows, each with the files that hold them."""
    examples = parts[0][0].examples
    parts = [(data, for_a_matrix(rows, not is_streamed(options))) for data, rows in parts]
    rescaling = Rescaling(
        [rows for _, rows in parts], examples.columns, parameters, options.no_statistics
    )
    matrices: list[DMatrix] = []
    for data, part in parts:
        rescaled = rescaling.applied_to(part)
        if is_streamed(options):
            reserved = max(each.examples.reserved_bytes() for each, _ in parts)
            matrices.append(paged_matrix(rescaled, reserved, parameters, options, *matrices))
        else:
            with naming(data.examples.name):
                matrices.append(DMatrix(**next(rescaled())))
    _announce([matrix.num_row() for matrix in matrices], examples.columns)
    if plain_because:
        say(f"One model, with no parameters chosen from the data, because of {plain_because}")
        validation = matrices[1] if matrices[1:] else None
        model, scores = fit_plain(parameters, matrices[0], validation, options)
    else:
        if not options.no_statistics and isinstance(examples, TableExamples):
            _warn_of_lost_features(examples)
        model, scores = fit_tuned(parameters, matrices, [], options, added_bytes)
    rescaling.restore(model)
    return model, scores


def _warn_of_lost_features(examples: TableExamples) -> None:
    kinds = {format.kind for format in examples.table_format().columns.values()}
    lost = {"time": "dates give no calendar parts", "text": "text gives no words or statistics"}
    if losses := [loss for kind, loss in lost.items() if kind in kinds]:
        warn(f"under a memory limit, {' and '.join(losses)}, so the model may be less accurate")


def _announce(rows: list[int], columns: int) -> None:
    validating = f", validating on {rows[1]:,}" if rows[1:] else ""
    say(f"Training on {rows[0]:,} rows of {counted(columns, 'feature')}{validating}")


def _find_classes(
    label_counts: LabelCounts, task: str | None, objective: ObjectiveTraits | None
) -> Classes | None:
    if task is None:
        # Relevance grades are ordered, however few they are.
        is_classifier = label_counts.queries == 0 and label_counts.looks_like_classes()
    else:
        is_classifier = task == "classification"
    if not is_classifier:
        return None
    if objective and not objective.is_classifier:
        raise ValueError(f"{objective.name} is not an objective for classification")
    classes = Classes(label_counts)
    if objective and objective.task == Task.BINARY and len(classes.names) > 2:
        raise ValueError(
            f"{label_counts.name} has {len(classes.names)} classes, but {objective.name} takes two"
        )
    return classes


def _parameters(
    classes: Classes | None, wanted: ObjectiveTraits | None, options: argparse.Namespace
) -> list[tuple[str, Any]]:
    """The command's choices, where the user made none, and then the user's."""
    given = dict(options.settings)
    chosen: dict[str, Any] = {}
    if classes is not None:
        objective = objective_for_classes(len(classes.names), wanted)
        chosen["objective"] = objective.name
        if objective.task == Task.MULTICLASS:
            chosen["num_class"] = len(classes.names)
    device = [] if options.device is None else [("device", options.device)]
    return [*(item for item in chosen.items() if item[0] not in given), *options.settings, *device]


def _accuracy(model: Booster, rows: Rows) -> float:
    right = total = 0.0
    for batch in rows():
        features = to_table(batch["data"], check_precision=False)
        guesses = model._predict_in_place(
            features, Predicted.CLASSES, base_margin=batch.get("base_margin")
        )
        weights = batch.get("weight", np.ones(len(guesses)))
        right += weights[guesses == batch["label"]].sum(dtype=float)
        total += weights.sum(dtype=float)
    return right / total


def _show_top_features(model: Booster) -> None:
    if lines := [(name, f"{share:.1%}") for name, share in shares_of_gain(model).items()]:
        show_table(("Top features", "Share of gain"), lines[:_TOP_FEATURES])
