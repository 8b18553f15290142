"""`hornbeam evaluate`."""

import argparse
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.text.expectation import LABEL, NUMBER, Expectation
from .._inputs.text.spelling import quoted_list
from .._io.examples import Batch, as_floats
from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import stored_classes
from .._native import Predicted, Task
from ._batches import sliceable
from ._outcomes import Outcomes, score_table
from ._output import check_destinations, opened
from ._report import explained_rows, report_page
from ._sample import RowSample
from ._scoring import SavedModel
from ._terminal import counted, say, show_table


def evaluate(options: argparse.Namespace) -> None:
    paths = find_files(options.data)
    check_destinations([options.report], [options.model, *paths])
    model = SavedModel(options)
    info = model.info
    with naming(options.model):
        classes = _class_names(model)
    examples, names = model.open(
        paths,
        model.roles,
        label=model.label,
        expected_label=_expected_label(model, classes),
        skips_unlabelled=options.skip_unlabelled,
    )
    kind = Predicted.VALUES if classes is None else Predicted.PROBABILITIES
    sample, parts = RowSample(explained_rows(info)), []
    for part in model.parts(examples, info.outputs):
        with naming(examples.name):
            predictions = model.scores(model.table(part.features), kind, part.offsets)
            labels = as_floats(part.labels) if classes is None else _class_numbers(part, classes)
        parts.append((labels, predictions, part.weights, part.offsets, part.query_ids))
        if options.report is not None:
            sample.add(part.rows, sliceable(part.features))
    if not parts:
        raise ValueError(f"{examples.name}: there are no rows")
    fields: list[Any] = [None if own[0] is None else np.concatenate(own) for own in zip(*parts)]
    outcomes = Outcomes(classes, *fields)
    if info.objective.task == Task.RANKING and outcomes.queries is None:
        raise ValueError(f"{examples.name}: a ranking model needs --query")
    with naming(examples.name):
        scores = score_table(model.booster, outcomes)

    if options.report is not None:
        with naming(examples.name):
            rows = model.table(sample.kept[0])
            page = report_page(model, outcomes, scores, rows, names, options.model, examples.name)
        with opened(options.report) as file:
            file.write(page.encode(errors="backslashreplace"))
    if options.report != "-":
        say(f"Scores on {counted(len(outcomes.labels), 'row')}")
        show_table(("Metric", "Model", "Constant"), scores)
        if options.report is not None:
            say(f"Saved {options.report}")


def _class_names(model: SavedModel) -> list[Any] | None:
    info, stored = model.info, stored_classes(model.booster)
    if info.outputs > 1 and info.classes == 0 and not info.objective.has_levels:
        raise ValueError("it predicts several values for a row, but the command reads one label")
    if stored is None:
        return list(range(info.classes)) if info.classes else None
    names: list[Any] = stored.tolist()
    if len(names) != max(info.classes, 2):
        raise ValueError(f"it names {len(names)} classes, but scores {info.classes}")
    return names


def _expected_label(model: SavedModel, classes: list[Any] | None) -> Expectation:
    if classes is not None:
        return LABEL
    return NUMBER if model.table_format is None else Expectation.like(model.table_format.label)


def _class_numbers(part: Batch, classes: list[Any]) -> np.ndarray:
    """A label is the class that is spelt the same, but for case and spaces, or that equals it."""

    def keys(label: Any) -> list[Any]:
        return [("exactly", str(label)), " ".join(str(label).casefold().split()), label]

    known = {key: number for number, name in enumerate(classes) for key in keys(name)}
    assert part.labels is not None
    written = part.labels if part.label_spellings is None else part.label_spellings
    distinct = pc.unique(written)
    values = part.labels.take(pc.index_in(distinct, written.combine_chunks())).to_pylist()
    found = {
        spelling: next((known[key] for key in (*keys(spelling), *keys(value)) if key in known), -1)
        for spelling, value in zip(distinct.to_pylist(), values)
    }
    if unseen := [spelling for spelling, number in found.items() if number < 0]:
        raise ValueError(f"the label has classes unseen in training: {quoted_list(unseen)}")
    positions: pa.ChunkedArray = pc.index_in(written, distinct)
    return np.array(list(found.values()))[positions.to_numpy()]
