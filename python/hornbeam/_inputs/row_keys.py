"""Each row's group or time, as numbers."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .arrays import readable
from .text.containers import Columns
from .text.expectation import NUMBER_OR_TIME
from .text.frames import frame_notation, read_column


def _one_column(values: Any, name: str) -> Columns:
    if isinstance(values, range):
        values = np.asarray(values)
    elif isinstance(values, list) and values and isinstance(values[0], tuple):
        values = [repr(each) for each in values]
    elif hasattr(values, "to_series"):  # an index of pandas
        values = values.to_series()
    elif hasattr(values, "categories"):
        values = np.asarray(values)
    columns = Columns.of(values.get() if hasattr(values, "__cuda_array_interface__") else values)
    if columns is None or len(columns) != 1:
        raise ValueError(f"{name} must have one value for each row")
    return columns


def _cells(columns: Columns, name: str) -> pa.ChunkedArray:
    cells = columns.arrow(0)
    if cells is None:
        cells = pa.chunked_array([[repr(value) for value in np.ravel(columns.data)]])
    if pa.types.is_dictionary(cells.type):
        cells = cells.cast(cells.type.value_type)
    if (row := pc.index(cells.is_null(nan_is_null=True), True).as_py()) >= 0:
        raise ValueError(f"{name} is missing in row {row}")
    return cells


def group_numbers(values: Any, name: str) -> np.ndarray:
    """Values of any type, counted from 0 as they first appear."""
    cells = _cells(_one_column(values, name), name).combine_chunks()
    if isinstance(cells, pa.ExtensionArray):
        cells = cells.storage
    return cells.dictionary_encode().indices.to_numpy()


def time_numbers(values: Any, name: str) -> np.ndarray:
    """Numbers, dates or their text, as numbers in the same order."""
    columns = _one_column(values, name)
    cells = read_column(name, _cells(columns, name), NUMBER_OR_TIME, frame_notation([columns]))[0]
    return as_seconds(cells)


def as_seconds(cells: pa.ChunkedArray) -> np.ndarray:
    if isinstance(cells.type, pa.BaseExtensionType):
        cells = cells.cast(cells.type.storage_type)
    if pa.types.is_time(cells.type):
        cells = cells.cast(f"int{cells.type.bit_width}")
    return np.asarray(readable(cells.to_numpy()), np.float64)
