"""Finds how a delimited file is laid out: its separator, its header and where its rows begin."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from .._warnings import warn
from .notation import is_missing_number
from .options import ReadingOptions
from .sources import Source, Text, after_last_line, count_lines, naming

LONGEST_RECORD = 1 << 24
BAD_RECORD = "a misplaced quote or an overlong cell"

_SEPARATORS = "\t;,|"  # in order of preference, when two fit equally well
_SAMPLED_RECORDS = 200
_SAMPLED_BYTES = 1 << 18
_FEWEST_SAMPLED_LINES = 8
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]  # one for each cell of a row
    header: list[str] | None  # as the file has it
    first_line: int  # of the rows


def find_layout(source: Source, options: ReadingOptions) -> Layout:
    content = _first_lines(source)
    declared = re.match(rb'"?sep=([ -~\t])"?[\r\n]', content)  # a spreadsheet's first line
    given = options.separator or ("\t" if options.format == "tsv" else None)
    separator = given or (declared[1].decode() if declared else _find_separator(content))
    with naming(source.path):
        sample = _sample(content, separator)[1 if declared else 0 :]
        if not sample:
            raise ValueError("it is empty")

    def warn_of(line: int, remark: str) -> None:
        warn(f"{source.path}: line {line} {remark}")

    has_header = options.has_header
    position = _find_header(sample, _usual_width(sample)[1]) if has_header else 0
    header, rows = sample[position], sample[position + 1 :]
    if has_header and _looks_like_data(header.cells):
        warn_of(header.line, "holds only numbers, so it is data, not a header")
        has_header = False
    elif position > 0:
        warn_of(header.line, "is taken to be the header; those above it are skipped")
    if not has_header:
        names = [str(column) for column in range(len(header.cells))]
        return Layout(separator, _fit_names(names, rows), None, header.line)
    if _starts_with_units(rows):
        warn_of(rows[0].line, "has text above columns of numbers; if it gives units, delete it")
    names = [cell.strip() for cell in header.cells]
    return Layout(separator, _fit_names(names, rows), names, header.last_line + 1)


@dataclass
class _Record:
    line: int  # where it starts, counting from 1
    last_line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return sum(1 for cell in self.cells if cell.strip())


def records(text: Text, separator: str, strict: bool = False) -> Iterator[_Record]:
    """The slow way through a file, which knows line numbers. Empty lines are left out."""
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
        if len(text.content) > LONGEST_RECORD:
            return after_last_line(text.content) or len(text.content)
        has_enough = count_lines(text.content.lstrip()) >= _FEWEST_SAMPLED_LINES
        return after_last_line(text.content) if has_enough else 0

    return next(source.texts(_SAMPLED_BYTES, cut), Text(b"", 1)).content


def _starts_with_units(rows: list[_Record]) -> bool:
    """Whether the first row has words, and no number, in the columns that are numbers below it."""
    if len(rows) < _FEWEST_SAMPLED_LINES:
        return False
    columns = zip(*([cell.strip() for cell in row.cells] for row in rows[:_FEWEST_SAMPLED_LINES]))
    firsts = [first for first, *below in columns if all(map(_NUMBER.fullmatch, below))]
    return not all(map(is_missing_number, firsts)) and not any(map(_NUMBER.fullmatch, firsts))


def _fit_names(names: list[str], rows: list[_Record]) -> list[str]:
    """Allows for a separator at the end of the header alone, or of the rows alone."""
    width = _usual_width(rows)[1]
    if width < len(names):
        return names if any(names[width:]) else names[:width]
    if any(cell.strip() for row in rows for cell in row.cells[len(names) :]):
        return names
    return names + [""] * (width - len(names))
