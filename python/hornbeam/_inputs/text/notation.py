"""What holds for all the columns of a table: marks of missing values, and the user's options."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import pyarrow as pa
import pyarrow.compute as pc

from .formats import ColumnFormat, is_number
from .numbers import parse_numbers, split_units

# Missing in any column, in any letter case.
_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "nat", "?")
# These could be categories, so they are missing only among numbers and dates.
_MISSING_AMONG_NUMBERS = (
    *("none", "nil", "missing", "unknown", "n.a.", "-nan", ".", "-", "--", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)

SAMPLED_ROWS = 1000  # searched to find a table's decimal mark


@dataclass(frozen=True)
class Notation:
    missing: Sequence[str] = ()  # besides the usual marks
    not_missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    # The separators of delimited files, whose cells are trimmed and never null. Otherwise empty.
    separators: frozenset[str] = frozenset()
    find_decimal_marks: Callable[[], set[str]] = set
    # What the user can do about each kind of problem.
    advice: Mapping[str, str] = field(default_factory=dict)

    def error(self, problem: str, topic: str) -> ValueError:
        return ValueError(f"{problem}; {self.advice[topic]}" if topic in self.advice else problem)

    @functools.cached_property
    def decimal_marks(self) -> set[str]:
        """The decimal marks that the first rows use."""
        return self.find_decimal_marks()

    def decimal_for(self, trained: ColumnFormat | None) -> tuple[str | None, bool]:
        """The decimal mark to prefer if both fit, and whether "1.234" may be read as a fraction."""
        if self.decimal:
            return self.decimal, self.decimal == "."
        # Semicolons separate the cells where commas mark the decimals.
        trusts_points = ";" not in self.separators
        if trained and trained.decimal and not self._is_saved_otherwise(trained):
            takes_points = trusts_points and not trained.has_thousands_points
            return trained.decimal, trained.decimal == "." or takes_points
        if self.decimal_marks == {"."}:
            return ".", True
        if self.decimal_marks == {","}:
            return None if "," in self.separators else ",", False
        return None, trusts_points

    def _is_saved_otherwise(self, trained: ColumnFormat) -> bool:
        """Whether this is a file whose decimal mark is not that of training's."""
        if not self.separators or trained.has_own_decimal:
            return False
        return len(self.decimal_marks) == 1 and trained.decimal not in self.decimal_marks

    @functools.cached_property
    def _marks(self) -> set[str]:
        return {*_MISSING, *(mark.lower() for mark in self.missing)}

    @functools.cached_property
    def _marks_among_numbers(self) -> pa.Array:
        return pc.ascii_lower(pa.array([*_MISSING, *_MISSING_AMONG_NUMBERS, *self.missing]))

    @functools.cached_property
    def never_categories(self) -> set[str]:
        """The texts that count as missing even if a model knows them as categories."""
        return {*self.missing, *([""] if self.separators else [])} - {*self.not_missing}

    @property
    def missing_categories(self) -> set[str]:
        """In lower case."""
        return self._marks - {mark.lower() for mark in self.not_missing}

    def is_missing_category(self, cell: str) -> bool:
        return cell.strip().lower() in self._marks and cell.strip() not in self.not_missing

    def without_missing_categories(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """`cells` itself if none is a mark."""
        texts = cells.cast(pa.large_string())
        marks = pa.array(self.missing_categories, pa.large_string())
        is_mark = pc.is_in(pc.ascii_lower(pc.utf8_trim_whitespace(texts)), marks)
        return (
            pc.if_else(is_mark, None, texts).cast(pa.string()) if pc.any(is_mark).as_py() else cells
        )

    def is_missing_number(self, cell: str) -> bool:
        return cell.lower() in self._marks or cell.lower() in _MISSING_AMONG_NUMBERS

    def present(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """Trimmed, with null for each cell that is missing if the column is numbers or dates."""
        cells = cells if self.separators else pc.utf8_trim_whitespace(cells)
        is_missing = pc.is_in(pc.ascii_lower(cells), self._marks_among_numbers)
        return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells

    @functools.cached_property
    def missing_numbers(self) -> list[float]:
        """The user's marks that are numbers, which are missing however they are written."""
        if not self.missing:
            return []
        marks = split_units(pa.array(self.missing, pa.string()))[0]
        return parse_numbers(marks, ".").drop_null().to_pylist()

    def without_missing_numbers(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        if not self.missing_numbers or not is_number(values.type):
            return values
        exact = values.type if values.type == pa.float32() else pa.float64()
        marks = pa.array(self.missing_numbers, exact)
        return pc.if_else(pc.is_in(values.cast(exact, safe=False), marks), None, values)
