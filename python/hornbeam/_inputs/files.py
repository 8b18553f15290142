"""LIBSVM files, and the `path?format=...` strings that DMatrix takes."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, takewhile
from typing import IO, NamedTuple

import numpy as np

from .._base.files import path_to_read
from .._base.urls import Url, located
from .._native import Table, parse_libsvm
from .compression import decompressing
from .tables import to_table

_BLOCK_BYTES = 1 << 22
_URI_OPTIONS = {
    "libsvm": ("indexing_mode",),
    "csv": ("label_column", "weight_column", "delimiter"),
}


class FileData(NamedTuple):
    features: Table
    label: np.ndarray | None
    weight: np.ndarray | None
    qid: np.ndarray | None


def read_libsvm(
    stream: IO[bytes], *, missing: float = math.nan, first_index: int = 0, columns: int = -1
) -> FileData:
    """With `columns`, the table has that width and entries beyond it are dropped."""
    blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
    return FileData(*parse_libsvm(blocks, missing, first_index, columns))


def load_uri(uri: str | os.PathLike[str], *, missing: float | None = math.nan) -> FileData:
    """Read `path?format=libsvm` or `path?format=csv`, with XGBoost's options for each."""
    shown = located(uri)
    path, _, query = os.fspath(uri).rpartition("?")
    given = query.split("&")
    if isinstance(shown, Url):  # what comes before the format is the server's
        ours = tuple(f"{name}=" for name in ("format", *chain(*_URI_OPTIONS.values())))
        own = list(takewhile(lambda option: not option.startswith(ours), given))
        path, given = f"{path}?{'&'.join(own)}" if own else path, given[len(own) :]
    options = dict(option.partition("=")[::2] for option in given)
    file_format = options.pop("format", None)
    if not path or file_format not in _URI_OPTIONS:
        raise ValueError(
            f"cannot read {shown}: there is no file from save_binary with that name. For a text "
            "file, end the name with ?format=libsvm or ?format=csv. ExtMemQuantileDMatrix reads "
            "Parquet"
        )
    for name in options:
        if name not in _URI_OPTIONS[file_format]:
            known = ", ".join(_URI_OPTIONS[file_format])
            what = "an option after format=" if isinstance(shown, Url) else f"the option '{name}'"
            raise ValueError(f"cannot read {shown}: {what} is not one of {known}")
    path = located(path)
    missing = math.nan if missing is None else missing
    if file_format == "csv":
        return _read_bare_csv(path, options, missing)
    mode = _integer_option(options, "indexing_mode", 0)
    with _opened(path) as stream:
        return read_libsvm(stream, missing=missing, first_index=max(-1, min(mode, 1)))


@contextmanager
def _opened(path: str) -> Iterator[IO[bytes]]:
    with path_to_read(path) as local, open(local, "rb") as file, decompressing(file, path) as data:
        yield data


def _integer_option(options: dict[str, str], name: str, default: int) -> int:
    try:
        return int(options.get(name, default))
    except ValueError:
        raise ValueError(f"{name} must be a whole number, not '{options[name]}'") from None


def _read_bare_csv(path: str, options: dict[str, str], missing: float) -> FileData:
    """Numbers with no header."""
    import pyarrow as pa
    import pyarrow.csv

    with _opened(path) as stream:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(stream.read()),
            pyarrow.csv.ReadOptions(autogenerate_column_names=True, block_size=16 * _BLOCK_BYTES),
            pyarrow.csv.ParseOptions(delimiter=options.get("delimiter", ",")),
        )
        for position, kind in enumerate(table.schema.types):
            if not (pa.types.is_integer(kind) or kind in (pa.float64(), pa.null())):
                raise ValueError(
                    f"column {position} holds text, but format=csv takes only numbers and no header"
                )
    fields: dict[str, np.ndarray] = {}
    features = table
    for option in ("label_column", "weight_column"):
        position = _integer_option(options, option, -1)
        if position >= table.num_columns:
            raise ValueError(f"{option} is {position}, but {path} has {table.num_columns} columns")
        if position >= 0:
            fields[option] = table[position].cast(pa.float64(), safe=False).to_numpy()
            features = features.select([n for n in features.column_names if n != f"f{position}"])
    unnamed = to_table(features, missing=missing, check_precision=False).described([], [])
    return FileData(unnamed, fields.get("label_column"), fields.get("weight_column"), None)
