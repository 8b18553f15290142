"""The ways in which a column can be written."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import pyarrow as pa

from .dates import written_clocks, written_times
from .numbers import numbers_in_unit, split_units

Kind = Literal["number", "time", "clock", "text"]  # a clock is a time of day, or a duration

# For each kind but text, the two ways to read it.
WAYS: dict[Kind, tuple[str, str]] = {
    "time": ("dmy", "mdy"),
    "clock": ("hm", "ms"),
    "number": (".", ","),
}


@dataclass(frozen=True)
class Form:
    """How a column is read. What its cells did not settle is None. It holds no cell's value."""

    kind: Kind = "number"
    decimal: str | None = None
    order: str | None = None
    unit: str | None = None
    has_thousands_points: bool = False
    has_own_decimal: bool = False  # other columns had the other mark
    is_empty: bool = False  # so no model has a use for it
    refuses_numbers: bool = False  # for times that were text, since a number could count anything

    @classmethod
    def written(cls, kind: Kind, way: str, unit: str | None = None) -> "Form":
        return cls(kind, decimal=way, unit=unit) if kind == "number" else cls(kind, order=way)

    @property
    def way(self) -> str | None:
        return self.decimal or self.order

    @property
    def noun(self) -> str:
        if self.kind == "number":
            return f"number in '{self.unit}'" if self.unit else "number"
        return "date" if self.kind == "time" else "time"

    def read(self, cells: pa.Array, split: tuple[pa.Array, pa.Array] | None = None) -> pa.Array:
        """The cells' values, and null for each that is not written in this form.

        `split` is what `split_units` gives for them, if that is at hand.
        """
        assert self.way is not None
        if self.kind == "number":
            return numbers_in_unit(*(split or split_units(cells)), self.way, self.unit)
        return (written_times if self.kind == "time" else written_clocks)(cells, self.way)


class Converter(NamedTuple):
    """Turns any block of one column into values of `type`."""

    form: Form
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


PLAIN = Form()


@dataclass(frozen=True)
class Reading:
    columns: Mapping[int, Form]  # those that are not here are plain numbers
    label: Form = PLAIN
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()

    @property
    def is_plain(self) -> bool:
        forms = (*self.columns.values(), self.label)
        return all(form == PLAIN for form in forms) and not (self.missing or self.not_missing)

    def form(self, column: int) -> Form:
        return self.columns.get(column, PLAIN)
