"""Finds the rows of a table that are not data: units under the header, and sums at the end."""

import re
from collections.abc import Callable, Collection, Iterable, Sequence

import numpy as np
import pyarrow as pa

from .candidates import parsed
from .formats import VARIANTS, ColumnFormat, is_text
from .notation import Notation
from .numbers import parse_numbers, split_units

INSPECTED_ROWS = 50  # at the start and at the end of a table

_TOTAL = re.compile(
    r"(grand )?(totals?|totale|totaal|sum|summe|gesamt|合計|合计|итого):?", re.IGNORECASE
)
_NUMBER_FIRST = re.compile(r"\W*\d")
_PLACEHOLDER = re.compile(
    r"(?i)tb[acd]|pending|error|invalid|withheld|refused|trace|n\.?d\.?|x+|\?+|(not?|see) .*"
)
_DASHES = re.compile("[-=\u2013\u2014]+")
_UNIT_LIKE_A_NUMBER = re.compile(r"\W*(1/\D.*|000s\W*)")
_ROUNDING = 1e-3  # sums are often of values with more digits than the table shows
_FEWEST_TERMS = 8  # for a row to count as sums without a word like "Total"


def are_values(rows: Sequence[Sequence[str]]) -> np.ndarray:
    """Whether each cell is a number or a date, in any form. The rows are equally long."""
    cells = pa.array([cell for row in rows for cell in row], pa.string())
    numbers = split_units(cells)[0]
    readings = [parse_numbers(numbers, variant) for variant in VARIANTS["number"]]
    readings += [
        ColumnFormat.written(kind, variant).read(cells)
        for kind in ("time", "clock")
        for variant in VARIANTS[kind]
    ]
    flags = [each.is_valid().to_numpy(zero_copy_only=False) for each in readings]
    return np.any(flags, axis=0).reshape(len(rows), -1)


def starts_with_units(
    rows: Sequence[Sequence[str]], notation: Notation, text_columns: Collection[int] = ()
) -> bool:
    """Whether the first of these trimmed rows has words above numbers, and nothing like data."""
    if len(rows) < 2:
        return False
    first, below = ["unit" if _UNIT_LIKE_A_NUMBER.fullmatch(c) else c for c in rows[0]], rows[1:]
    if len(first) > 1 and _DASHES.fullmatch("".join(first)):
        return True  # no column has a unit, or the header is underlined
    words = [at for at, cell in enumerate(first) if not notation.is_missing_number(cell)]

    def is_data(at: int) -> bool:
        if _NUMBER_FIRST.match(first[at]) or _PLACEHOLDER.fullmatch(first[at]):
            return True
        return any(row[at] == first[at] for row in below)

    if not words or any(map(is_data, words)):
        return False
    cells = [[row[at] for at in words] for row in (first, *below)]
    is_value = are_values(cells)
    is_missing = np.vectorize(notation.is_missing_number)(np.array(cells[1:], dtype=object))
    is_measured = (is_value[1:] | is_missing).all(axis=0) & is_value[1:].any(axis=0)
    units = sum(is_measured[at] and column not in text_columns for at, column in enumerate(words))
    # A name beside one stray word is more likely a row of data.
    return not is_value[0].any() and units >= min(2, len(words))


def total_named(cells: Iterable[object]) -> str | None:
    """The cell of a last row that calls it a total."""
    return next((c for c in cells if isinstance(c, str) and _TOTAL.fullmatch(c.strip())), None)


def ends_with_sums(
    tail: Sequence[pa.ChunkedArray],
    blocks: Callable[[list[int]], Iterable[Sequence[pa.ChunkedArray]]],
    notation: Notation,
) -> bool:
    """Whether at least half of the last row's numbers are the sums of their columns.

    `tail` has the last rows of each column, as text or numbers. `blocks` makes a pass over all rows
    of some columns, and is called only if those rows make a row of sums likely.
    """
    is_named = total_named(column[-1].as_py() for column in tail) is not None
    texts = [at for at, column in enumerate(tail) if is_text(column.type)]
    # All at once, since reading text has a cost for each call.
    chunks = [chunk.cast(pa.string()) for at in texts for chunk in tail[at].chunks]
    text = pa.chunked_array(chunks, pa.string())
    for decimal in VARIANTS["number"] if texts else ".":
        read = dict(zip(texts, _numbers(text, decimal, notation).reshape(-1, len(tail[0]))))
        ends = np.array(
            [
                read[at] if at in read else _numbers(own, decimal, notation)
                for at, own in enumerate(tail)
            ]
        )
        summed = np.flatnonzero(ends[:, -1])
        last = ends[summed, -1]
        if len(summed) == 0 or not (is_named or _is_far_larger(last, ends[summed, :-1]).any()):
            continue
        sums, terms, largest = -last, np.full(len(last), -1), np.zeros((len(last), 3))
        for block in blocks(summed.tolist()):
            values = np.array([_numbers(cells, decimal, notation) for cells in block])
            sums, terms = sums + values.sum(axis=1), terms + np.count_nonzero(values, axis=1)
            largest = np.sort(np.hstack([largest, np.abs(values)]))[:, -3:]
        is_sum = np.isclose(sums, last, rtol=_ROUNDING, atol=0) & (terms > 1)
        if is_named and is_sum.any():
            return True
        stands_out = (
            is_sum & _is_far_larger(last, largest[:, :-1]) & (largest[:, -1] == np.abs(last))
        )
        if stands_out.any() and is_sum.mean() >= 0.5 and terms[is_sum].sum() >= _FEWEST_TERMS:
            return True
    return False


def _is_far_larger(last: np.ndarray, above: np.ndarray) -> np.ndarray:
    """Whether each is at least 1.5 times the sum of its two largest terms, unlike 1, 2, 4, 8."""
    return np.abs(last) >= 1.5 * np.sort(np.abs(above))[:, -2:].sum(axis=1)


def _numbers(cells: pa.ChunkedArray, decimal: str, notation: Notation) -> np.ndarray:
    """With 0 for whatever is not a finite number."""
    if is_text(cells.type):
        cells = notation.present(cells.cast(pa.string()))
        plain = parsed(cells, pa.float64()) if decimal == "." else None
        cells = parse_numbers(split_units(cells)[0], decimal) if plain is None else plain
    values = cells.cast(pa.float64(), safe=False).to_numpy()
    return np.nan_to_num(values, posinf=0, neginf=0)
