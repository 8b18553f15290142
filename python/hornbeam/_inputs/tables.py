"""Features and per-row fields, from whatever holds them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.warnings import warn
from .._native import Column, Table
from .arrays import Array, as_array, is_readable, readable
from .frames import Frame, array_frame, as_frame, check_distinct
from .libraries import is_instance
from .sparse import is_sparse_matrix, sparse_table

_FEATURE_TYPES = ("int", "float", "i", "q", "c")
TEXT_AND_OBJECTS = "OSUT"


def to_table(
    data: Any,
    *,
    missing: float | None = math.nan,
    feature_names: Sequence[str] | None = None,
    feature_types: Sequence[str] | None = None,
    enable_categorical: bool = True,
    check_precision: bool = True,
    nthread: int | None = 1,
) -> Table:
    """A table of features that views `data` wherever it can, and keeps it alive.

    `check_precision` warns of columns whose distinct values float32 merges.
    """
    missing = math.nan if missing is None else float(missing)
    types = None if feature_types is None else _checked_types(feature_types)
    if type(data) is np.ndarray and data.ndim == 2 and is_readable(data):
        table = Table.from_dense(data, missing)
    elif is_sparse_matrix(data):
        table = sparse_table(data, missing, nthread)
    else:
        table = _feature_table(data, missing, types, enable_categorical)
    if feature_names is not None or types is not None:
        names = None if feature_names is None else _checked_names(feature_names)
        table = table.described(names, types)
    if check_precision and (merged := table.columns_merged_by_float32()):
        others = f" and {len(merged) - 5} more" if len(merged) > 5 else ""
        warn(
            f"float32 merges distinct values of {', '.join(merged[:5])}{others}. Subtract an "
            "offset from such a column, or make it categorical, if the differences matter."
        )
    return table


def _checked_names(names: Sequence[str]) -> list[str]:
    names = list(names)
    for name in names:
        if not isinstance(name, str):
            raise ValueError(f"feature_names must be strings, but {name!r} is not")
    check_distinct(names)
    return names


def _checked_types(types: Sequence[str]) -> list[str]:
    types = [types] if isinstance(types, str) else list(types)
    for name in types:
        if name not in _FEATURE_TYPES:
            raise ValueError(f"feature_types must be among {_FEATURE_TYPES}, but one is {name!r}")
    return types


def _feature_table(
    data: Any, missing: float, types: list[str] | None, enable_categorical: bool
) -> Table:
    if isinstance(data, Table):
        return data
    frame = as_frame(data)
    if frame is None:
        array = as_array(data)
        if array.ndim != 2:
            raise ValueError(
                f"Please reshape the input data into a 2-dimensional matrix; it has {array.ndim}"
                " dimensions. Reshape your data with reshape(-1, 1) if it is one column, or with"
                " reshape(1, -1) if it is one row."
            )
        if (numbers := as_numbers(array)) is not None:
            return Table.from_dense(numbers, missing)
        assert isinstance(array, np.ndarray)
        frame = array_frame(array)
    columns = frame.columns()
    check_distinct([column.name for column in columns])
    _check_categorical_columns(columns, types, enable_categorical)
    table = Table.from_columns(columns, frame.rows, missing)
    return table if frame.labels is not None else table.described([], None)


def as_numbers(array: Array) -> Array | None:
    """None for an array with objects or text that are not all numbers."""
    if not isinstance(array, np.ndarray):
        return array
    if array.dtype.kind not in TEXT_AND_OBJECTS:
        return readable(array)
    try:
        return readable(array.astype(np.float64))
    except (TypeError, ValueError):
        return None


def _check_categorical_columns(
    columns: list[Column], types: list[str] | None, enable_categorical: bool
) -> None:
    for position, column in enumerate(columns):
        if column.type != "c":
            continue
        if not enable_categorical:
            raise ValueError(
                f"column '{column.name}' holds categories or text, which needs "
                "enable_categorical=True"
            )
        # The codes of text change from one table to the next, so they mean nothing as numbers.
        if column.sorts_categories and types and types[position : position + 1] not in ([], ["c"]):
            raise ValueError(
                f"column '{column.name}' holds text, so its entry in feature_types must be 'c'"
            )


def to_field_table(values: Any, name: str) -> Table:
    """A dense table of labels, weights or the like. A one-dimensional field is one column."""
    try:
        return _field_table(values)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"{name}: {error}") from None


def _field_table(values: Any) -> Table:
    if is_sparse_matrix(values):
        values = values.toarray()
    if is_instance(values, "pandas", "Series", "Categorical") and values.dtype == "category":
        values = np.asarray(values)
    frame = as_frame(values)
    if frame is None:
        array = as_array(values)
        if array.ndim not in (1, 2):
            raise ValueError(f"expected 1 or 2 dimensions, but there are {array.ndim}")
        if (numbers := as_numbers(array)) is not None:
            return Table.from_dense(numbers, math.nan)
        assert isinstance(array, np.ndarray)
        frame = array_frame(array)
    return _numeric_table(frame)


def _numeric_table(frame: Frame) -> Table:
    columns = frame.columns()
    for column in columns:
        if column.type == "c":
            where = f" in column '{column.name}'" if len(columns) > 1 else ""
            raise ValueError(f"expected numbers, but found text or categories{where}")
    return Table.from_columns(columns, frame.rows, math.nan).described([], [])
