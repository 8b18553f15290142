"""Splits delimited text into named columns of text cells."""

import csv
import functools
import io
import itertools
import re
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._warnings import warn
from .blocks import Block
from .options import BATCH_BYTES, ReadingOptions, batch_scale
from .sources import Source, Text, after_last_line, count_lines, naming

_SEPARATORS = "\t;,|"  # in order of preference, when two fit equally well
_SAMPLED_RECORDS = 200
_SAMPLED_BYTES = 1 << 18
_FEWEST_SAMPLED_LINES = 8
_LONGEST_RECORD = 1 << 24
_BAD_RECORD = "a misplaced quote or an overlong cell"
_MAY_PAD = b' \t\v\f\x1c\x1d\x1e\x1f"'  # ASCII's spaces, and the quote that can hold a line end
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class _Record:
    line: int  # where it starts, counting from 1
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def _records(text: Text, separator: str, strict: bool = False) -> Iterator[_Record]:
    """The slow way through a file, which knows line numbers. Empty lines are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
    lines = io.TextIOWrapper(io.BytesIO(text.content), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, strict=strict)
    line = text.first_line
    try:
        for cells in reader:
            if cells:
                yield _Record(line, text.first_line + reader.line_num - 1, cells)
            line = text.first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line} has {_BAD_RECORD} ({error})") from None


def _sample(content: bytes, separator: str) -> list[_Record]:
    filled = (record for record in _records(Text(content, 1), separator) if record.filled)
    return list(itertools.islice(filled, _SAMPLED_RECORDS))


def _usual_width(sample: list[_Record]) -> tuple[int, int]:
    """The commonest number of cells above one, after how many records have it."""
    widths = Counter(len(record.cells) for record in sample if len(record.cells) > 1)
    return max(((count, width) for width, count in widths.items()), default=(0, 1))


def _find_separator(content: bytes) -> str:
    def fit(separator: str) -> tuple[int, int]:
        try:
            sample = _sample(content, separator)
        except ValueError:
            return 0, 1
        count, width = _usual_width(sample)
        widths = [len(record.cells) for record in sample]
        titles = widths.index(width) if count else 0
        # A separator that splits only the odd line is just a character in that line's text.
        if 2 * count <= len(widths) - titles or (titles > 0 and count == 1):
            return 0, 1
        # Text that is split in the wrong places keeps its quotes.
        stray_quotes = sum(any(cell.count('"') % 2 for cell in row.cells) for row in sample)
        return 2 * count - stray_quotes, width

    fits = {separator: fit(separator) for separator in _SEPARATORS}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][0] > 0 else ","


def _find_header(sample: list[_Record], width: int) -> int:
    """The position of the first record that is not a title, a note or a comment."""
    for position, (record, following) in enumerate(zip(sample, sample[1:] + sample[-1:])):
        is_whole = len(record.cells) == width
        if record.cells[0].startswith("#") and not is_whole:
            continue
        # A spreadsheet pads a title with empty cells, whereas a header leaves few columns unnamed.
        names_most = record.filled > 1 and 2 * record.filled > width
        has_unnamed_index = is_whole and width == 2 and not record.cells[0].strip()
        as_full_as_next = is_whole and record.filled >= max(2, following.filled)
        if width == 1 or names_most or has_unnamed_index or as_full_as_next:
            return position
    return 0


def _looks_like_data(cells: list[str]) -> bool:
    filled = [cell.strip() for cell in cells if cell.strip()]
    counts_up = filled == [str(position) for position in range(len(filled))]
    return not (counts_up and len(filled) > 1) and all(map(_NUMBER.fullmatch, filled))


def _first_lines(source: Source) -> bytes:
    """Enough to tell the layout from, and the same whatever the memory limit."""

    def cut(text: Text) -> int:
        if len(text.content) > _LONGEST_RECORD:
            return after_last_line(text.content) or len(text.content)
        has_enough = count_lines(text.content.lstrip()) >= _FEWEST_SAMPLED_LINES
        return after_last_line(text.content) if has_enough else 0

    return next(source.texts(_SAMPLED_BYTES, cut), Text(b"", 1)).content


def _record_pattern(separator: str) -> re.Pattern[bytes]:
    """Matches a record, or what there is of it. Only a quote that starts a cell is special."""
    plain = r'[^"\r\n]*'
    quoted = rf'"(?<![^{re.escape(separator)}\r\n]")[^"]*(?:""[^"]*)*"?'
    return re.compile(rf'(?!\Z){plain}(?:(?:{quoted}|"){plain})*(?:\r\n?|\n)?'.encode())


class DelimitedFile:
    """A file's cells, trimmed, without its titles, empty rows and repeated headers."""

    def __init__(self, source: Source, options: ReadingOptions) -> None:
        self.path = source.path
        self._source = source
        self._options = options
        self._is_checked = False  # by a whole pass
        content = _first_lines(source)
        with naming(self.path):
            self._names = self._read_layout(content)
        self.schema = pa.schema([(name, pa.string()) for name in self._names])

    def _read_layout(self, content: bytes) -> list[str]:
        declared = re.match(rb'"?sep=([ -~\t])"?[\r\n]', content)  # a spreadsheet's first line
        given = self._options.separator or ("\t" if self._options.format == "tsv" else None)
        self.separator = given or (declared[1].decode() if declared else _find_separator(content))
        sample = _sample(content, self.separator)[1 if declared else 0 :]
        if not sample:
            raise ValueError("it is empty")
        has_header = self._options.has_header
        position = _find_header(sample, _usual_width(sample)[1]) if has_header else 0
        header = sample[position]
        if has_header and _looks_like_data(header.cells):
            self._warn(f"line {header.line} holds only numbers, so it is data, not a header")
            has_header = False
        elif position > 0:
            self._warn(f"the header is taken to be line {header.line}; those above it are skipped")
        names = [cell.strip() for cell in header.cells]
        if not has_header:
            names = [str(column) for column in range(len(names))]
        self._first_line = header.last_line + 1 if has_header else header.line
        self._header = names if has_header else None
        return _fit_names(names, sample[position + 1 :])

    def _warn(self, message: str) -> None:
        warn(f"{self.path}: {message}")

    def reading_bytes(self) -> int:
        return BATCH_BYTES * batch_scale(len(self._names))

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        empty_rows = 0
        for text in self._body():
            with naming(self.path):
                columns = self._split(text)
            if not text.content.isascii() or any(byte in text.content for byte in _MAY_PAD):
                columns = [pc.utf8_trim_whitespace(column) for column in columns]
            empty, headers = self._rows_to_skip(columns)
            empty_rows += len(empty)
            kept = np.delete(np.arange(len(columns[0])), np.concatenate([empty, headers]))
            is_whole = len(kept) == len(columns[0])
            columns = [columns[at] if is_whole else columns[at].take(kept) for at in positions]
            if len(kept) > 0:
                yield Block(columns, functools.partial(self._place_of, text, kept))
        if empty_rows > 0 and not self._is_checked:
            self._warn(f"rows in which every cell is empty are skipped ({empty_rows} of them)")
        self._is_checked = True

    def _body(self) -> Iterator[Text]:
        """Whole records, from below the header."""
        record = _record_pattern(self.separator)

        def cut(text: Text) -> int:
            if b'"' in text.content:
                end = deque(record.finditer(text.content), maxlen=1)[0].start()
            else:
                end = after_last_line(text.content)
            if end == 0 and len(text.content) > _LONGEST_RECORD:
                raise ValueError(f"line {text.first_line} has {_BAD_RECORD}")
            return end

        size = self._options.text_block_bytes * batch_scale(len(self._names))
        for content, line in self._source.texts(size, cut):
            if line < self._first_line:
                line_ends = re.finditer(rb"\r\n|\r|\n|\Z", content)
                last = deque(itertools.islice(line_ends, self._first_line - line), maxlen=1)[0]
                content, line = content[last.end() :], self._first_line
            if content:
                yield Text(content, line)

    def _split(self, text: Text) -> list[pa.ChunkedArray]:
        positions = [str(position) for position in range(len(self._names))]
        filler = self.separator + ' \t"'
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(text.content),
                pyarrow.csv.ReadOptions(
                    column_names=positions, block_size=len(text.content) + 1, use_threads=False
                ),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(filler) else "skip",
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=dict.fromkeys(positions, pa.string()), check_utf8=False
                ),
            )
        except pa.ArrowInvalid:
            self._check_records(text, strict=False)
            raise
        # A quote that is never closed swallows the rows after it.
        if not self._is_checked and b'"' in text.content:
            swallows = (pc.any(pc.match_substring(column, "\n")) for column in table.columns)
            if any(found.as_py() for found in swallows):
                self._check_records(text, strict=True)
        return table.columns

    def _check_records(self, text: Text, strict: bool) -> None:
        for record in _records(text, self.separator, strict):
            if record.filled and len(record.cells) != len(self._names):
                hint = "; check its quotes" if record.last_line > record.line else ""
                raise ValueError(
                    f"line {record.line} has {len(record.cells)} cells where {len(self._names)} "
                    f"are expected, with '{self.separator}' as the separator{hint}"
                )

    def _rows_to_skip(self, columns: list[pa.ChunkedArray]) -> tuple[np.ndarray, np.ndarray]:
        """Those that are empty, and those that repeat the header."""
        none = np.zeros(0, dtype=np.intp)
        if len(columns) == 1:
            return none, none
        empty = _rows_equal_to(columns, [""] * len(columns))
        return empty, _rows_equal_to(columns, self._header) if self._header else none

    def _place_of(self, text: Text, kept: np.ndarray, row: int) -> str:
        records = _records(text, self.separator)
        parsed = (record for record in records if len(record.cells) == len(self._names))
        return f"{self.path}: line {next(itertools.islice(parsed, int(kept[row]), None)).line}"


def _fit_names(names: list[str], rows: list[_Record]) -> list[str]:
    """Allows for a separator at the end of the header alone, or of the rows alone."""
    width = _usual_width(rows)[1]
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if any(cell.strip() for row in rows for cell in row.cells[len(names) :]):
        return names
    return names + [""] * (width - len(names))


def _rows_equal_to(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    rows = np.flatnonzero(pc.equal(columns[0], cells[0]).to_numpy())
    for column, cell in zip(columns[1:], cells[1:]):
        if len(rows) > 0:
            rows = rows[pc.equal(column.take(rows), cell).to_numpy()]
    return rows
