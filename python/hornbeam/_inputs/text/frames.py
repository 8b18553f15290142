"""Reads the text columns of frames and arrays, as the command line reads those of files."""

import functools
from collections.abc import Collection, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .categories import KnownCategories
from .containers import Columns
from .expectation import Expectation
from .formats import ColumnFormat, as_strings, is_number, is_text, kind_of
from .inference import TypeInference
from .notation import SAMPLED_ROWS, Notation
from .numbers import decimal_marks_shown
from .summary_rows import INSPECTED_ROWS, ends_with_sums, starts_with_units

_DECLARE = "give the column a categorical type"
_ADVICE = {
    "number": "convert the column to numbers first",
    "time": "convert the column to dates first, as pandas.to_datetime does with dayfirst",
    "missing": "correct it, or make it a missing value",
    "stray": f"correct it, make it a missing value, or {_DECLARE}",
    "unread": f"convert the column, drop it, or {_DECLARE}",
}


def frame_notation(
    tables: Sequence[Columns], missing: Sequence[str] = (), not_missing: Sequence[str] = ()
) -> Notation:
    find_marks = functools.partial(_decimal_marks, tables)
    return Notation(missing, not_missing, find_decimal_marks=find_marks, advice=_ADVICE)


def _parts(tables: Sequence[Columns], rows: slice) -> list[pa.ChunkedArray | None]:
    return [table.part(at, rows) for table in tables for at in range(len(table))]


def _decimal_marks(tables: Sequence[Columns]) -> set[str]:
    return decimal_marks_shown(
        [own for own in _parts(tables, slice(SAMPLED_ROWS)) if own is not None]
    )


def read_column(
    name: str, cells: pa.ChunkedArray, expected: Expectation, notation: Notation
) -> tuple[pa.ChunkedArray, ColumnFormat, KnownCategories | None]:
    """A column's values, which are `cells` itself if it needs no reading, and how it was read."""
    stored = cells.type
    is_coded = pa.types.is_dictionary(stored)
    holds_text = is_text(stored.value_type if is_coded else stored)
    if (known := expected.categories) is not None:
        if not holds_text:
            # Codes that were text may have been read as numbers.
            if not is_number(stored) or not known.are_text:
                return cells, ColumnFormat("text"), known
            cells = as_strings(name, cells)
        elif stored == pa.string_view():
            cells = cells.cast(pa.large_string())
        return known.respelt(cells, notation), ColumnFormat("text"), known
    if not holds_text:
        if is_coded and expected.trained is not None:
            cells = cells.cast(stored.value_type)
        expected.check_typed(name, cells)
        format = ColumnFormat(kind_of(stored), is_empty=stored == pa.null())
        return notation.without_missing_numbers(cells), format, None
    if expected.is_categorical or (is_coded and expected.trained is None):
        spellings = pc.unique(cells).cast(pa.large_string()).drop_null()
        known = KnownCategories(spellings.to_pylist())
        return cells, known.format(notation), known

    text = as_strings(name, cells)
    inference = TypeInference(name, expected, notation, lambda cell: f"row {pc.index(text, cell)}")
    inference.add(text)
    while inference.needs_another_pass():
        inference.add(text)
    converter, known = inference.result()
    values = notation.without_missing_numbers(converter.convert(text))
    return cells if values is text and not is_coded else values, converter.format, known


def has_row_of_units(
    tables: Sequence[Columns], notation: Notation, text_columns: Collection[int] = ()
) -> bool:
    """Whether the first row of these tables, side by side, gives units."""
    for table in tables:
        for at in range(len(table)):
            first = table.part(at, slice(1))
            if first is None or not (first.null_count or kind_of(first.type) == "text"):
                return False
    parts = _parts(tables, slice(INSPECTED_ROWS))
    columns = [
        ["" if cell is None else str(cell).strip() for cell in part.to_pylist()]
        for part in parts
        if part is not None
    ]
    return starts_with_units(list(zip(*columns)), notation, text_columns)


def has_row_of_sums(tables: Sequence[Columns], notation: Notation) -> bool:
    """Whether the last row of these tables, side by side, sums the others."""
    places = [(table, at) for table in tables for at in range(len(table))]
    tails = {
        place: tail
        for place, tail in zip(places, _parts(tables, slice(-INSPECTED_ROWS, None)))
        if tail is not None and (is_text(tail.type) or is_number(tail.type))
    }
    places = list(tails)

    def blocks(chosen: list[int]) -> list[list[pa.ChunkedArray]]:
        columns = [table.arrow(at) for table, at in map(places.__getitem__, chosen)]
        return [] if any(each is None for each in columns) else [columns]

    return bool(tails) and ends_with_sums(list(tails.values()), blocks, notation)
