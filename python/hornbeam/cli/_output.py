"""Writes results, whole or not at all."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from .._base.files import replacing
from .._inputs.compression import compressing
from .._io.files import format_of_name
from .._native import XGBoostError

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+|%)?")


def check_destinations(paths: Iterable[str | None], inputs: Sequence[str]) -> None:
    """Finds out before the work, rather than after it, that a result cannot be saved."""
    taken: set[str] = set()
    for path in (path for path in paths if path is not None):
        _check_destination(path, inputs)
        if os.path.realpath(path) in taken:
            raise ValueError(f"cannot write {path}: it is named for two results")
        taken.add(os.path.realpath(path))


def _check_destination(path: str, inputs: Iterable[str]) -> None:
    if os.path.isdir(path):
        raise ValueError(f"cannot write {path}: it is a folder")
    if path == "-" or _is_device(path):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
    if os.path.exists(path) and not os.access(path, os.W_OK):
        raise ValueError(f"cannot write {path}: it is read-only")
    for other in inputs:
        if os.path.exists(path) and os.path.exists(other) and os.path.samefile(path, other):
            raise ValueError(f"cannot write {path}: it is also an input")


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def write_tables(empty: pa.Table, tables: Iterable[pa.Table], path: str) -> None:
    """`empty` has the tables' columns. Class labels come first, and share one dictionary."""
    file_format = format_of_name(path)
    with opened(path) as output:
        if file_format == "parquet":
            with pyarrow.parquet.ParquetWriter(output, _spelt(empty).schema) as writer:
                for table in tables:
                    writer.write_table(_spelt(table))
        else:
            _write_delimited(empty, tables, output, "\t" if file_format == "tsv" else ",")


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
        if error.filename is not None or isinstance(error, XGBoostError | BrokenPipeError):
            raise
        raise ValueError(f"cannot write {path}: {error.strerror or error}") from None


def _classes_of(table: pa.Table) -> pa.Array | None:
    first = table.column(0)
    return first.chunk(0).dictionary if pa.types.is_dictionary(first.type) else None


def _spelt(table: pa.Table, spellings: pa.Array | None = None) -> pa.Table:
    """With each class as its label, or as its entry in `spellings`."""
    if (classes := _classes_of(table)) is None:
        return table
    labels = (classes if spellings is None else spellings).take(table.column(0).chunk(0).indices)
    return table.set_column(0, table.column_names[0], labels)


def _write_delimited(
    empty: pa.Table, tables: Iterable[pa.Table], output: IO[bytes], separator: str
) -> None:
    classes = _classes_of(empty)
    texts = (
        [] if classes is None else [_escape_formula(str(label)) for label in classes.to_pylist()]
    )
    # Spreadsheets split cells at semicolons in some countries, so those are quoted too.
    needs_quotes = any(map(re.compile(r'[",;\t\r\n]').search, empty.column_names + texts))

    header = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=separator, quoting=quoting, lineterminator="\n").writerow(
        empty.column_names
    )
    output.write(header.getvalue().encode())
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    for table in tables:
        pyarrow.csv.write_csv(_spelt(table, pa.array(texts, pa.string())), output, options)


def _escape_formula(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show a formula as text, rather than run it."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
