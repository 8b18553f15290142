"""`hornbeam predict`."""

import argparse
import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._classes import stored_classes
from .._inputs import FileData
from .._warnings import warn
from ..core import Booster, DMatrix
from ._cells import Kind
from ._features import read_features
from ._labels import CLASSIFIER_OBJECTIVES
from ._output import check_destination, write_table
from ._reading import stored_reading
from ._sources import TableFile, kind_of, naming, open_source


def predict(options: argparse.Namespace) -> None:
    check_destination(options.output, [options.model, options.data])
    model = Booster(model_file=options.model)
    if options.device is not None:
        model.set_param("device", options.device)
    with naming(options.model):
        reading, classes = stored_reading(model), stored_classes(model)
    if reading is not None:
        options.missing = [*reading.missing, *options.missing]
        options.not_missing = [*reading.not_missing, *options.not_missing]
    source = open_source(options.data, options, model.num_features())
    with naming(options.data):
        if isinstance(source, TableFile):
            rows = _table_matrix(source, model, reading.kinds if reading else None, options.ignore)
        else:
            rows = _libsvm_matrix(source, model)
    with naming(options.model):
        columns = _predictions(model, rows, classes)
    write_table(pa.table(list(columns.values()), names=list(columns)), options.output)


def _libsvm_matrix(data: FileData, model: Booster) -> DMatrix:
    if data.weight is not None:
        warn("the first item of each line is read as label:weight, not as a feature")
    return DMatrix(data.features, feature_names=model.feature_names)


def _table_matrix(
    file: TableFile, model: Booster, stored: list[Kind] | None, ignored: list[str]
) -> DMatrix:
    names = model.feature_names or _names_by_position(file, model.num_features(), ignored)
    types = model.feature_types or ["float"] * len(names)
    dictionaries = model.get_categories(export_to_arrow=True).to_arrow() if "c" in types else []
    categories = {
        name: values
        for name, (_, values) in zip(names, dictionaries)
        if values is not None and len(values) > 0
    }
    kinds: Sequence[Kind | None] = stored or [
        "text" if name in categories else None for name in names
    ]
    spellings = {name: values.cast(pa.string()).to_pylist() for name, values in categories.items()}
    table = read_features(file, names, kinds, spellings)

    columns = []
    for name, kind, values in zip(names, kinds, table.columns):
        if name in categories:
            known = categories[name]
            codes = pc.index_in(values, pa.array(spellings[name])).combine_chunks()
            values = pa.DictionaryArray.from_arrays(codes, known)
        elif kind is None and kind_of(values) == "text":
            values = file.column(file.find([name])[0], "number")
        columns.append(values)
    return DMatrix(
        pa.table(columns, names=list(names)),
        feature_names=model.feature_names,
        feature_types=model.feature_types,
    )


def _names_by_position(file: TableFile, features: int, ignored: list[str]) -> list[str]:
    left_out = set(file.find(ignored))
    names = [name for name in file.names if name not in left_out]
    if len(names) != features:
        raise ValueError(
            f"the model has no column names, so it needs exactly its {features} columns in order, "
            f"but the file has {len(names)}; leave others out with --ignore"
        )
    return names


def _predictions(model: Booster, rows: DMatrix, labels: np.ndarray | None) -> dict[str, Any]:
    objective = json.loads(model.save_config())["learner"]["objective"]["name"]
    is_classifier = labels is not None or objective.startswith(CLASSIFIER_OBJECTIVES)
    best = model.attr("best_iteration")
    scores = model.predict(
        rows,
        output_margin=objective in ("multi:softmax", "binary:logitraw"),
        iteration_range=(0, 0 if best is None else min(int(best) + 1, model.num_boosted_rounds())),
        validate_features=False,
        strict_shape=True,
    )
    if not is_classifier:
        return _numbered("prediction", scores)
    if objective in ("multi:softmax", "binary:logitraw"):
        scores = _probabilities(scores, objective)
    if not objective.startswith("multi:"):
        if scores.shape[1] > 1:  # several yes-or-no labels
            decisions = (scores > 0.5).astype(np.int8)
            return _numbered("prediction", decisions) | _numbered("probability", scores)
        scores = np.hstack([1 - scores, scores])
    classes = list(range(scores.shape[1])) if labels is None else labels.tolist()
    if len(classes) != scores.shape[1]:
        raise ValueError(f"it names {len(classes)} classes, but scores {scores.shape[1]}")
    columns = {"prediction": pa.array(classes).take(scores.argmax(axis=1))}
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
