"""What is known of a column before it is read."""

import math
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .categories import KnownCategories
from .formats import ColumnFormat, Kind, kind_of

_NUMBERS_AND_TIMES: tuple[Kind, ...] = ("time", "clock", "number")


@dataclass(frozen=True)
class Expectation:
    kinds: tuple[Kind, ...] = (*_NUMBERS_AND_TIMES, "text")  # the kinds that the column may have
    merges_spellings: bool = True  # whether "Red" and "red " become one category
    finds_codes: bool = True  # whether digits with zeros in front may be categories
    is_label: bool = False
    trained: ColumnFormat | None = None  # the column's format in training
    categories: KnownCategories | None = None  # the column's categories in training

    @property
    def is_categorical(self) -> bool:
        return self.kinds == ("text",)

    @classmethod
    def like(cls, format: ColumnFormat, categories: KnownCategories | None = None) -> "Expectation":
        known = (
            (categories or KnownCategories([], format.keeps_marks))
            if format.kind == "text"
            else None
        )
        return cls((format.kind,), finds_codes=False, trained=format, categories=known)

    def takes_as_it_is(self, cell: object) -> bool:
        """Whether reading would neither change nor refuse the cell."""
        known = self.categories
        if isinstance(cell, str):
            return known is not None and known.keeps_spelling(cell)
        if cell is None or (isinstance(cell, float) and math.isnan(cell)):
            return True
        if known is not None:
            return not known.are_text
        return not (self.trained and self.trained.refuses_numbers)

    def check_typed(self, name: str, values: pa.ChunkedArray) -> None:
        """Raises a ValueError if a column that held times in training now has another type."""
        if (
            not (self.trained and self.trained.refuses_numbers)
            or kind_of(values.type) == self.trained.kind
        ):
            return
        if not pc.all(values.is_null(nan_is_null=True), min_count=0).as_py():
            raise ValueError(
                f"column '{name}' holds {values.type}, but held {self.trained.noun}s in training"
            )


ANYTHING = Expectation()
NUMBER_OR_TIME = Expectation(_NUMBERS_AND_TIMES, finds_codes=False)
NUMBER = Expectation(("number",), finds_codes=False)
CATEGORICAL = Expectation(("text",), merges_spellings=False)
LABEL = Expectation(("time", "number", "text"), finds_codes=False, is_label=True)
