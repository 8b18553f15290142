"""Rows given by name: a dict, a list of dicts, or a row of a pandas frame."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .columns import numpy_column, pandas_column
from .frames import Frame, check_distinct, column_name
from .libraries import is_instance
from .sparse import is_sparse_matrix


class Record(NamedTuple):
    """One row, with a distinct name for each cell."""

    names: list[str]
    cells: list[Any]
    categorical: Sequence[int] = ()  # the positions of the cells from categorical columns


def one_record(data: Any) -> Record | None:
    """None unless `data` is a single row whose names are all text."""
    if type(data) is list and len(data) == 1 and type(data[0]) is dict:
        data = data[0]
    if type(data) is dict:
        record = Record(list(data), list(data.values()))
    elif type(data) is np.ndarray:
        return None
    elif hasattr(type(data), "_iter_column_arrays") and is_instance(data, "pandas", "DataFrame"):
        if len(data) != 1 or not data.columns.is_unique:
            return None
        arrays = list(data._iter_column_arrays())
        coded = [at for at, array in enumerate(arrays) if hasattr(array, "categories")]
        record = Record(data.columns.tolist(), [array[0] for array in arrays], coded)
    elif _is_named_series(data) and len(data) > 1 and data.index.is_unique:
        record = Record(data.index.tolist(), data.tolist())
    else:
        return None
    return record if set(map(type, record.names)) == {str} else None


def _is_named_series(data: Any) -> bool:
    return is_instance(data, "pandas", "Series") and len(data) > 0 and type(data.index[0]) is str


def with_records_as_frame(data: Any, model: _native.Booster) -> Any:
    """The model's columns of any rows given by name. Other data is returned as it is."""
    if isinstance(data, list | tuple) and data:
        is_named = _is_named_series(data[0]) and model.info().feature_names
        return _frame_of(data, model) if is_named or isinstance(data[0], Mapping) else data
    if is_instance(data, "pandas", "Series"):
        names = model.info().feature_names
        # For a model of one column a series is that column, unless its index has the name.
        if model.info().columns == 1 and not (
            names and _is_named_series(data) and names[0] in data
        ):
            return data
        if names:
            return _frame_of([data], model)
        return data.to_frame().T.infer_objects()
    if not isinstance(data, Mapping) or is_sparse_matrix(data):  # the DOK format is a dict
        return data
    names, keys = _keys_of(data, model)
    if not all(np.ndim(data[key]) == 1 for key in keys):
        return _frame_of([data], model)
    columns = [data[key] if hasattr(data[key], "dtype") else _objects(data[key]) for key in keys]
    return Frame(len(columns[0]), names, columns, _column)


def _keys_of(record: Any, model: _native.Booster) -> tuple[list[str], list[Any]]:
    """The model's names, and the record's key for each."""
    info = model.info()
    if not info.feature_names:
        raise ValueError(
            "the model has no column names to match the keys to: train it on a data frame, set "
            "its feature_names, or give the values as an array"
        )
    keys = list(record.keys())
    names = [column_name(key) for key in keys]
    check_distinct(names)
    return info.feature_names, [keys[at] for at in info.positions_among(names)]


def _frame_of(records: Sequence[Any], model: _native.Booster) -> Frame:
    names, keys = _keys_of(records[0], model)
    for number, record in enumerate(records):
        if not hasattr(record, "keys"):
            raise TypeError(f"row {number} is a {type(record).__name__}, but row 0 has names")
        # A key that is absent may be misspelt, so it is not taken for a missing value.
        for key in keys:
            if key not in record:
                raise ValueError(f"row {number} has no {key!r}: give None for a missing value")
    columns = [_objects([record[key] for record in records]) for key in keys]
    info = model.info()
    kinds = zip(names, info.feature_types)
    by_value = _native.columns_with_dictionaries(model)
    coded = {name for at, (name, kind) in enumerate(kinds) if kind == "c" and at not in by_value}

    def convert(name: str, values: np.ndarray) -> _native.Column:
        column = numpy_column(name, values)
        if name in coded:  # a record has no other way to give a code
            column.type = "c"
        return column

    return Frame(len(records), names, columns, convert)


def _objects(cells: Sequence[Any]) -> np.ndarray:
    return np.fromiter(cells, dtype=object, count=len(cells))


def _column(name: str, values: Any) -> _native.Column:
    return (numpy_column if isinstance(values, np.ndarray) else pandas_column)(name, values)
