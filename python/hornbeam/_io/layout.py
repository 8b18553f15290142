"""Finds how a delimited file is laid out: its separator, its header and where its rows begin."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .._base.warnings import warn
from .._inputs.text.notation import Notation
from .._inputs.text.summary_rows import INSPECTED_ROWS, are_values, starts_with_units
from .names import match_names
from .options import ReadingOptions
from .sources import Source, Text, after_last_line, count_lines, naming

LONGEST_RECORD = 1 << 24
BAD_RECORD = "a misplaced quote or an overlong cell"

_SEPARATORS = "\t;,|"  # in order of preference, when two fit equally well
_SAMPLED_RECORDS = 200
_SAMPLED_BYTES = 1 << 18
_FEWEST_SAMPLED_LINES = 8
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_ARFF = re.compile(rb"(\s*%[^\r\n]*[\r\n])*\s*@relation\s", re.IGNORECASE)
_PADDING = re.compile(rb'("[^"]*")|(?:(?<![^\r\n])[ \t]+|[ \t]+(?![^\r\n]))|[ \t]*([ \t])')


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each cell of a row
    header: list[str] | None  # as the file has it
    first_line: int  # of the rows
    is_aligned: bool  # with runs of spaces


def find_layout(source: Source, options: ReadingOptions) -> Layout:
    content = _first_lines(source)
    declared = re.match(rb'"?sep=([ -~\t])"?[\r\n]', content)  # a spreadsheet's first line
    given = options.separator or ("\t" if options.format == "tsv" else None)
    separator = given or (declared[1].decode() if declared else _find_separator(content))
    with naming(source.path):
        if _ARFF.match(content):
            raise ValueError("it is in Weka's ARFF format; save the table as CSV or Parquet")
        is_aligned = separator == " " and _is_aligned(content)
        sample = _sample(unaligned(content) if is_aligned else content, separator)
        sample = sample[1 if declared else 0 :]
        if not sample:
            raise ValueError("it is empty")

    def warn_of(line: int, remark: str) -> None:
        warn(f"{source.path}: line {line} {remark}")

    has_header, notation = options.has_header, options.notation()
    position = _find_header(sample, _usual_width(sample)[1]) if has_header else 0
    header, rows = sample[position], sample[position + 1 :]
    if has_header and _looks_like_data(header, rows, notation):
        warn_of(header.line, "looks like the rows below it, so it is data, not a header")
        has_header = False
    if position > 0:
        warn_of(header.line, "is taken to be the table's first; those above it are skipped")
    if not has_header:
        names = [str(column) for column in range(len(header.cells))]
        return Layout(separator, _fit_names(names, rows), None, header.line, is_aligned)
    names, last = header.trimmed, header
    known = set(match_names(options.text_columns, names))
    text_columns = [at for at, name in enumerate(names) if name in known]
    if rows and starts_with_units(_judged(rows), notation, text_columns):
        last = rows[0]
        warn_of(last.line, "gives units, so it is skipped")
    return Layout(separator, _fit_names(names, rows), names, last.last_line + 1, is_aligned)


def unaligned(content: bytes) -> bytes:
    """With one space between cells, and none at the ends of lines."""
    return _PADDING.sub(lambda found: found[1] or (b" " if found[2] else b""), content)


def _is_aligned(content: bytes) -> bool:
    """Whether runs of spaces align the columns. If not, two spaces enclose an empty cell."""
    if (squeezed := unaligned(content)) == content:
        return False
    return _usual_width(_sample(squeezed, " "))[0] >= _usual_width(_sample(content, " "))[0]


@dataclass
class _Record:
    line: int  # where it starts, counting from 1
    last_line: int
    cells: list[str]

    @property
    def trimmed(self) -> list[str]:
        return [cell.strip() for cell in self.cells]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def records(text: Text, separator: str, strict: bool = False) -> Iterator[_Record]:
    """Parses slowly, but with line numbers for messages. Empty lines are left out."""
    csv.field_size_limit(max(csv.field_size_limit(), LONGEST_RECORD))
    lines = io.TextIOWrapper(io.BytesIO(text.content), encoding="utf-8", newline="")
    reader = csv.reader(lines, delimiter=separator, strict=strict)
    line = text.first_line
    try:
        for cells in reader:
            if cells:
                yield _Record(line, text.first_line + reader.line_num - 1, cells)
            line = text.first_line + reader.line_num
    except csv.Error as error:
        raise ValueError(f"line {line} has {BAD_RECORD} ({error})") from None


def _sample(content: bytes, separator: str) -> list[_Record]:
    filled = (record for record in records(Text(content, 1), separator) if record.filled)
    return list(itertools.islice(filled, _SAMPLED_RECORDS))


def _usual_width(sample: list[_Record]) -> tuple[int, int]:
    """How many records have the commonest width above one cell, and that width."""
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


def _judged(rows: list[_Record]) -> list[list[str]]:
    """The first of the rows that are as wide as the very first."""
    return [row.trimmed for row in rows[:INSPECTED_ROWS] if len(row.cells) == len(rows[0].cells)]


def _looks_like_data(header: _Record, rows: list[_Record], notation: Notation) -> bool:
    """Whether the supposed header has a number, and each cell resembles the column below it."""
    cells = header.trimmed
    filled = [cell for cell in cells if cell]
    counts_up = filled == [str(position) for position in range(len(filled))]
    if (counts_up and len(filled) > 1) or not any(map(_NUMBER.fullmatch, filled)):
        return False
    below = [row for row in _judged([header, *rows]) if row != cells]

    def fits(at: int, cell: str) -> bool:
        if _NUMBER.fullmatch(cell) or notation.is_missing_number(cell):
            return True
        column = [row[at] for row in below if not notation.is_missing_number(row[at])]
        if cell in column:
            return True
        # Such as dates or amounts of money, which differ from row to row.
        is_written = bool(column) and not any(map(_NUMBER.fullmatch, column))
        return is_written and bool(are_values([[cell, *column]]).all())

    return all(itertools.starmap(fits, enumerate(cells)))


def _first_lines(source: Source) -> bytes:
    """Enough to tell the layout from, and the same whatever the memory limit."""

    def cut(text: Text) -> int:
        if len(text.content) > LONGEST_RECORD:
            return after_last_line(text.content) or len(text.content)
        has_enough = count_lines(text.content.lstrip()) >= _FEWEST_SAMPLED_LINES
        return after_last_line(text.content) if has_enough else 0

    return next(source.texts(_SAMPLED_BYTES, cut), Text(b"", 1)).content


def _fit_names(names: list[str], rows: list[_Record]) -> list[str]:
    """Allows for a separator at the end of the header alone, or of the rows alone."""
    width = _usual_width(rows)[1]
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if any(cell.strip() for row in rows for cell in row.cells[len(names) :]):
        return names
    return names + [""] * (width - len(names))
