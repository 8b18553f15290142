"""Writes predictions, whole or not at all."""

import csv
import io
import os
import re
import sys
from collections.abc import Iterable
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from .._files import write_atomically
from .._inputs.compression import compress
from ._sources import format_of_name

_FORMULA = re.compile(r"\s*[-+=@]|[\t\r]")
_HARMLESS = re.compile(r"[-+]+|[-+](\d[\d.,]*|[.,]\d+)([eE][-+]?\d+|%)?")


def check_destination(path: str, inputs: Iterable[str | None]) -> None:
    """Finds out before the work, rather than after it, that the result cannot be saved."""
    if os.path.isdir(path):
        raise ValueError(f"cannot write {path}: it is a folder")
    if path == "-" or _is_device(path):
        return
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.isdir(folder):
        raise ValueError(f"cannot write {path}: its folder does not exist")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"cannot write {path}: its folder is read-only")
    for other in inputs:
        if (
            other
            and os.path.exists(path)
            and os.path.exists(other)
            and os.path.samefile(path, other)
        ):
            raise ValueError(f"cannot write {path}: it is also an input")


def _is_device(path: str) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


def write_table(table: pa.Table, path: str) -> None:
    content = io.BytesIO()
    file_format = format_of_name(path)
    if file_format == "parquet":
        pyarrow.parquet.write_table(table, content)
    else:
        _write_delimited(table, content, "\t" if file_format == "tsv" else ",")
    if path == "-":
        sys.stdout.buffer.write(content.getvalue())
        sys.stdout.buffer.flush()
    elif _is_device(path):
        with open(path, "wb") as device:
            device.write(content.getvalue())
    else:
        try:
            write_atomically(os.path.realpath(path), compress(content.getvalue(), path))
        except OSError as error:
            raise ValueError(f"cannot write {path}: {error.strerror}") from None


def _write_delimited(table: pa.Table, content: io.BytesIO, separator: str) -> None:
    # Spreadsheets split cells at semicolons in some countries, so those are quoted too.
    special = re.compile(r'[",;\t\r\n]')
    needs_quotes = any(map(special.search, table.column_names))
    labels = table.column(0)
    if labels.type != pa.float32():
        distinct = pc.unique(labels)
        texts = [_defused(str(label)) for label in distinct.to_pylist()]
        needs_quotes = needs_quotes or any(map(special.search, texts))
        labels = pa.array(texts, pa.string()).take(pc.index_in(labels, distinct))
        table = table.set_column(0, table.column_names[0], labels)

    header = io.StringIO()
    quoting: Any = csv.QUOTE_ALL if needs_quotes else csv.QUOTE_MINIMAL
    csv.writer(header, delimiter=separator, quoting=quoting, lineterminator="\n").writerow(
        table.column_names
    )
    content.write(header.getvalue().encode())
    options = pyarrow.csv.WriteOptions(
        include_header=False,
        delimiter=separator,
        quoting_style="needed" if needs_quotes else "none",
    )
    pyarrow.csv.write_csv(table, content, options)


def _defused(text: str) -> str:
    """A leading apostrophe makes a spreadsheet show a formula as text, rather than run it."""
    return "'" + text if _FORMULA.match(text) and not _HARMLESS.fullmatch(text) else text
