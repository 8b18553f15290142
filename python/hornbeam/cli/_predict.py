"""`hornbeam predict`."""

import argparse
import dataclasses
import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._classes import stored_classes
from .._inputs import to_table
from .._readers.examples import Examples, LibsvmExamples, TableExamples, features_known_to
from .._readers.files import find_files, open_files
from .._readers.libsvm import LibsvmFiles
from .._readers.sources import naming
from .._readers.tables import TableFiles
from .._warnings import warn
from ..core import Booster, DMatrix
from ._examples import reading_options
from ._labels import CLASSIFIER_OBJECTIVES
from ._output import check_destination, write_tables
from ._reading import stored_reading

_SCORES_AT_ONCE = 1 << 20


def predict(options: argparse.Namespace) -> None:
    paths = find_files(options.data)
    check_destination(options.output, [options.model, *paths])
    model = Booster(model_file=options.model)
    if options.device is not None:
        model.set_param("device", options.device)
    with naming(options.model):
        reading, scorer = stored_reading(model), _Scorer(model)
    if reading is not None:
        options.missing = [*reading.missing, *options.missing]
        options.not_missing = [*reading.not_missing, *options.not_missing]
    files = open_files(paths, reading_options(options))
    examples: Examples
    if isinstance(files, LibsvmFiles):
        examples = LibsvmExamples(files, model.num_features())
    else:
        names = model.feature_names or _names_by_position(files, model, options.ignore)
        features = features_known_to(model, names)
        if reading is not None:
            features = dataclasses.replace(features, kinds=reading.kinds)
        examples = TableExamples(files, features)

    def tables() -> Iterator[pa.Table]:
        for batch in examples.batches():
            if batch.weights is not None:
                warn("the first item of each line is read as label:weight, not as a feature")
            for part in _slices(batch.features, batch.rows, scorer.rows_at_once):
                with naming(examples.name):
                    scores = scorer.scores(part)
                yield scorer.table(scores)

    write_tables(scorer.empty, tables(), options.output)


def _slices(features: Any, rows: int, most: int) -> Iterator[Any]:
    if rows <= most:
        return iter([features])
    sliceable = features if isinstance(features, pa.Table) else DMatrix(features).get_data()
    return (sliceable[start : start + most] for start in range(0, rows, most))


def _names_by_position(files: TableFiles, model: Booster, ignored: list[str]) -> list[str]:
    left_out = set(files.find(ignored))
    names = [name for name in files.names if name not in left_out]
    if len(names) != model.num_features():
        raise ValueError(
            f"{files.name}: the model has no column names, so it needs exactly its "
            f"{model.num_features()} columns in order, but the file has {len(names)}; leave others "
            "out with --ignore"
        )
    return names


class _Scorer:
    def __init__(self, model: Booster) -> None:
        self._model = model
        self._labels = stored_classes(model)
        self._objective = json.loads(model.save_config())["learner"]["objective"]["name"]
        self._needs_margins = self._objective in ("multi:softmax", "binary:logitraw")
        best = model.attr("best_iteration")
        self._rounds = 0 if best is None else min(int(best) + 1, model.num_boosted_rounds())
        no_scores = self.scores(np.empty((0, model.num_features())))
        self.empty = self.table(no_scores)
        self.rows_at_once = max(1, _SCORES_AT_ONCE // no_scores.shape[1])

    def scores(self, features: Any) -> np.ndarray:
        types = self._model.feature_types if isinstance(features, pa.Table) else None
        return self._model.inplace_predict(
            to_table(features, feature_types=types, check_precision=False),
            predict_type="margin" if self._needs_margins else "value",
            iteration_range=(0, self._rounds),
            validate_features=False,
            strict_shape=True,
        )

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
