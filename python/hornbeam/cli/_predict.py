"""`hornbeam predict`."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import stored_classes
from .._native import Link, Predicted
from ._output import check_destinations, write_tables
from ._scoring import SavedModel


def predict(options: argparse.Namespace) -> None:
    paths = find_files(options.data)
    check_destinations([options.output], [options.model, *paths])
    model = SavedModel(options)
    with naming(options.model):
        scorer = _Scorer(model)
    examples, _ = model.open(paths)

    def tables() -> Iterator[pa.Table]:
        for part in model.parts(examples, model.info.outputs):
            with naming(examples.name):
                table = scorer.table(model.table(part))
            yield table

    write_tables(scorer.empty, tables(), options.output)


class _Scorer:
    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._labels = stored_classes(model.booster)
        self.empty = self.table(np.empty((0, model.info.columns)))

    def table(self, rows: Any) -> pa.Table:
        columns = self._columns(rows)
        return pa.table(list(columns.values()), names=list(columns))

    def _columns(self, rows: Any) -> dict[str, Any]:
        info, labels = self._model.info, self._labels
        if labels is None and not info.objective.is_classifier:
            return _numbered("prediction", self._model.scores(rows, Predicted.VALUES))
        scores = self._model.scores(rows, Predicted.PROBABILITIES)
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
