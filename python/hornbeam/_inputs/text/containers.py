"""The columns of a frame or an array, as Arrow's, and the container again with some replaced."""

import datetime
import functools
import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np
import pyarrow as pa

from ..arrays import as_array
from ..frames import Frame, as_frame, column_name
from ..libraries import is_instance
from .formats import is_number, is_text

_ARROW_ARRAYS = (pa.Array, pa.ChunkedArray)
_CELL_TYPES = (str, numbers.Number, np.bool_, datetime.date, datetime.time)


class Columns:
    """Use `data` from here on: the original may be a stream that has now been consumed."""

    def __init__(self, data: Any, labels: list[Any] | None, values: list[Any]) -> None:
        self.data, self._labels, self._values = data, labels, values
        self.rows, self.is_array = len(values[0]), labels is None
        self._is_arrow = isinstance(values[0], _ARROW_ARRAYS)
        # From the types alone, which is quick.
        self.not_numbers = {
            at
            for at, own in enumerate(values)
            if not (
                is_number(own.type) if self._is_arrow else getattr(own.dtype, "kind", "O") in "biuf"
            )
        }
        self.declared: set[int] = set()  # categories that the container gives as text
        self._mixed: dict[int, pa.ChunkedArray] = {}  # columns of mixed types, made text
        self._converted: dict[int, pa.ChunkedArray | None] = {}

    @classmethod
    def of(cls, data: Any) -> "Columns | None":
        """None for what has no columns of its own, such as a sparse matrix."""
        if isinstance(data, np.ndarray | list | tuple):
            data = as_array(data)
            if data.ndim not in (1, 2) or data.size == 0:
                return None
            return cls(data, None, [data] if data.ndim == 1 else list(data.T))
        frame = as_frame(data)
        if frame is None or not frame.labels:
            return None
        columns = cls(data, list(frame.labels), list(frame.values))
        if not columns._is_arrow:
            return columns
        if not isinstance(data, pa.Table):
            columns.data = pa.table(columns._values, names=columns.names)
        if is_instance(data, "polars", "DataFrame", "LazyFrame", "Series"):
            types = [data.dtype] if hasattr(data, "dtype") else data.collect_schema().dtypes()
            columns.declared = {at for at, own in enumerate(types) if "Categorical" in str(own)}
        return columns

    def __len__(self) -> int:
        return len(self._values)

    @functools.cached_property
    def names(self) -> list[str] | None:
        return None if self._labels is None else list(map(column_name, self._labels))

    def name(self, at: int) -> str:
        return str(at) if self.names is None else self.names[at]

    def has_text(self) -> bool:
        columns = map(self.arrow, self.not_numbers)
        return any(cells is not None and is_text(cells.type) for cells in columns)

    def arrow(self, at: int) -> pa.ChunkedArray | None:
        """None if Arrow cannot hold the column, which is then for the engine to take or refuse."""
        if at not in self._converted:
            self._converted[at] = _to_arrow(values := self._values[at])
            if self._converted[at] is None and (text := _mixed_as_text(values)) is not None:
                self._converted[at] = self._mixed[at] = text
        return self._converted[at]

    def part(self, at: int, rows: slice) -> pa.ChunkedArray | None:
        cells = _to_arrow(values := rows_of(self._values[at], rows))
        return _mixed_as_text(values) if cells is None else cells

    def replaced(self, changes: Mapping[int, pa.ChunkedArray]) -> Any:
        """A frame of the same library or of Arrow, which shares the other columns."""
        changes = {**self._mixed, **changes}
        if self.is_array or self._is_arrow or isinstance(self.data, Frame):
            values = [changes[at] if at in changes else self.arrow(at) for at in range(len(self))]
            if any(each is None for each in values):
                return self.data
            return pa.table(values, names=list(map(self.name, range(len(self)))))
        if not changes:
            return self.data
        if hasattr(self._values[0], "to_arrow"):  # cuDF
            import cudf

            values = [
                cudf.Series(changes[at]) if at in changes else own.reset_index(drop=True)
                for at, own in enumerate(self._values)
            ]
            return cudf.DataFrame(dict(zip(self.names or (), values)))
        import pandas as pd

        arrays = dict(enumerate(self._values))
        arrays |= {at: pd.arrays.ArrowExtensionArray(own) for at, own in changes.items()}
        frame = pd.DataFrame(arrays, copy=False)
        frame.columns = self.names
        return frame


def is_frame_of_numbers(data: Any) -> bool:
    """A quick test for pandas frames. Building `Columns` would slow down scoring one row."""
    columns = getattr(data, "_iter_column_arrays", None)
    return columns is not None and all(own.dtype.kind in "biuf" for own in columns())


def rows_of(values: Any, rows: slice) -> Any:
    return getattr(values, "iloc", values)[rows]


def _to_arrow(values: Any) -> pa.ChunkedArray | None:
    if hasattr(values, "to_arrow"):
        values = values.to_arrow()
    elif isinstance(values, np.ndarray) and values.dtype.kind in "OUT":
        values = (
            values if type(values) is np.ndarray and values.dtype == object else values.tolist()
        )
    elif hasattr(values, "categories") and len(values) < len(values.categories):
        values = values.remove_unused_categories()
    if not isinstance(values, _ARROW_ARRAYS):
        try:
            values = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError, TypeError, ValueError):
            return None
    return pa.chunked_array([values]) if isinstance(values, pa.Array) else values


def _mixed_as_text(values: Any) -> pa.ChunkedArray | None:
    """A spreadsheet's column comes as numbers or dates, with text where a cell was not one."""
    types = set(map(type, values))
    nulls = {own for own in types if own.__name__ in ("NoneType", "NAType", "NaTType")}
    is_mixed = any(issubclass(own, str) for own in types) and not hasattr(values, "categories")
    if not is_mixed or not all(issubclass(own, _CELL_TYPES) for own in types - nulls):
        return None
    texts = [None if type(value) in nulls or value != value else str(value) for value in values]
    return pa.chunked_array([texts], pa.string())
