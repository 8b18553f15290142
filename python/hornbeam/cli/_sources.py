"""Opens a data file of any format."""

import argparse
import functools
import io
import os
import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet

from .._inputs.compression import COMPRESSED_SUFFIXES, open_bytes
from .._inputs.files import FileData, read_libsvm
from .._warnings import warn
from ._cells import CellReader, Kind
from ._delimited import DelimitedText
from ._numbers import decimal_marks_shown, written_numbers
from ._terminal import listing

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
}
_LIBSVM_LINE = re.compile(
    rb"^[ \t]*[-+.\deE:]+[ \t]+(qid|\d+):[-+.\deE]+([ \t#]|\r?$)", re.MULTILINE
)
_SAMPLED_ROWS = 1000


def format_of_name(path: str) -> str | None:
    stem, suffix = os.path.splitext(path.lower())
    return _FORMAT_OF_SUFFIX.get(
        os.path.splitext(stem)[1] if suffix in COMPRESSED_SUFFIXES else suffix
    )


def kind_of(values: pa.ChunkedArray) -> Kind:
    if pa.types.is_string(values.type):
        return "text"
    return (
        "time" if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type) else "number"
    )


def loose(name: str) -> str:
    """What is left of a name or category without its letter case, spacing and Unicode form."""
    return re.sub(r"[\s_]+", " ", unicodedata.normalize("NFKC", name)).strip().casefold()


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Puts the file's name in front of complaints about its content."""
    try:
        yield
    except MemoryError:
        raise
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from None


class TableFile:
    """A file of named columns, which are converted when asked for."""

    def __init__(self, source: DelimitedText | pa.Table, options: argparse.Namespace) -> None:
        self._text = source if isinstance(source, DelimitedText) else None
        self._columns = source.columns
        self._all_names: list[str] = (
            source.names if isinstance(source, DelimitedText) else source.schema.names
        )
        self._options = options
        decimal, trusts_points = self._decimal_mark()
        self._cells = CellReader(
            self.place_of,
            options.missing,
            options.not_missing,
            decimal,
            trusts_points,
            options.date_order,
        )
        self.rows = len(self._columns[0]) if self._columns else 0
        # pandas writes its index under no name, or under one of these.
        self.names = [
            name for name in self._all_names if name and not name.startswith("__index_level_")
        ]

    def warn_of_unnamed_columns(self) -> None:
        for position, name in enumerate(self._all_names):
            if not name and any(self._columns[position].unique().to_pylist()):
                warn(f"column {position + 1} has no name, so it is left out")

    def place_of(self, row: int) -> str:
        return f"line {self._text.line_of(row)}" if self._text else f"row {row + 1}"

    def find(self, wanted: Sequence[str]) -> list[str]:
        """The file's own name for each column: the same, or the same but for case and spacing."""
        exact, taken = set(self.names), set(wanted)
        similar: dict[str, list[str]] = {}
        for name in self.names:
            if name not in taken:
                similar.setdefault(loose(name), []).append(name)
        found = [[name] if name in exact else similar.get(loose(name), []) for name in wanted]
        if absent := [name for name, matches in zip(wanted, found) if len(matches) != 1]:
            raise ValueError(
                f"there is no column {listing(absent)}; the columns are {listing(self.names, 30)}"
            )
        return [matches[0] for matches in found]

    def column(
        self, name: str, kind: Kind | None = None, known: Collection[str] = ()
    ) -> pa.ChunkedArray:
        """The values as `kind`, or as whatever they are. Text comes as Arrow's plain strings."""
        if name not in self._positions:
            raise ValueError(f"more than one column is named '{name}'")
        values = self._converted(name, self._columns[self._positions[name]], kind, known)
        if not self._options.missing:
            return values
        markers = pa.array(self._options.missing)
        if pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
            numbers = values.cast(pa.float64(), safe=False)
            return pc.if_else(pc.is_in(numbers, written_numbers(markers, ".")), None, values)
        return (
            pc.if_else(pc.is_in(values, markers), None, values)
            if kind_of(values) == "text"
            else values
        )

    def _converted(
        self, name: str, values: pa.ChunkedArray, kind: Kind | None, known: Collection[str]
    ) -> pa.ChunkedArray:
        if self._text:
            return self._cells.convert(name, values, kind, known)
        if pa.types.is_dictionary(values.type):
            values = values.cast(values.type.value_type)
        if pa.types.is_nested(values.type):
            raise ValueError(f"column '{name}' holds {values.type}; leave it out with --ignore")
        is_text = any(word in str(values.type) for word in ("string", "binary"))
        if is_text or kind == "text":
            values = _as_strings(name, values)
        if is_text and kind not in (None, "text"):
            return self._cells.convert(name, values, kind)
        return values

    def spellings(self, name: str) -> pa.ChunkedArray | None:
        """The column's cells as they are written, if the file is text."""
        return self._columns[self._positions[name]] if self._text else None

    @functools.cached_property
    def _positions(self) -> dict[str, int]:
        """Of the columns whose names are not repeated."""
        first = {name: position for position, name in reversed(list(enumerate(self._all_names)))}
        last = {name: position for position, name in enumerate(self._all_names)}
        return {name: position for name, position in first.items() if last[name] == position}

    def _decimal_mark(self) -> tuple[str | None, bool]:
        """The mark if the file shows it, and whether 1.234 can be taken for a fraction."""
        if self._options.decimal or self._text is None:
            return self._options.decimal or ".", self._options.decimal != ","
        chunks = [part for cells in self._columns for part in cells[:_SAMPLED_ROWS].chunks]
        marks = decimal_marks_shown(pa.chunked_array(chunks, pa.string()))
        if marks == {"."}:
            return ".", True
        if marks == {","}:
            return None if self._text.separator == "," else ",", False
        # Semicolons separate the cells where commas mark the decimals.
        return None, self._text.separator != ";"


def _as_strings(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(values.type):
        values = pa.chunked_array([pa.array(values.to_numpy(), from_pandas=True)])
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid as error:
        raise ValueError(f"column '{name}' cannot be read as text: {error}") from None


def open_source(
    path: str, options: argparse.Namespace, libsvm_columns: int = -1
) -> TableFile | FileData:
    """A table, or LIBSVM data that is `libsvm_columns` wide if that is given."""
    file_format = options.format or format_of_name(path)
    if os.path.isdir(path) and file_format == "parquet":
        with naming(path):
            return TableFile(pyarrow.parquet.read_table(os.path.abspath(path)), options)
    with open_bytes(path) as stream:
        if file_format == "libsvm":
            return read_libsvm(stream, columns=libsvm_columns)
        content = stream.read()
        if file_format == "parquet" or (file_format is None and content.startswith(b"PAR1")):
            return TableFile(pyarrow.parquet.ParquetFile(pa.BufferReader(content)).read(), options)
        content = _as_utf8(content, options.encoding)
        if file_format is None and _LIBSVM_LINE.search(content, 0, 1 << 16):
            return read_libsvm(io.BytesIO(content), columns=libsvm_columns)
        separator = options.separator or ("\t" if options.format == "tsv" else None)
        return TableFile(DelimitedText(content, separator, not options.no_header), options)


def _as_utf8(content: bytes, encoding: str) -> bytes:
    try:
        return content.decode("utf-8-sig" if encoding == "utf-8" else encoding).encode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise ValueError(
            f"line {line} is not {encoding} text; name the file's encoding with --encoding, or "
            "its format with --format"
        ) from None
