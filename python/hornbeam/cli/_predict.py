"""`hornbeam predict`."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import stored_classes
from .._model.learner import objective_of
from ._labels import CLASSIFIER_OBJECTIVES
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
        for part in model.parts(examples, model.outputs):
            with naming(examples.name):
                scores = scorer.scores(part)
            yield scorer.table(scores)

    write_tables(scorer.empty, tables(), options.output)


class _Scorer:
    def __init__(self, model: SavedModel) -> None:
        self._model = model
        self._labels = stored_classes(model.booster)
        self._objective = objective_of(model.booster)
        self._needs_margins = self._objective in ("multi:softmax", "binary:logitraw")
        self.empty = self.table(np.empty((0, model.outputs), dtype=model.score_type))

    def scores(self, part: Any) -> np.ndarray:
        predict_type = "margin" if self._needs_margins else "value"
        return self._model.scores(self._model.table(part), predict_type)

    def table(self, scores: np.ndarray) -> pa.Table:
        columns = self._columns(scores)
        return pa.table(list(columns.values()), names=list(columns))

    def _columns(self, scores: np.ndarray) -> dict[str, Any]:
        objective, labels = self._objective, self._labels
        if labels is None and not objective.startswith(CLASSIFIER_OBJECTIVES):
            return _numbered("prediction", scores)
        if self._needs_margins:
            scores = _probabilities(scores, objective)
        if not objective.startswith("multi:"):
            if scores.shape[1] > 1:  # several yes-or-no labels
                decisions = (scores > 0.5).astype(np.int8)
                return _numbered("prediction", decisions) | _numbered("probability", scores)
            scores = np.hstack([1 - scores, scores])
        classes = list(range(scores.shape[1])) if labels is None else labels.tolist()
        if len(classes) != scores.shape[1]:
            raise ValueError(f"it names {len(classes)} classes, but scores {scores.shape[1]}")
        # As a dictionary, so that every table tells of all the classes.
        columns = {"prediction": pa.DictionaryArray.from_arrays(scores.argmax(axis=1), classes)}
        if objective != "binary:hinge":
            columns |= {f"probability_{name}": values for name, values in zip(classes, scores.T)}
        return columns


def _probabilities(margins: np.ndarray, objective: str) -> np.ndarray:
    from scipy.special import expit, softmax

    return softmax(margins, axis=1) if objective == "multi:softmax" else expit(margins)


def _numbered(name: str, scores: np.ndarray) -> dict[str, Any]:
    if scores.shape[1] == 1:
        return {name: scores[:, 0]}
    return {f"{name}_{output}": values for output, values in enumerate(scores.T)}
