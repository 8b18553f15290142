"""One column of a frame, from each library's own representation."""

import numbers
from typing import Any

import numpy as np

from .._native import Column
from .arrays import cuda_views, readable, seconds
from .libraries import is_instance

_FEW_CATEGORIES = 256


def numpy_column(name: str, values: np.ndarray) -> Column:
    if values.dtype.kind in "OSUT":
        return arrow_column(name, _objects_to_arrow(values))
    column = Column.from_array(name, readable(values))
    if values.dtype.kind == "b":
        column.type = "i"
    return column


def _objects_to_arrow(values: np.ndarray) -> Any:
    import pyarrow as pa

    # NumPy's own strings become objects, and so do the masked cells of a masked array: None.
    objects = values if type(values) is np.ndarray and values.dtype == object else values.tolist()
    try:
        return pa.array(objects, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        present = [None if _is_null(value) else value for value in objects]
    # Arrow lacks some of NumPy's units of time, and as plain numbers they would count in those.
    times = np.datetime64 | np.timedelta64
    present = [readable(np.array([v]))[0] if isinstance(v, times) else v for v in present]
    if not any(isinstance(value, str) for value in present):
        return pa.array(np.array(present, dtype=np.float64))
    for row, value in enumerate(present):
        if not isinstance(value, str | None):
            raise ValueError(f"it mixes text with other values, such as {value!r} in row {row}")
    return pa.array(present)


def _is_null(value: Any) -> bool:
    if isinstance(value, float | np.floating):
        return bool(np.isnan(value))
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def _dictionary(values: Any) -> list[str] | np.ndarray:
    """Categories as the engine holds them: integers where they are whole, otherwise text."""
    array = np.asarray(values)
    if array.dtype.kind in "iu":
        return readable(array)
    items = array.tolist()
    if array.dtype.kind in "mM":
        items = readable(array).tolist()
    if items and all(_is_whole(item) for item in items):
        return np.array(items, dtype=np.int64)
    return [str(item) for item in items]


def _is_whole(value: Any) -> bool:
    # A missing cell turns a column of integers into floats, which are still the same categories.
    if isinstance(value, str | bool) or not isinstance(value, numbers.Real):
        return False
    return abs(float(value)) < 2**63 and float(value).is_integer()


def without_unused_categories(values: Any) -> Any:
    """Drops unused categories if a pandas or Arrow column has far more of them than rows."""
    if type(values) is np.ndarray:
        return values
    most = 2 * len(values) + _FEW_CATEGORIES
    if is_instance(values, "pandas", "Series"):
        array = values.array
        return values if (lighter := without_unused_categories(array)) is array else lighter
    if is_instance(values, "pandas", "Categorical"):
        return values.remove_unused_categories() if len(values.categories) > most else values
    if is_instance(values, "pyarrow", "ChunkedArray") and values.num_chunks == 1:
        chunk = values.chunk(0)
        return values if (lighter := without_unused_categories(chunk)) is chunk else lighter
    if is_instance(values, "pyarrow", "DictionaryArray") and len(values.dictionary) > most:
        used = values.indices.dictionary_encode()
        return type(values).from_arrays(used.indices, values.dictionary.take(used.dictionary))
    return values


def arrow_column(name: str, values: Any) -> Column:
    import pyarrow as pa

    if not isinstance(values, pa.ChunkedArray):
        values = pa.chunked_array([values])
    kind, types = values.type, pa.types
    if types.is_dictionary(kind):
        return _arrow_dictionary_column(name, values)
    if types.is_float16(kind) or types.is_temporal(kind):
        if types.is_time(kind):
            ticks = values.cast(f"int{kind.bit_width}").cast(pa.int64())
            values = ticks.cast(pa.duration(kind.unit))
        return numpy_column(name, values.to_numpy())
    if types.is_integer(kind) or types.is_floating(kind) or kind in (pa.bool_(), pa.null()):
        return Column.from_arrow(name, values.__arrow_c_stream__())
    if types.is_decimal(kind):
        # Through text, because the direct cast does not always give the nearest float.
        return arrow_column(name, values.cast(pa.string()).cast(pa.float64()))
    if types.is_run_end_encoded(kind):
        import pyarrow.compute as pc

        return arrow_column(name, pc.run_end_decode(values))
    if isinstance(kind, pa.BaseExtensionType):
        return arrow_column(name, values.cast(kind.storage_type))
    if types.is_nested(kind):
        raise ValueError(f"values of type {kind} are not supported")
    text = values if types.is_string(kind) else values.cast(pa.large_string())
    column = Column.from_arrow(name, text.dictionary_encode().__arrow_c_stream__())
    column.sorts_categories = True
    return column


def _arrow_dictionary_column(name: str, values: Any) -> Column:
    import pyarrow as pa

    kind = values.type.value_type
    if pa.types.is_string_view(kind):
        kind = pa.large_string()
        values = values.cast(pa.dictionary(values.type.index_type, kind))
    is_plain = pa.types.is_integer(kind) or kind in (pa.string(), pa.large_string())
    if is_plain and not any(chunk.dictionary.null_count for chunk in values.chunks):
        return Column.from_arrow(name, values.__arrow_c_stream__())
    if pa.types.is_null(kind):
        return arrow_column(name, pa.nulls(len(values)))
    encoded = values.cast(kind).combine_chunks().dictionary_encode()
    column = Column.from_arrow(name, pa.chunked_array([encoded.indices]).__arrow_c_stream__())
    column.set_categories(_dictionary(encoded.dictionary.to_numpy(zero_copy_only=False)))
    column.sorts_categories = True
    return column


def pandas_column(name: str, values: Any) -> Column:
    """`values` is a series, or the NumPy or extension array within one."""
    import pandas as pd

    dtype = values.dtype
    if isinstance(dtype, np.dtype):
        return numpy_column(name, np.asarray(values))
    if isinstance(values, pd.Series):
        values = values.array
    if isinstance(dtype, pd.CategoricalDtype):
        column = Column.from_array(name, values.codes)
        categories = dtype.categories
        if isinstance(categories.dtype, pd.DatetimeTZDtype):
            categories = categories.tz_convert(None)
        column.set_categories(_dictionary(categories))
        return column
    if isinstance(dtype, pd.DatetimeTZDtype):
        return numpy_column(name, values.tz_convert(None).to_numpy())  # in UTC
    if isinstance(dtype, pd.PeriodDtype):
        return numpy_column(name, values.start_time.to_numpy())
    if isinstance(dtype, pd.SparseDtype) or not hasattr(values, "__arrow_array__"):
        return numpy_column(name, np.asarray(values))
    return arrow_column(name, values.__arrow_array__())


def _cudf_views(series: Any) -> tuple[Any, Any]:
    # A slice's interface gives the first of its own values, but the mask of the whole column.
    has_mask = series.__cuda_array_interface__.get("mask") is not None
    return cuda_views(series.copy(deep=True) if has_mask else series)


def cudf_column(name: str, series: Any) -> Column:
    """Only a column's categories visit the host."""
    dtype_name = str(series.dtype)
    is_text = dtype_name == "object" or dtype_name.startswith(("str", "large_str"))
    if dtype_name == "category" or (is_text and not dtype_name.startswith("struct")):
        coded = series.astype("category").cat if is_text else series.cat
        column = Column.from_array(name, *_cudf_views(coded.codes))
        column.set_categories(_dictionary(coded.categories.to_pandas()))
        column.sorts_categories = is_text
        return column
    if dtype_name.startswith(("datetime64[", "timedelta64[")):
        unit = dtype_name.partition("[")[2].rstrip("]").partition(",")[0]
        series = seconds(series.astype("int64"), unit)
    elif dtype_name.startswith("decimal"):
        series = series.astype("float64")
    if not hasattr(series, "__cuda_array_interface__"):
        raise ValueError(f"values of type {dtype_name} are not supported")
    column = Column.from_array(name, *_cudf_views(series))
    if dtype_name.startswith("bool"):
        column.type = "i"
    return column
