"""Splits delimited text into named columns of text cells."""

import functools
import itertools
import re
from collections import deque
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .._base.warnings import warn
from .._inputs.text.spelling import quoted_list
from .._inputs.text.summary_rows import INSPECTED_ROWS, ends_with_sums, total_named
from .blocks import Block
from .layout import BAD_RECORD, LONGEST_RECORD, find_layout, records, unaligned
from .options import BATCH_BYTES, ReadingOptions, batch_scale
from .sources import Source, Text, after_last_line, naming

_MAY_PAD = b' \t\v\f\x1c\x1d\x1e\x1f"'  # ASCII's spaces, and the quote that can hold a line end


def _record_pattern(separator: str) -> re.Pattern[bytes]:
    """Matches a record, or what there is of it. Only a quote that starts a cell is special."""
    plain = r'[^"\r\n]*'
    quoted = rf'"(?<![^{re.escape(separator)}\r\n]")[^"]*(?:""[^"]*)*"?'
    return re.compile(rf'(?!\Z){plain}(?:(?:{quoted}|"){plain})*(?:\r\n?|\n)?'.encode())


class DelimitedFile:
    """A file's cells, trimmed, without its titles, empty rows, repeated headers, units and sums."""

    categorical: Collection[str] = ()

    def __init__(self, source: Source, options: ReadingOptions) -> None:
        self.path = source.path
        self._source = source
        self._options = options
        self._is_checked = False  # whether a whole pass has validated the file
        self._ends_with_sums: bool | None = None  # None until a pass has reached the end
        layout = find_layout(source, options)
        self.separator, self._first_line = layout.separator, layout.first_line
        self._names, self._header = layout.names, layout.header
        self._is_aligned = layout.is_aligned
        self.schema = pa.schema([(name, pa.string()) for name in self._names])

    def _warn(self, message: str) -> None:
        warn(f"{self.path}: {message}")

    def reading_bytes(self) -> int:
        return BATCH_BYTES * batch_scale(len(self._names))

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        def chosen(block: Block) -> Block:
            return Block([block.columns[at] for at in positions], block.place_of)

        last = None
        for block in self._whole_blocks():
            if last is not None:
                yield chosen(last)
            last = block
        if last is None:
            return
        if self._has_sums(last):
            last = Block([cells[:-1] for cells in last.columns], last.place_of)
        if len(last.columns[0]) > 0:
            yield chosen(last)

    def _has_sums(self, last: Block) -> bool:
        def blocks(positions: list[int]) -> Iterator[list[pa.ChunkedArray]]:
            return ([block.columns[at] for at in positions] for block in self._whole_blocks())

        if self._ends_with_sums is None:
            tail = [cells[-INSPECTED_ROWS:] for cells in last.columns]
            self._ends_with_sums = ends_with_sums(tail, blocks, self._options.notation())
            if self._ends_with_sums:
                self._warn("the last row sums the others, so it is skipped")
            elif name := total_named(cells[-1].as_py() for cells in tail):
                self._warn(f"the last row has '{name}' but no sums of the others, so it is data")
        return self._ends_with_sums

    def _whole_blocks(self) -> Iterator[Block]:
        empty_rows = 0
        for text in self._body():
            with naming(self.path):
                columns = self._split(text)
            if not text.content.isascii() or any(byte in text.content for byte in _MAY_PAD):
                columns = [pc.utf8_trim_whitespace(column) for column in columns]
            empty, headers = self._rows_to_skip(columns)
            empty_rows += len(empty)
            kept = np.delete(np.arange(len(columns[0])), np.concatenate([empty, headers]))
            if len(kept) < len(columns[0]):
                columns = [column.take(kept) for column in columns]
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
            if end == 0 and len(text.content) > LONGEST_RECORD:
                raise ValueError(f"line {text.first_line} has {BAD_RECORD}")
            return end

        size = self._options.text_block_bytes * batch_scale(len(self._names))
        for content, line in self._source.texts(size, cut):
            if line < self._first_line:
                line_ends = re.finditer(rb"\r\n|\r|\n|\Z", content)
                last = deque(itertools.islice(line_ends, self._first_line - line), maxlen=1)[0]
                content, line = content[last.end() :], self._first_line
            if content:
                yield Text(unaligned(content) if self._is_aligned else content, line)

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
        for record in records(text, self.separator, strict):
            if record.filled and len(record.cells) != len(self._names):
                hint = "; check its quotes" if record.last_line > record.line else ""
                raise ValueError(
                    f"line {record.line} has {len(record.cells)} cells where {len(self._names)} "
                    f"are expected, with '{self.separator}' as the separator: "
                    f"{quoted_list([self.separator.join(record.cells)])}{hint}"
                )

    def _rows_to_skip(self, columns: list[pa.ChunkedArray]) -> tuple[np.ndarray, np.ndarray]:
        """Those that are empty, and those that repeat the header."""
        none = np.zeros(0, dtype=np.intp)
        if len(columns) == 1:
            return none, none
        empty = _rows_equal_to(columns, [""] * len(columns))
        return empty, _rows_equal_to(columns, self._header) if self._header else none

    def _place_of(self, text: Text, kept: np.ndarray, row: int) -> str:
        width = len(self._names)
        parsed = (each for each in records(text, self.separator) if len(each.cells) == width)
        return f"{self.path}: line {next(itertools.islice(parsed, int(kept[row]), None)).line}"


def _rows_equal_to(columns: list[pa.ChunkedArray], cells: list[str]) -> np.ndarray:
    rows = np.flatnonzero(pc.equal(columns[0], cells[0]).to_numpy())
    for column, cell in zip(columns[1:], cells[1:]):
        if len(rows) > 0:
            rows = rows[pc.equal(column.take(rows), cell).to_numpy()]
    return rows
