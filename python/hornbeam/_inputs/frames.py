"""Data frames and series, split into named columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._native import Column
from .columns import arrow_column, cudf_column, numpy_column, pandas_column
from .libraries import is_instance


@dataclass(frozen=True)
class Frame:
    rows: int
    labels: Sequence[Any] | None  # None for an array, whose columns have no names
    values: Iterable[Any]
    convert: Callable[[str, Any], Column]

    def names(self) -> list[str]:
        return [column_name(label) for label in self.labels or ()]

    def columns(self) -> list[Column]:
        """Raises a ValueError naming the first column that cannot be read."""
        columns = []
        for position, values in enumerate(self.values):
            name = str(position) if self.labels is None else column_name(self.labels[position])
            try:
                columns.append(self.convert(name, values))
            except (ValueError, NotImplementedError) as error:
                raise ValueError(f"cannot read column '{name}': {error}") from None
            except TypeError as error:
                # scikit-learn expects a TypeError from an array that holds arbitrary objects.
                kind = TypeError if self.labels is None else ValueError
                raise kind(f"cannot read column '{name}': {error}") from None
        return columns


def column_name(label: Any) -> str:
    return " ".join(map(str, label)) if isinstance(label, tuple) else str(label)


def check_distinct(names: Sequence[str]) -> None:
    if len(set(names)) < len(names):
        repeated = next(name for name, count in Counter(names).items() if count > 1)
        raise ValueError(f"column names must be unique, but '{repeated}' is a duplicate")


def array_frame(array: np.ndarray) -> Frame:
    """An array of objects or text, whose columns may be of different kinds."""
    return Frame(len(array), None, [array] if array.ndim == 1 else array.T, numpy_column)


def as_frame(data: Any) -> Frame | None:
    """None if `data` is neither a frame nor a series."""
    if isinstance(data, Frame):
        return data
    data = getattr(data, "_fsproxy_fast", data)  # cudf.pandas wraps a cuDF object
    for library, convert in (("pandas", pandas_column), ("cudf", cudf_column)):
        if is_instance(data, library, "DataFrame"):
            return Frame(len(data), list(data.columns), _columns_of(data), convert)
        if is_instance(data, library, "Series"):
            return Frame(len(data), [0 if data.name is None else data.name], [data], convert)
    if is_instance(data, "pandas", "Index") or is_instance(
        data, "pandas.api.extensions", "ExtensionArray"
    ):
        import pandas as pd

        return as_frame(pd.Series(data))
    if is_instance(data, "pyarrow", "Table", "RecordBatch"):
        return Frame(data.num_rows, data.schema.names, data.columns, arrow_column)
    if is_instance(data, "pyarrow", "Array", "ChunkedArray"):
        return Frame(len(data), [0], [data], arrow_column)
    if type(data).__module__.partition(".")[0] in ("polars", "modin", "narwhals"):
        return as_frame(_narwhals_to_arrow(data))
    if hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        return as_frame(pa.table(data))
    return None


def _columns_of(frame: Any) -> Iterable[Any]:
    # Making each column a series is most of the cost of scoring a few rows. pandas' way around that
    # is private, and cuDF lacks it.
    if hasattr(type(frame), "_iter_column_arrays"):
        return frame._iter_column_arrays()
    return (series for _, series in frame.items())


def _narwhals_to_arrow(data: Any) -> Any:
    import narwhals as nw

    frame = nw.from_native(data, allow_series=True)
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not frame.implementation.is_polars():
        return frame.to_pandas() if frame.implementation.is_modin() else frame.to_native()
    # The codes of a polars Categorical depend on what else the process has seen, so it is read as
    # text. Arrow has no 128-bit integers.
    casts = {nw.Categorical: nw.String, nw.Int128: nw.Float64, nw.UInt128: nw.Float64}
    for name, dtype in frame.schema.items():
        if dtype == nw.Object:
            raise ValueError(f"cannot read column '{name}': it holds Python objects")
        if type(dtype) in casts:
            frame = frame.with_columns(frame.get_column(name).cast(casts[type(dtype)]))
    return frame.to_arrow()
