"""Arrays of one type, on the host or a GPU."""

import math
from typing import Any

import numpy as np

from .._native import BorrowedArray
from .libraries import is_instance

Array = np.ndarray | BorrowedArray

_READABLE_TYPES = frozenset(np.dtype(letter) for letter in "fdbBhHiIlLqQ?")
_TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


def is_readable(array: np.ndarray) -> bool:
    """Whether the engine can view the array as it is."""
    return array.dtype in _READABLE_TYPES and array.flags.aligned


def readable(array: np.ndarray) -> np.ndarray:
    """An array of numbers or times as one that the engine can view, copied only if it must be."""
    if is_instance(array, "numpy.ma", "MaskedArray"):
        values = readable(np.ma.getdata(array))
        return np.where(np.ma.getmask(array), np.nan, values) if np.ma.is_masked(array) else values
    if is_readable(array):
        return array
    if array.dtype.kind in "mM":
        return _host_seconds(array)
    if array.dtype.kind == "c":
        raise ValueError("Complex data not supported")
    native = array.dtype.newbyteorder("=")
    if native in _READABLE_TYPES:
        return array.astype(native)
    # Half and extended precision, and the small floats that other libraries add to NumPy.
    if array.dtype.kind == "f" or np.can_cast(array.dtype, np.float32):
        return array.astype(np.float32 if array.itemsize < 4 else np.float64)
    raise ValueError(f"values of type {array.dtype} are not supported")


def seconds(ticks: Any, unit: str) -> Any:
    """Integer ticks as float64 seconds. One instant gives one number, whatever its unit."""
    per_second = _TICKS_PER_SECOND[unit]
    return ticks // per_second + ticks % per_second / per_second


def _host_seconds(times: np.ndarray) -> np.ndarray:
    unit = np.datetime_data(times.dtype)[0]
    if unit not in _TICKS_PER_SECOND:
        unit = "ns" if unit in ("ps", "fs", "as") else "s"
    ticks = times.astype(f"{times.dtype.kind}8[{unit}]", copy=False).view(np.int64)
    return np.where(np.isnat(times), np.nan, seconds(ticks, unit))


def as_array(data: Any) -> Array:
    """Any array-like object as a NumPy array of any type, or as a view of GPU memory."""
    if isinstance(data, np.ndarray):
        return data if is_instance(data, "numpy.ma", "MaskedArray") else np.asarray(data)
    if isinstance(data, list | tuple):
        return _from_sequence(data)
    if is_instance(data, "torch", "Tensor"):
        data = data.detach()
        if data.is_floating_point() and data.element_size() < 4:
            data = data.float()
    if _is_on_gpu(data):
        return _from_gpu(data)
    if hasattr(data, "__array__") or hasattr(data, "__array_interface__"):
        return np.asarray(data)
    if hasattr(data, "__dlpack__") or type(data).__name__ == "PyCapsule":
        return _from_dlpack(data)
    if hasattr(data, "__len__") and not isinstance(data, str | bytes | dict | set):
        return _from_sequence(data)
    raise TypeError(f"Not supported type for data: {type(data)}")


def _from_dlpack(data: Any) -> BorrowedArray:
    # Exported here, so that the producer's own error reaches the caller if it refuses.
    return BorrowedArray.from_dlpack(_capsule_of(data) if hasattr(data, "__dlpack__") else data)


def _capsule_of(data: Any) -> Any:
    try:
        return data.__dlpack__(max_version=(1, 0))
    except TypeError:  # a producer from before DLPack had versions
        return data.__dlpack__()


def _from_sequence(rows: Any) -> np.ndarray:
    array = np.asarray(rows)
    # NumPy would turn the numbers that stand beside text into text.
    return np.asarray(rows, dtype=object) if array.dtype.kind in "SU" else array


def _is_on_gpu(data: Any) -> bool:
    if hasattr(data, "__dlpack_device__"):
        return data.__dlpack_device__()[0] in (2, 13)  # DLPack's CUDA and managed CUDA memory
    return hasattr(data, "__cuda_array_interface__")


def _from_gpu(data: Any) -> BorrowedArray:
    if "float16" in str(getattr(data, "dtype", "")) and hasattr(data, "astype"):
        data = data.astype("float32")
    if not hasattr(data, "__cuda_array_interface__"):
        return _from_dlpack(data)
    values, validity = cuda_views(data)
    if validity is not None:
        raise ValueError("a GPU array with a mask is not supported; put NaN in the masked cells")
    return values


def cuda_views(data: Any) -> tuple[BorrowedArray, BorrowedArray | None]:
    """The values behind `__cuda_array_interface__`, and their validity bitmap if they have one."""
    interface = data.__cuda_array_interface__
    dtype = np.dtype(interface["typestr"])
    if not dtype.isnative:
        raise ValueError("a GPU array must be in native byte order")
    shape = interface["shape"]
    strides = interface.get("strides") or [
        dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))
    ]
    owner = (data, interface)
    values = BorrowedArray.from_cuda(
        interface["data"][0] or 0, dtype.kind, dtype.itemsize, shape, strides, owner
    )
    if interface.get("mask") is None:
        return values, None
    mask = interface["mask"].__cuda_array_interface__
    # cuDF describes its bitmap as bits or as bytes, depending on the release.
    if mask["typestr"][1:] not in ("t1", "u1", "i1"):
        raise ValueError("the mask of a GPU array must be a bitmap")
    bitmap_shape = [(shape[0] + 7) // 8]
    return values, BorrowedArray.from_cuda(mask["data"][0] or 0, "u", 1, bitmap_shape, [1], owner)
