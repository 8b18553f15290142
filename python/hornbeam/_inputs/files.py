"""LIBSVM files, and the `path?format=...` strings that DMatrix takes."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple

import numpy as np

from .._native import Table, parse_libsvm
from .tables import to_table

_BLOCK_BYTES = 1 << 22
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip")
_URI_OPTIONS = {
    "libsvm": ("indexing_mode",),
    "csv": ("label_column", "weight_column", "delimiter"),
}


class FileData(NamedTuple):
    features: Table
    label: np.ndarray | None
    weight: np.ndarray | None
    qid: np.ndarray | None


@contextmanager
def open_bytes(path: str) -> Iterator[IO[bytes]]:
    """A local file's content, decompressed if its name says so. Faults name the file."""
    import gzip
    import lzma
    import zipfile
    import zlib

    import pyarrow as pa

    suffix = os.path.splitext(path)[1].lower()
    codecs = {".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
    with open(path, "rb") as file:
        try:
            stream: Any = file
            if suffix in codecs:
                stream = pa.CompressedInputStream(file, codecs[suffix])
            elif suffix in (".gz", ".xz"):
                stream = (gzip if suffix == ".gz" else lzma).open(file)
            elif suffix == ".zip":
                archive = zipfile.ZipFile(file)
                members = [
                    name
                    for name in archive.namelist()
                    if not name.startswith("__MACOSX/") and not name.endswith("/")
                ]
                if len(members) != 1:
                    raise ValueError(f"the archive holds {len(members)} files, not one")
                stream = archive.open(members[0])
            yield stream
        except (
            ValueError,
            OSError,
            EOFError,
            lzma.LZMAError,
            zipfile.BadZipFile,
            zlib.error,
            pa.ArrowException,
        ) as error:
            if isinstance(error, MemoryError):
                raise
            raise ValueError(f"cannot read {path}: {error}") from None


def read_libsvm(
    path: str, *, missing: float = math.nan, first_index: int = 0, columns: int = -1
) -> FileData:
    """With `columns`, the table has that width and entries beyond it are dropped."""
    with open_bytes(path) as stream:
        blocks = iter(lambda: stream.read(_BLOCK_BYTES), b"")
        return FileData(*parse_libsvm(blocks, missing, first_index, columns))


def load_uri(uri: str | os.PathLike[str], *, missing: float | None = math.nan) -> FileData:
    """Read `path?format=libsvm` or `path?format=csv`, with XGBoost's options for each."""
    uri = os.fspath(uri)
    path, _, query = uri.rpartition("?")
    options = dict(option.partition("=")[::2] for option in query.split("&"))
    file_format = options.pop("format", None)
    if not path or file_format not in _URI_OPTIONS:
        raise ValueError(f"cannot read {uri}: end the name with ?format=libsvm or ?format=csv")
    for name in options:
        if name not in _URI_OPTIONS[file_format]:
            known = ", ".join(_URI_OPTIONS[file_format])
            raise ValueError(f"cannot read {uri}: the option '{name}' is not one of {known}")
    path = os.path.expanduser(path)
    missing = math.nan if missing is None else missing
    if file_format == "csv":
        return _read_bare_csv(path, options, missing)
    mode = _integer_option(options, "indexing_mode", 0)
    return read_libsvm(path, missing=missing, first_index=max(-1, min(mode, 1)))


def _integer_option(options: dict[str, str], name: str, default: int) -> int:
    try:
        return int(options.get(name, default))
    except ValueError:
        raise ValueError(f"{name} must be a whole number, not '{options[name]}'") from None


def _read_bare_csv(path: str, options: dict[str, str], missing: float) -> FileData:
    """Numbers with no header."""
    import pyarrow as pa
    import pyarrow.csv

    with open_bytes(path) as stream:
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
