"""The limits of a matrix that may be larger than memory, and the place of its cache."""

import os
import tempfile
from typing import Any, TypeAlias

from .. import _native
from .._base import remote
from .._base.sizes import parse_size
from .._base.urls import Url, local_path, located

Path: TypeAlias = str | os.PathLike[str]
Size: TypeAlias = str | int

_SNIFFED_BYTES = 4096


def cache_directory(cache_dir: Path | None, data: Any, inherited: str | None) -> str:
    prefix = getattr(data, "cache_prefix", None)
    if cache_dir is None and prefix:
        prefix = local_path(prefix, "cache_prefix")
        cache_dir = prefix if os.path.isdir(prefix) else os.path.dirname(prefix)
    if cache_dir is None:
        return inherited or tempfile.gettempdir()
    return os.path.abspath(local_path(cache_dir, "cache_dir"))


def memory_limits(
    memory_limit: Size | None, device_memory_limit: Size | None, directory: str, data: Any
) -> _native.MemoryLimits:
    """An iterator may say in `_reserved_bytes` how much of the limit its own reading takes."""
    host = None if memory_limit is None else parse_size(memory_limit)
    device = None
    if device_memory_limit is not None:
        device = parse_size(device_memory_limit, "device_memory_limit")
    return _native.MemoryLimits(host, device, getattr(data, "_reserved_bytes", 0), directory)


def saved_matrix(data: Any) -> str | None:
    """The file's name, if `data` names one that `save_binary` wrote."""
    if not isinstance(data, str | os.PathLike):
        return None
    path = located(data)
    if not isinstance(path, Url):
        return path if _native.is_matrix_file(path) else None
    if "?format=" in f"?{path.query}".replace("&", "?") or remote.kind_of(path) != "file":
        return None
    with tempfile.TemporaryDirectory() as folder:
        with open(start := os.path.join(folder, "start"), "wb") as file:
            file.write(remote.first_bytes(path, _SNIFFED_BYTES))
        return path if _native.is_matrix_file(start) else None
