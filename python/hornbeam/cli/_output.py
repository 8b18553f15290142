"""Writes results, whole or not at all."""

import csv
import io
import itertools
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .._base import remote
from .._base.files import replacing
from .._base.urls import Url
from .._inputs.compression import compressing
from .._inputs.text.formats import as_strings, is_number
from .._io.files import files_in, format_of_name, is_folder
from .._native import XGBoostError

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+|%)?")


def check_destinations(paths: Iterable[str | None], inputs: Sequence[str]) -> None:
    """Finds out before the work, rather than after it, that a result cannot be saved."""
    taken: set[str] = set()
    for path in (path for path in paths if path is not None):
        _check_destination(path, inputs)
        place = path if isinstance(path, Url) else os.path.realpath(path)
        if place in taken:
            raise ValueError(f"cannot write {path}: it is named for two results")
        taken.add(place)


def _check_destination(path: str, inputs: Iterable[str]) -> None:
    if path.endswith(("/", os.sep)) or is_folder(path):
        raise ValueError(f"cannot write {path}: it is a folder")
    if isinstance(path, Url):
        return _check_remote_destination(path, inputs)
    if path == "-" or _is_device(path):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ValueError(f"cannot write {path}: it is read-only")
    if os.path.exists(path):
        local = (other for other in inputs if not isinstance(other, Url))
        files = filter(os.path.exists, itertools.chain.from_iterable(map(files_in, local)))
        if any(os.path.samefile(path, file) for file in files):
            raise ValueError(f"cannot write {path}: it is also an input")


def _check_remote_destination(url: Url, inputs: Iterable[str]) -> None:
    for other in inputs:
        name = other.rstrip("/")
        if url == name or (url.startswith(f"{name}/") and url in files_in(other)):
            raise ValueError(f"cannot write {url}: it is also an input")
    with remote.transferring(url, "write"):
        remote.file_system_of(url)
    if url.host and remote.kind_of(url.with_path("")) is None:
        raise ValueError(f"cannot write {url}: there is no bucket '{url.host}'")


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def write_tables(empty: pa.Table, tables: Iterable[pa.Table], path: str, copied: int = 0) -> None:
    """`empty` has the tables' columns. The first `copied` are the user's own, of any type. Class
    labels come next, and share one dictionary."""
    file_format = format_of_name(path)
    with opened(path) as output:
        if file_format == "parquet":
            spelt = (_spelt(table, copied) for table in tables)
            first = next(spelt, _spelt(empty, copied))
            with pyarrow.parquet.ParquetWriter(output, first.schema) as writer:
                for table in itertools.chain([first], spelt):
                    writer.write_table(table.cast(first.schema))
        else:
            _write_delimited(empty, tables, output, "\t" if file_format == "tsv" else ",", copied)


@contextmanager
def opened(path: str) -> Iterator[IO[bytes]]:
    if path == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    try:
        with replacing(path) as file, compressing(file, path) as stream:
            yield stream
    except OSError as error:
        names_its_file = error.filename is not None or str(error).startswith("cannot ")
        if names_its_file or isinstance(error, XGBoostError | BrokenPipeError):
            raise
        raise ValueError(f"cannot write {path}: {error.strerror or error}") from None


def _classes_of(table: pa.Table, at: int) -> pa.Array | None:
    column = table.column(at)
    return column.chunk(0).dictionary if pa.types.is_dictionary(column.type) else None


def _spelt(table: pa.Table, at: int, spellings: pa.Array | None = None) -> pa.Table:
    """With each class in column `at` as its label, or as its entry in `spellings`."""
    if (classes := _classes_of(table, at)) is None:
        return table
    labels = (classes if spellings is None else spellings).take(table.column(at).chunk(0).indices)
    return table.set_column(at, table.column_names[at], labels)


def _as_harmless(name: str, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if is_number(cells.type):
        return cells
    if pa.types.is_nested(cells.type):
        raise ValueError(f"column '{name}' holds {cells.type}, which only Parquet can keep")
    texts = as_strings(name, cells)
    distinct = pc.unique(texts).drop_null()
    escaped = pa.array(list(map(_escape_formula, distinct.to_pylist())), pa.string())
    return pa.chunked_array([escaped]).take(pc.index_in(texts, distinct))


def _write_delimited(
    empty: pa.Table, tables: Iterable[pa.Table], output: IO[bytes], separator: str, copied: int
) -> None:
    classes = _classes_of(empty, copied)
    texts = (
        [] if classes is None else [_escape_formula(str(label)) for label in classes.to_pylist()]
    )
    # Spreadsheets split cells at semicolons in some countries, so those are quoted too.
    needs_quotes = any(map(re.compile(r'[",;\t\r\n]').search, empty.column_names + texts))

    header = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=separator, quoting=quoting, lineterminator="\n").writerow(
        map(_escape_formula, empty.column_names)
    )
    output.write(header.getvalue().encode())
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes or copied else "none",
    )
    for table in tables:
        for at, name in enumerate(table.column_names[:copied]):
            table = table.set_column(at, name, _as_harmless(name, table.column(at)))
        pyarrow.csv.write_csv(_spelt(table, copied, pa.array(texts, pa.string())), output, options)


def _escape_formula(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show a formula as text, rather than run it."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
