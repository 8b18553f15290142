"""`hornbeam predict`."""

import argparse
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._io.examples import Roles
from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import stored_classes
from .._model.intervals import predict_intervals
from .._native import Link, Predicted
from ._output import check_destinations, write_tables
from ._scoring import SavedModel


def predict(options: argparse.Namespace) -> None:
    paths = find_files(options.data)
    check_destinations([options.output], [options.model, *paths])
    model = SavedModel(options)
    examples, _ = model.open(paths, Roles(offset=model.roles.offset), kept=options.keep)
    with naming(options.model):
        scorer = _Scorer(model, options.interval, options.keep)

    def tables() -> Iterator[pa.Table]:
        for part in model.parts(examples, model.info.outputs):
            with naming(examples.name):
                table = scorer.table(model.table(part.features), part.offsets, part.kept)
            yield table

    write_tables(scorer.empty, tables(), options.output, len(options.keep))


class _Scorer:
    def __init__(self, model: SavedModel, coverage: float | None, kept: Sequence[str]) -> None:
        self._model, self._coverage, self._kept = model, coverage, kept
        self._labels = stored_classes(model.booster)
        no_cells = [pa.array([], pa.string())] * len(kept)
        self.empty = self.table(np.empty((0, model.info.columns)), None, no_cells)
        if repeated := [
            name for name, count in Counter(self.empty.column_names).items() if count > 1
        ]:
            raise ValueError(f"--keep would give the output two columns called '{repeated[0]}'")

    def table(self, rows: Any, offsets: np.ndarray | None, kept: Sequence[Any]) -> pa.Table:
        columns = self._columns(rows, offsets)
        if self._coverage is not None:
            ends = predict_intervals(
                self._model.booster, rows, self._coverage, False, None, offsets
            )
            precision = columns["prediction"].dtype
            columns["lower"], columns["upper"] = np.ascontiguousarray(ends.T, precision)
        return pa.table([*kept, *columns.values()], names=[*self._kept, *columns])

    def _columns(self, rows: Any, offsets: np.ndarray | None) -> dict[str, Any]:
        info, labels = self._model.info, self._labels
        if labels is None and not info.objective.is_classifier:
            return _numbered("prediction", self._model.scores(rows, Predicted.VALUES, offsets))
        scores = self._model.scores(rows, Predicted.PROBABILITIES, offsets)
        if info.classes == 0 and info.outputs > 1:  # several yes-or-no labels
            decisions = (scores > 0.5).astype(np.int8)
            return _numbered("prediction", decisions) | _numbered("probability", scores)
        classes = list(range(scores.shape[1])) if labels is None else labels.tolist()
        if len(classes) != scores.shape[1]:
            raise ValueError(f"it names {len(classes)} classes, but scores {scores.shape[1]}")
        # As a dictionary, so that every table tells of all the classes.
        columns = {"prediction": pa.DictionaryArray.from_arrays(scores.argmax(axis=1), classes)}
        if info.objective.link != Link.SIGN:
            columns |= {f"probability_{name}": values for name, values in zip(classes, scores.T)}
        return columns


def _numbered(name: str, scores: np.ndarray) -> dict[str, Any]:
    if scores.shape[1] == 1:
        return {name: scores[:, 0]}
    return {f"{name}_{output}": values for output, values in enumerate(scores.T)}
