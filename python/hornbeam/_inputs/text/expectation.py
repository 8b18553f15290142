"""What is known of a column before it is read."""

from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from .categories import KnownCategories
from .forms import Form, Kind, kind_of

_MEASURES: tuple[Kind, ...] = ("time", "clock", "number")


@dataclass(frozen=True)
class Expectation:
    kinds: tuple[Kind, ...] = (*_MEASURES, "text")  # that it may be
    merges_spellings: bool = True
    finds_codes: bool = True  # whether digits with zeros in front may be categories
    is_label: bool = False
    trained: Form | None = None  # as training read it
    categories: KnownCategories | None = None  # that training found

    @property
    def is_declared(self) -> bool:
        return self.kinds == ("text",)

    @classmethod
    def like(cls, form: Form, categories: KnownCategories | None = None) -> "Expectation":
        known = (categories or KnownCategories([])) if form.kind == "text" else None
        return cls((form.kind,), finds_codes=False, trained=form, categories=known)

    def check_typed(self, name: str, values: pa.ChunkedArray) -> None:
        """Raises a ValueError if a column that needs no reading cannot be what training's was."""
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
MEASURE = Expectation(_MEASURES, finds_codes=False)
NUMBER = Expectation(("number",), finds_codes=False)
DECLARED = Expectation(("text",), merges_spellings=False)
LABEL = Expectation(("time", "number", "text"), finds_codes=False, is_label=True)
