"""Labelled rows for training and validation, from files of any format."""

import argparse
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs import FileData
from ..core import DMatrix
from ._cells import Kind
from ._features import read_features, warn_of_near_twins
from ._labels import Labels
from ._sources import TableFile, kind_of, naming, open_source


@dataclass
class Examples:
    features: pa.Table | DMatrix
    labels: Labels
    weights: np.ndarray | None = None
    query_ids: np.ndarray | None = None
    kinds: list[Kind] | None = None
    categories: dict[str, list[str]] = field(default_factory=dict)

    @property
    def rows(self) -> int:
        return len(self.labels.values)

    @property
    def columns(self) -> int:
        features = self.features
        return features.num_col() if isinstance(features, DMatrix) else features.num_columns

    def matrix(self, targets: np.ndarray, rows: np.ndarray, by_query: bool) -> DMatrix:
        """The given rows, which ascend, with `targets` as their labels."""
        if isinstance(self.features, DMatrix):
            matrix = self.features if len(rows) == self.rows else self.features.slice(rows)
        else:
            matrix = DMatrix(self.features if len(rows) == self.rows else self.features.take(rows))
        matrix.set_info(
            label=targets[rows],
            weight=None if self.weights is None else self.weights[rows],
            qid=self.query_ids[rows] if by_query and self.query_ids is not None else None,
        )
        return matrix


def read_examples(path: str, options: argparse.Namespace, like: Examples | None = None) -> Examples:
    """With `like`, the file must hold the same columns, which are read in the same way."""
    source = open_source(path, options, -1 if like is None else like.columns)
    with naming(path):
        is_table = isinstance(source, TableFile)
        if like is not None and is_table == isinstance(like.features, DMatrix):
            raise ValueError("either both files or neither must be in LIBSVM format")
        if (source.rows if isinstance(source, TableFile) else source.features.rows) == 0:
            raise ValueError("it has no rows")
        if isinstance(source, TableFile):
            return _table_examples(source, options, like)
        return _libsvm_examples(source, options)


def _libsvm_examples(data: FileData, options: argparse.Namespace) -> Examples:
    for option in ("label", "weight", "categorical", "ignore"):
        if getattr(options, option):
            raise ValueError(f"LIBSVM data has no named columns, so --{option} does not apply")
    assert data.label is not None
    if len(unusable := np.flatnonzero(~np.isfinite(data.label))) > 0:
        raise ValueError(f"row {unusable[0] + 1}: the label is {data.label[unusable[0]]}")
    is_whole = (data.label == np.round(data.label)).all() and np.abs(data.label).max() < 2**53
    values = pa.chunked_array([data.label.astype(np.int64) if is_whole else data.label])
    return Examples(DMatrix(data.features), Labels("the label", values), data.weight, data.qid)


def _table_examples(
    file: TableFile, options: argparse.Namespace, like: Examples | None
) -> Examples:
    if options.label is None:
        raise ValueError("name the column to predict with --label")
    [label] = file.find([options.label])
    weight = None if options.weight is None else file.find([options.weight])[0]
    labels = _read_labels(file, label, options, like)
    weights = None if weight is None else _read_weights(file, weight)
    if like is not None:
        assert isinstance(like.features, pa.Table) and like.kinds is not None
        names = like.features.column_names
        return Examples(read_features(file, names, like.kinds, like.categories), labels, weights)

    file.warn_of_unnamed_columns()
    left_out = {label, weight, *file.find(options.ignore)}
    names = [name for name in file.names if name not in left_out]
    if not names:
        raise ValueError(f"there is no column to learn from besides '{label}'")
    categorical = set(file.find(options.categorical))
    features = read_features(file, names, ["text" if n in categorical else None for n in names], {})
    examples = Examples(features, labels, weights, kinds=list(map(kind_of, features.columns)))
    for name, values in zip([*names, label], [*features.columns, labels.values]):
        if kind_of(values) == "text":
            examples.categories[name] = pc.unique(values).drop_null().to_pylist()
            warn_of_near_twins(name, examples.categories[name])
    return examples


def _read_labels(
    file: TableFile, name: str, options: argparse.Namespace, like: Examples | None
) -> Labels:
    kind: Kind | None = None
    if like is not None:
        kind = "text" if like.labels.is_text else "number"
    elif name in file.find(options.categorical):
        kind = "text"
    elif options.task == "regression":
        kind = "number"
    values = file.column(name, kind)
    if pa.types.is_temporal(values.type):
        raise ValueError(f"the label '{name}' holds dates or times; it must be numbers or classes")
    _check_present(file, name, values, "label")
    return Labels(f"the label '{name}'", values, file.spellings(name))


def _read_weights(file: TableFile, name: str) -> np.ndarray:
    values = file.column(name, "number")
    _check_present(file, name, values, "weight")
    weights = values.cast(pa.float64(), safe=False).to_numpy()
    if len(negative := np.flatnonzero(weights < 0)) > 0:
        raise ValueError(f"{file.place_of(negative[0])}: the weight '{name}' is negative")
    return weights


def _check_present(file: TableFile, name: str, values: pa.ChunkedArray, role: str) -> None:
    unusable = values.is_null()
    if pa.types.is_floating(values.type):
        unusable = pc.invert(pc.is_finite(values.cast(pa.float64()))).fill_null(True)
    if (row := pc.index(unusable, True).as_py()) >= 0:
        fault = "infinite" if values[row].as_py() in (np.inf, -np.inf) else "missing"
        others = pc.sum(unusable).as_py() - 1
        rest = f", and is unusable in {others:,} more rows" if others else ""
        spellings = file.spellings(name)
        if spellings is not None and kind_of(values) == "text" and spellings[row].as_py():
            rest += f"; if '{spellings[row]}' is a class, say so with --not-missing"
        raise ValueError(f"{file.place_of(row)}: the {role} '{name}' is {fault}{rest}")
