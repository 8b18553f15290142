"""Decides what a column of text cells holds, and converts it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from ._dates import TIMESTAMP, iso_times, written_times
from ._numbers import plain_numbers, written_numbers

Kind = Literal["number", "time", "text"]

# Missing in any column, in any letter case.
_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "nat", "?")
# These could be categories, so they are missing only among numbers and dates.
_MISSING_AMONG_NUMBERS = (
    *("none", "nil", "missing", "unknown", "n.a.", "-nan", ".", "-", "--", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_MOST_STRAY_VALUES = 3
_FEW_VALUES = 10


@dataclass
class CellReader:
    """How one file spells its values."""

    place_of: Callable[[int], str]  # a row's place in the file, for messages
    missing: Sequence[str]  # besides the usual spellings
    not_missing: Collection[str]
    decimal: str | None  # None if the file does not settle it
    trusts_points: bool  # whether a column of values such as 1.234 is fractions in any case
    date_order: str | None

    def convert(
        self, name: str, cells: pa.ChunkedArray, kind: Kind | None, known: Collection[str] = ()
    ) -> pa.ChunkedArray:
        """As `kind`, or else as what the cells look like. `known` categories are never missing."""
        if kind == "text":
            spared = [value for value in known if value and value.lower() in _MISSING]
            return self._without(cells, _MISSING, [*self.not_missing, *spared])
        present = self._without(cells, _MISSING + _MISSING_AMONG_NUMBERS)
        if present.null_count == len(present):
            text = self._as_text(cells)
            is_text = kind is None and text.null_count < len(text)
            return text if is_text else present.cast(TIMESTAMP if kind == "time" else pa.float64())
        if kind != "time" and (numbers := plain_numbers(present)) is not None:
            if self.trusts_points or not pc.any(pc.match_substring(present, ".")).as_py():
                return numbers
        elif kind != "number" and (times := iso_times(present)) is not None:
            return times

        distinct = pc.unique(present).drop_null()
        readings = []
        if kind != "time":
            readings.append(self._numbers(name, present, distinct))
        if kind != "number" and not (readings and readings[0].null_count == 0):
            readings.append(self._times(name, present, distinct))
        values = min(readings, key=lambda reading: reading.null_count)
        if values.null_count == 0:
            return values.take(pc.index_in(present, distinct))
        self._report_misfits(name, present, distinct, values, kind)
        return self._as_text(cells)

    def _as_text(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        return self._without(cells, _MISSING, self.not_missing)

    def _without(
        self, cells: pa.ChunkedArray, usual: Sequence[str], spared: Collection[str] = ()
    ) -> pa.ChunkedArray:
        """Makes the cells that mark a missing value null."""
        spellings = pc.ascii_lower(pa.array([*usual, *self.missing], pa.string()))
        is_missing = pc.is_in(pc.ascii_lower(cells), spellings)
        if spared:
            is_missing = pc.and_not(is_missing, pc.is_in(cells, pa.array(list(spared))))
        return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells

    def _numbers(self, name: str, cells: pa.ChunkedArray, distinct: pa.Array) -> pa.Array:
        readings = {mark: written_numbers(distinct, mark) for mark in ".,"}
        advice = "say which is the decimal mark with --decimal . or --decimal ,"
        return self._choose(name, cells, distinct, readings, self.decimal, advice)

    def _times(self, name: str, cells: pa.ChunkedArray, distinct: pa.Array) -> pa.Array:
        readings = {order: written_times(distinct, order) for order in ("dmy", "mdy")}
        advice = "say which with --date-order dmy or --date-order mdy"
        return self._choose(name, cells, distinct, readings, self.date_order, advice)

    def _choose(
        self,
        name: str,
        cells: pa.ChunkedArray,
        distinct: pa.Array,
        readings: dict[str, pa.Array],
        preferred: str | None,
        advice: str,
    ) -> pa.Array:
        """The reading that fits more of the cells, else the preferred one. Never a guess."""
        first, second = readings.values()
        if first.null_count != second.null_count:
            return first if first.null_count < second.null_count else second
        if preferred is not None:
            return readings[preferred]
        differs = pc.index(pc.not_equal(first, second), True).as_py()
        if differs >= 0 and first.null_count == 0:
            cell = self._describe(name, cells, distinct[differs].as_py())
            raise ValueError(
                f"{cell}, which may mean {first[differs]} or {second[differs]}; {advice}"
            )
        return first

    def _describe(self, name: str, cells: pa.ChunkedArray, value: str) -> str:
        place = self.place_of(pc.index(cells, value).as_py())
        return f"{place}: column '{name}' has '{value[:60]}'"

    def _report_misfits(
        self,
        name: str,
        cells: pa.ChunkedArray,
        distinct: pa.Array,
        values: pa.Array,
        kind: Kind | None,
    ) -> None:
        """A few stray words must not quietly turn a column of measurements into categories."""
        misfits = distinct.filter(values.is_null())
        misfit_cells = pc.sum(pc.is_in(cells, misfits)).as_py()
        if kind is None and 2 * misfit_cells >= len(cells) - cells.null_count:
            return
        noun = "date" if values.type == TIMESTAMP else "number"
        problem = f"{self._describe(name, cells, misfits[0].as_py())}, which is not a {noun}"
        if kind is not None:
            raise ValueError(f"{problem}; if it marks a missing value, say so with --missing")
        if len(misfits) <= _MOST_STRAY_VALUES and len(distinct) - len(misfits) > _FEW_VALUES:
            raise ValueError(
                f"{problem} like the rest; correct it, name it with --missing, or read the "
                "column as categories with --categorical"
            )
        warn(f"{problem}, so the column is read as categories")
