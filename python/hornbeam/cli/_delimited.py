"""Splits delimited text into named columns of text cells."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._warnings import warn

_SEPARATORS = "\t;,|"  # in order of preference, when two fit equally well
_SAMPLED_RECORDS = 200
_LONGEST_RECORD = 1 << 24
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass
class _Record:
    line: int  # where it starts, counting from 1
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def _records(content: bytes, separator: str, strict: bool = False) -> Iterator[_Record]:
    """The slow way through a file, which knows line numbers. Empty lines are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_RECORD))
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, strict=strict)
    line = 1
    try:
        for cells in reader:
            if cells:
                yield _Record(line, reader.line_num, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f"line {line} has a misplaced quote or an overlong cell ({error})"
        ) from None


def _sample(content: bytes, separator: str) -> list[_Record]:
    filled = (record for record in _records(content, separator) if record.filled)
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


class DelimitedText:
    """The cells of UTF-8 text, trimmed, without its titles, empty rows and repeated headers."""

    def __init__(self, content: bytes, separator: str | None, has_header: bool) -> None:
        self._content = content
        declared = re.match(rb'"?sep=([ -~\t])"?[\r\n]', content)  # a spreadsheet's first line
        self.separator = separator or (
            declared[1].decode() if declared else _find_separator(content)
        )
        sample = _sample(content, self.separator)[1 if declared else 0 :]
        if not sample:
            raise ValueError("it is empty")
        width = _usual_width(sample)[1]
        position = _find_header(sample, width) if has_header else 0
        header = sample[position]
        if has_header and _looks_like_data(header.cells):
            warn(f"line {header.line} holds only numbers, so it is read as data, not as a header")
            has_header = False
        elif position > 0:
            warn(f"the header is taken to be line {header.line}; the lines above it are skipped")
        names = [cell.strip() for cell in header.cells]
        if not has_header:
            names = [str(column) for column in range(len(names))]
        self._first_line = header.last_line + 1 if has_header else header.line
        self._header = names if has_header else None
        self.names = self._fit_names(names, sample[position + 1 :])
        self._kept: np.ndarray | None = None
        self.columns = self._drop_empty_rows(self._read_cells())

    def _fit_names(self, names: list[str], rows: list[_Record]) -> list[str]:
        """Allows for a separator at the end of the header alone, or of the rows alone."""
        width = _usual_width(rows)[1]
        if width < len(names):
            return names if any(names[width:]) else names[:width]
        if any(cell.strip() for row in rows for cell in row.cells[len(names) :]):
            return names
        return names + [""] * (width - len(names))

    def _read_cells(self) -> list[pa.ChunkedArray]:
        line_ends = re.finditer(rb"\r\n|\r|\n|\Z", self._content)
        skipped = list(itertools.islice(line_ends, self._first_line - 1))
        body = pa.py_buffer(self._content).slice(skipped[-1].end() if skipped else 0)
        positions = [str(position) for position in range(len(self.names))]
        if body.size == 0:
            return [pa.chunked_array([], pa.string()) for _ in positions]
        filler = self.separator + ' \t"'
        try:
            table = pyarrow.csv.read_csv(
                body,
                pyarrow.csv.ReadOptions(column_names=positions, block_size=_LONGEST_RECORD),
                pyarrow.csv.ParseOptions(
                    delimiter=self.separator,
                    newlines_in_values=True,
                    invalid_row_handler=lambda row: "error" if row.text.strip(filler) else "skip",
                ),
                pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(positions, pa.string())),
            )
        except pa.ArrowInvalid:
            self._check_records(strict=False)
            raise
        # A quote that is never closed swallows the rows after it.
        if b'"' in self._content and any(
            pc.any(pc.match_substring(column, "\n")).as_py() for column in table.columns
        ):
            self._check_records(strict=True)
        return [pc.utf8_trim_whitespace(column) for column in table.columns]

    def _body(self, strict: bool = False) -> Iterator[_Record]:
        records = _records(self._content, self.separator, strict)
        return (record for record in records if record.line >= self._first_line)

    def _check_records(self, strict: bool) -> None:
        for record in self._body(strict):
            if record.filled and len(record.cells) != len(self.names):
                hint = "; check its quotes" if record.last_line > record.line else ""
                raise ValueError(
                    f"line {record.line} has {len(record.cells)} cells where {len(self.names)} "
                    f"are expected, with '{self.separator}' as the separator{hint}"
                )

    def _drop_empty_rows(self, columns: list[pa.ChunkedArray]) -> list[pa.ChunkedArray]:
        if len(columns) == 1:
            return columns
        empty = _rows_equal_to(columns, [""] * len(columns))
        headers = _rows_equal_to(columns, self._header) if self._header else empty[:0]
        if len(empty) > 0:
            warn(f"rows in which every cell is empty are skipped ({len(empty)} of them)")
        if len(empty) + len(headers) == 0:
            return columns
        self._kept = np.setdiff1d(np.arange(len(columns[0])), np.concatenate([empty, headers]))
        return [column.take(self._kept) for column in columns]

    def line_of(self, row: int) -> int:
        parsed = (record for record in self._body() if len(record.cells) == len(self.names))
        position = row if self._kept is None else int(self._kept[row])
        return next(itertools.islice(parsed, position, None)).line


def _rows_equal_to(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    rows = np.flatnonzero(pc.equal(columns[0], cells[0]).to_numpy())
    for column, cell in zip(columns[1:], cells[1:]):
        if len(rows) > 0:
            rows = rows[pc.equal(column.take(rows), cell).to_numpy()]
    return rows
