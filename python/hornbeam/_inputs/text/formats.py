"""The formats in which a column can be written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

from .dates import parse_clocks, parse_times
from .numbers import numbers_in_unit, split_units

Kind = Literal["number", "time", "clock", "text"]  # a clock is a time of day, or a duration

# Each kind but text has two variants: 01/02 is day-month or month-day, 12:30 is hours-minutes or
# minutes-seconds, and the decimal mark is a point or a comma.
VARIANTS: dict[Kind, tuple[str, str]] = {
    "time": ("dmy", "mdy"),
    "clock": ("hm", "ms"),
    "number": (".", ","),
}


@dataclass(frozen=True)
class ColumnFormat:
    """How a column is parsed. None is left open by its cells. Models store these field names."""

    kind: Kind = "number"
    decimal: str | None = None
    order: str | None = None
    unit: str | None = None
    has_thousands_points: bool = False
    has_own_decimal: bool = False  # the table's other columns had the other decimal mark
    is_empty: bool = False  # every cell was missing, so no tree splits on it
    keeps_marks: bool = False  # text such as "N/A" was a category, and not missing
    refuses_numbers: bool = False  # set for times, because a bare number has no known unit

    @classmethod
    def written(cls, kind: Kind, variant: str, unit: str | None = None) -> "ColumnFormat":
        return (
            cls(kind, decimal=variant, unit=unit) if kind == "number" else cls(kind, order=variant)
        )

    @property
    def variant(self) -> str | None:
        return self.decimal or self.order

    @property
    def noun(self) -> str:
        if self.kind == "number":
            return f"number in '{self.unit}'" if self.unit else "number"
        return "date" if self.kind == "time" else "time"

    def read(self, cells: pa.Array, split: tuple[pa.Array, pa.Array] | None = None) -> pa.Array:
        """The cells' values, and null for each that is not written in this format.

        `split` is what `split_units` gives for them, if that is at hand.
        """
        assert self.variant is not None
        if self.kind == "number":
            return numbers_in_unit(*(split or split_units(cells)), self.variant, self.unit)
        return (parse_times if self.kind == "time" else parse_clocks)(cells, self.variant)


class Converter(NamedTuple):
    """Turns any block of one column into values of `type`."""

    format: ColumnFormat
    type: pa.DataType
    convert: Callable[[pa.ChunkedArray], pa.ChunkedArray]


def is_text(stored: pa.DataType) -> bool:
    return str(stored) in ("string", "large_string", "string_view")


def is_number(stored: pa.DataType) -> bool:
    return pa.types.is_integer(stored) or pa.types.is_floating(stored)


def kind_of(stored: pa.DataType) -> Kind:
    if is_text(stored) or pa.types.is_dictionary(stored):
        return "text"
    if pa.types.is_time(stored) or pa.types.is_duration(stored):
        return "clock"
    is_period = getattr(stored, "extension_name", None) == "pandas.period"
    return "time" if pa.types.is_temporal(stored) or is_period else "number"


def as_strings(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(values.type):
        values = pa.chunked_array([pa.array(values.to_numpy(), from_pandas=True)])
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid as error:
        raise ValueError(f"column '{name}' cannot be read as text: {error}") from None


PLAIN = ColumnFormat()


@dataclass(frozen=True)
class TableFormat:
    """How training parsed a table, with the missing-value marks that the user changed."""

    columns: Mapping[int, ColumnFormat]  # those that are not here are plain numbers
    label: ColumnFormat = PLAIN
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()

    @property
    def is_plain(self) -> bool:
        formats = (*self.columns.values(), self.label)
        return all(format == PLAIN for format in formats) and not (self.missing or self.not_missing)

    def time_columns(self) -> list[int]:
        return [at for at, format in self.columns.items() if format.kind == "time"]

    def format(self, column: int) -> ColumnFormat:
        return self.columns.get(column, PLAIN)
