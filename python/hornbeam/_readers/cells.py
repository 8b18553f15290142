"""Decides what a column of text cells holds, from all its blocks, and then converts each."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from .dates import TIMESTAMP, written_times
from .notation import Converter, Notation
from .numbers import written_numbers

Kind = Literal["number", "time", "text"]

_NUMBER_AND_UNIT = re.compile(r"[-+]?[\d.,]*\d ?(?!th$)([^\d\s.,][^\d\s]{0,7})")
_MOST_STRAY_VALUES = 3
_FEW_VALUES = 10
_VALUES_TRIED_AT_ONCE = 2048

# What Arrow can parse at speed, because programs write it so.
_PLAIN_TYPES: dict[Kind, tuple[pa.DataType, ...]] = {
    "number": (pa.float64(),),
    "time": (TIMESTAMP, pa.timestamp("us", "UTC")),
}


def _parsed(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        cells.slice(0, 100).cast(kind)  # failing is slow, so fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


@dataclass
class _Reading:
    """One way to read written values, and how well it fits those seen so far."""

    read: Callable[[pa.Array, str], pa.Array]  # gives null for a misfit
    way: str
    misfit_cells: int = 0
    # The first distinct values, as many as a decision needs.
    misfits: dict[str, None] = field(default_factory=dict)
    fits: dict[str, None] = field(default_factory=dict)

    def add(self, distinct: pa.Array, counts: pa.Array) -> pa.Array:
        values = self.read(distinct, self.way)
        self.misfit_cells += pc.sum(counts.filter(values.is_null()), min_count=0).as_py()
        for seen, chosen, enough in (
            (self.misfits, values.is_null(), _MOST_STRAY_VALUES + 1),
            (self.fits, values.is_valid(), _FEW_VALUES + 1),
        ):
            if len(seen) < enough:
                seen.update(dict.fromkeys(distinct.filter(chosen)[:enough].to_pylist()))
        return values


class _Rivals:
    """The two ways to read one kind of value."""

    def __init__(self, kind: Kind, notation: Notation) -> None:
        self.is_time = kind == "time"
        read: Callable[[pa.Array, str], pa.Array]
        if self.is_time:
            read, ways, self._preferred = written_times, ("dmy", "mdy"), notation.options.date_order
            self.advice = "say which with --date-order dmy or --date-order mdy"
        else:
            read, ways, self._preferred = written_numbers, (".", ","), notation.decimal
            self.advice = "say which is the decimal mark with --decimal . or --decimal ,"
        self._readings = {way: _Reading(read, way) for way in ways}
        self._difference: tuple[str, pa.Scalar, pa.Scalar] | None = None

    def add(self, distinct: pa.Array, counts: pa.Array) -> None:
        first, second = (reading.add(distinct, counts) for reading in self._readings.values())
        if self._difference is None:
            differs = pc.index(pc.not_equal(first, second), True).as_py()
            if differs >= 0:
                self._difference = distinct[differs].as_py(), first[differs], second[differs]

    def best(self) -> _Reading:
        """The reading that fits more of the cells, else the preferred one."""
        ways = sorted(self._readings, key=lambda way: way != self._preferred)
        return min(map(self._readings.__getitem__, ways), key=lambda way: way.misfit_cells)

    def doubt(self) -> tuple[str, pa.Scalar, pa.Scalar] | None:
        """A cell and its two meanings, if choosing would be a guess."""
        both_fit = not any(reading.misfit_cells for reading in self._readings.values())
        return self._difference if both_fit and self._preferred is None else None


class CellSurvey:
    """Takes every block of a column that is to be read as `kind`, or else as what it looks like.

    Most columns are plain, which is quick to confirm. One that turns out otherwise after its first
    block needs all its blocks again: see `needs_another_pass`.
    """

    def __init__(self, name: str, kind: Kind | None, notation: Notation) -> None:
        self._name = name
        self._kind = kind
        self._notation = notation
        self._kinds = [kind] if kind else list(_PLAIN_TYPES)
        self._present_cells = 0
        self._has_text = False
        self._has_marks = bool(notation.options.missing)  # of missing values, perhaps
        self._plain_types = [plain for kind in self._kinds for plain in _PLAIN_TYPES[kind]]
        self._is_whole = kind is None
        self._has_missed_blocks = False
        self._rivals: list[_Rivals] = []
        self._untried: Counter[str] = Counter()

    def add(self, cells: pa.ChunkedArray) -> None:
        if self._has_missed_blocks:
            return
        if not self._has_marks and self._are_all_numbers(cells):
            self._present_cells += len(cells)
            return
        present = self._notation.present(cells)
        count = len(present) - present.null_count
        self._has_marks |= present.null_count > 0
        self._is_whole &= present.null_count == 0
        if count == 0:
            text = self._notation.text_converter().convert(cells)
            self._has_text |= text.null_count < len(text)
            return
        if self._plain_types:
            self._plain_types = [
                plain for plain in self._plain_types if self._plain(present, plain) is not None
            ]
            self._has_missed_blocks = not self._plain_types and self._present_cells > 0
        self._present_cells += count
        if not self._plain_types and not self._has_missed_blocks:
            distinct, counts = pc.value_counts(present.drop_null()).flatten()
            if len(distinct) < _VALUES_TRIED_AT_ONCE:
                self._untried.update(dict(zip(distinct.to_pylist(), counts.to_pylist())))
            if max(len(distinct), len(self._untried)) >= _VALUES_TRIED_AT_ONCE:
                self._try_waiting_values()
            if len(distinct) >= _VALUES_TRIED_AT_ONCE:
                self._try(distinct, counts)

    def _are_all_numbers(self, cells: pa.ChunkedArray) -> bool:
        if pa.float64() not in self._plain_types or cells.null_count > 0:
            return False
        numbers = self._plain(cells, pa.float64())
        if numbers is None or pc.any(pc.is_nan(numbers)).as_py():
            return False
        self._plain_types = [pa.float64()]
        return True

    def _plain(self, cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
        values = _parsed(cells, kind)
        if values is None or kind != pa.float64():
            return values
        self._is_whole = self._is_whole and _parsed(cells, pa.int64()) is not None
        if not self._notation.trusts_points and pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        return values

    def _try(self, distinct: pa.Array, counts: pa.Array) -> None:
        self._rivals = self._rivals or [_Rivals(kind, self._notation) for kind in self._kinds]
        for rivals in self._rivals:
            rivals.add(distinct, counts)

    def _try_waiting_values(self) -> None:
        if self._untried:
            self._try(pa.array(list(self._untried)), pa.array(list(self._untried.values())))
            self._untried.clear()

    def needs_another_pass(self) -> bool:
        """Ends a pass."""
        if not self._has_missed_blocks:
            return False
        self._has_missed_blocks, self._present_cells = False, 0
        return True

    def converter(self, place_of: Callable[[str], str]) -> Converter:
        """`place_of` finds the first cell with a value, for messages."""
        present = self._notation.present
        if self._present_cells == 0:
            if self._kind is None and self._has_text:
                return self._notation.text_converter()
            empty = TIMESTAMP if self._kind == "time" else pa.float64()
            return Converter(empty, lambda cells: present(cells).cast(empty))
        if self._plain_types:
            plain = self._plain_types[0]
            result = TIMESTAMP
            if plain == pa.float64():
                result = plain = pa.int64() if self._is_whole else plain
            if self._has_marks:
                return Converter(result, lambda cells: present(cells).cast(plain).cast(result))
            return Converter(result, lambda cells: cells.cast(plain).cast(result))
        self._try_waiting_values()
        return self._written_converter(
            lambda value: f"{place_of(value)}: column '{self._name}' has '{value[:60]}'"
        )

    def _written_converter(self, describe: Callable[[str], str]) -> Converter:
        rivals = min(self._rivals, key=lambda rivals: rivals.best().misfit_cells)
        if doubt := rivals.doubt():
            problem = f"{describe(doubt[0])}, which may mean {doubt[1]} or {doubt[2]}"
            raise ValueError(self._notation.options.advised(problem, rivals.advice))
        reading = rivals.best()
        if reading.misfit_cells > 0:
            self._report_misfits(reading, "date" if rivals.is_time else "number", describe)
            return self._notation.text_converter()

        def convert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
            present = self._notation.present(cells)
            distinct = pc.unique(present).drop_null()
            return reading.read(distinct, reading.way).take(pc.index_in(present, distinct))

        return Converter(TIMESTAMP if rivals.is_time else pa.float64(), convert)

    def _report_misfits(self, reading: _Reading, noun: str, describe: Callable[[str], str]) -> None:
        """A few stray words must not quietly turn a column of measurements into categories."""
        first = next(iter(reading.misfits))
        if self._kind is None and 2 * reading.misfit_cells >= self._present_cells:
            if unit := _shared_unit(reading.misfits):
                warn(f"{describe(first)}, so it is read as categories; for numbers, drop '{unit}'")
            return
        advised = self._notation.options.advised
        problem = f"{describe(first)}, which is not a {noun}"
        if self._kind is not None:
            raise ValueError(advised(problem, "if it marks a missing value, say so with --missing"))
        if len(reading.misfits) <= _MOST_STRAY_VALUES and len(reading.fits) > _FEW_VALUES:
            advice = (
                "correct it, name it with --missing, or read the column as categories with "
                "--categorical"
            )
            raise ValueError(advised(f"{problem} like the rest", advice))
        warn(f"{problem}, so the column is read as categories")


def _shared_unit(values: Collection[str]) -> str | None:
    """What follows the number in each of several values such as "12 kg"."""
    units = {match and match[1] for match in map(_NUMBER_AND_UNIT.fullmatch, values)}
    return units.pop() if len(units) == 1 and len(values) > _MOST_STRAY_VALUES else None
