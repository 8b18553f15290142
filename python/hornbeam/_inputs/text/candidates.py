"""The candidate types of a text column. Each accepts blocks of cells until one does not fit."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Protocol

import pyarrow as pa
import pyarrow.compute as pc

from ..._base.warnings import warn
from .categories import KnownCategories, commonest_spellings, tidied
from .dates import DURATION, TIMESTAMP
from .expectation import Expectation
from .formats import ColumnFormat, Converter, Kind
from .misparsed import PADDED_CODE, check_categories
from .notation import Notation
from .numbers import has_match, is_currency, is_unit, split_units, unit_key

# Says where a column first has a value, for a message.
Describe = Callable[[str], str]

_TYPES = {"number": pa.float64(), "time": TIMESTAMP, "clock": DURATION}
# The types that Arrow parses quickly by itself.
_PLAIN_TYPES = {"number": [pa.float64()], "time": [TIMESTAMP, pa.timestamp("us", "UTC")]}
_MOST_CODES = 50_000
# A category is held as a Python string, and a few times over in the engine's dictionaries.
_CATEGORY_COPIES = 6
_CATEGORY_BYTES = 200


class Candidate(Protocol):
    def fits(self, cells: pa.ChunkedArray) -> bool: ...

    def converter(self, describe: Describe) -> Converter: ...


def parsed(cells: pa.ChunkedArray, kind: pa.DataType) -> pa.ChunkedArray | None:
    try:
        cells.slice(0, 100).cast(kind)  # failing is slow, so fail early
        return cells.cast(kind)
    except pa.ArrowInvalid:
        return None


class MachineWritten:
    """Numbers or times as programs write them, or nothing but missing values."""

    def __init__(self, expected: Expectation, notation: Notation, takes_codes: bool) -> None:
        self._expected, self._notation, self._takes_codes = expected, notation, takes_codes
        self._types = [plain for kind in expected.kinds for plain in _PLAIN_TYPES.get(kind, ())]
        self._is_whole = expected.trained is None
        self._has_marks = bool(notation.missing)  # whether some cells may mark missing values
        self._has_values = self._has_words = False
        self._are_digits = True

    def fits(self, cells: pa.ChunkedArray) -> bool:
        if self._expected.trained and self._expected.trained.is_empty:
            return True
        if not self._has_marks and cells.null_count == 0 and pa.float64() in self._types:
            numbers = parsed(cells, pa.float64())
            if numbers is not None and not pc.any(pc.is_nan(numbers)).as_py():
                self._types, self._has_values = [pa.float64()], True
                return self._are_plain_numbers(cells)
        present = self._notation.present(cells)
        self._has_marks |= present is not cells
        self._is_whole &= present.null_count == 0
        if present.null_count == len(present):
            words = pc.unique(cells).drop_null().to_pylist()
            self._has_words |= not all(map(self._notation.is_missing_category, words))
            return True
        self._has_values = True
        self._types = [plain for plain in self._types if parsed(present, plain) is not None]
        return (
            self._are_plain_numbers(present) if pa.float64() in self._types else bool(self._types)
        )

    def _are_plain_numbers(self, cells: pa.ChunkedArray) -> bool:
        if not self._takes_codes:
            self._are_digits = self._are_digits and _are_digits(cells)
            if self._are_digits and has_match(
                cells.filter(pc.starts_with(cells, "0")), PADDED_CODE
            ):
                return False
        self._is_whole = self._is_whole and parsed(cells, pa.int64()) is not None
        trusts_points = self._notation.decimal_for(self._expected.trained)[1]
        return trusts_points or not pc.any(pc.match_substring(cells, ".")).as_py()

    @property
    def holds_only_words(self) -> bool:
        """Whether all cells are words like "unknown", which mean missing only among numbers."""
        return self._has_words and not self._has_values

    def converter(self, describe: Describe) -> Converter:
        notation = self._notation
        kind: Kind = "number" if pa.float64() in self._types else self._expected.kinds[0]
        if not self._has_values:
            empty = _TYPES[kind]
            return Converter(
                ColumnFormat(kind, is_empty=True),
                empty,
                lambda cells: pa.chunked_array([pa.nulls(len(cells), empty)]),
            )
        plain, result = self._types[0], TIMESTAMP
        format = ColumnFormat("time", order=notation.date_order, refuses_numbers=True)
        if plain == pa.float64():
            result = plain = pa.int64() if self._is_whole else plain
            decimal = notation.decimal_for(self._expected.trained)[0]
            # A decimal point is the default, so it is recorded only for semicolon-separated files.
            format = ColumnFormat(
                decimal=decimal if decimal == "," or ";" in notation.separators else None
            )
        if self._has_marks:
            return Converter(
                format, result, lambda cells: notation.present(cells).cast(plain).cast(result)
            )
        return Converter(format, result, lambda cells: cells.cast(plain).cast(result))


def _are_digits(cells: pa.ChunkedArray) -> bool:
    return pc.all(pc.ascii_is_decimal(cells), min_count=0).as_py()


class HumanWritten:
    """Values such as "$1,200" or "3 May 2024". `preferred` decides if several `variants` fit."""

    def __init__(
        self,
        expected: Expectation,
        notation: Notation,
        variants: Sequence[tuple[Kind, str]],
        preferred: Callable[[Kind], str | None],
    ) -> None:
        self._trained, self._notation = expected.trained, notation
        self._variants, self._preferred = list(variants), preferred
        # None until the first number is seen, and empty if that had no unit.
        self._unit: str | None = None
        if self._trained and self._trained.unit and is_currency(self._trained.unit):
            self._unit = self._trained.unit
        self._has_points = False
        self._difference: tuple[str, pa.Scalar, pa.Scalar] | None = None
        self._latest: tuple[pa.Array, dict[tuple[Kind, str], pa.Array]] | None = None
        self.rejected_cell = ""  # the cell that ruled out the last variant

    def _format(self, variant: tuple[Kind, str]) -> ColumnFormat:
        return ColumnFormat.written(*variant, self._unit or None)

    def _distinct(self, cells: pa.ChunkedArray) -> tuple[pa.Array, pa.Array]:
        """The distinct cells that are not missing: as they stand, and trimmed."""
        distinct = pc.unique(cells)
        present = self._notation.present(distinct)
        return distinct.filter(present.is_valid()), present.drop_null()

    def fits(self, cells: pa.ChunkedArray) -> bool:
        distinct, texts = self._distinct(cells)
        split = None
        if any(kind == "number" for kind, _ in self._variants):
            self._note_unit(*(split := split_units(texts)))
            self._has_points = self._has_points or has_match(texts, r"\d\.\d")
        values = {variant: self._format(variant).read(texts, split) for variant in self._variants}
        self._variants = [variant for variant in self._variants if values[variant].null_count == 0]
        if not self._variants:
            last = max(pc.index(each.is_null(), True).as_py() for each in values.values())
            self.rejected_cell = distinct[last].as_py()
            return False
        if self._difference is None and len(competing := self._competing()) == 2:
            first, second = (values[variant] for variant in competing)
            if (differs := pc.index(pc.not_equal(first, second), True).as_py()) >= 0:
                self._difference = distinct[differs].as_py(), first[differs], second[differs]
        self._latest = distinct, values
        return True

    def _competing(self) -> list[tuple[Kind, str]]:
        return [variant for variant in self._variants if variant[0] == self._variants[0][0]]

    def _note_unit(self, numbers: pa.Array, units: pa.Array) -> None:
        """Takes the column's unit from its first number, or a currency sign from any cell."""
        if self._unit is None:
            tells = pc.or_(pc.not_equal(units, ""), pc.match_substring_regex(numbers, "[1-9]"))
            if (first := pc.index(tells, True).as_py()) < 0:
                return
            unit, trained = units[first].as_py(), self._trained
            is_expected = trained is None or unit_key(unit) == unit_key(trained.unit or "")
            self._unit = unit if is_unit(unit) and is_expected else ""
        if not self._unit and not (self._trained and self._trained.unit):
            self._unit = next(filter(is_currency, pc.unique(units)[:100].to_pylist()), "")

    def converter(self, describe: Describe) -> Converter:
        competing, notation, trained = self._competing(), self._notation, self._trained
        kind = competing[0][0]
        settled = competing[0][1] if len(competing) == 1 else self._preferred(kind)
        if settled is None and self._difference:
            cell, first, second = self._difference
            raise notation.error(f"{describe(cell)}, which may mean {first} or {second}", kind)
        if trained and trained.order not in (None, settled) and not notation.date_order:
            warn(f"{describe('')} cannot be {trained.order} as in training, so it is {settled}")
        variant = (kind, settled or competing[0][1])
        format, latest = self._format(variant), self._latest

        def convert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
            distinct, texts = self._distinct(cells)
            # A frame is one block, which `fits` has just parsed.
            values = latest[1][variant] if latest and distinct == latest[0] else format.read(texts)
            return pa.chunked_array([values]).take(pc.index_in(cells, distinct))

        if kind != "number":
            return Converter(
                ColumnFormat(kind, order=settled, refuses_numbers=True), _TYPES[kind], convert
            )
        stored = dataclasses.replace(
            format,
            decimal=settled,
            has_thousands_points=settled == "," and self._has_points,
            has_own_decimal=bool(settled and not trained and notation.decimal_marks - {settled}),
        )
        return Converter(stored, _TYPES[kind], convert)


class AnyText:
    """Any text, read as categories. It counts how often each occurs."""

    def __init__(self, name: str, expected: Expectation, notation: Notation) -> None:
        self._name, self._expected, self._notation = name, expected, notation
        self.counts: Counter[str] = Counter()
        self.bytes = 0  # the memory that the categories will take
        self._has_nulls = False
        self.known: KnownCategories | None = None  # set by `converter`

    def fits(self, cells: pa.ChunkedArray) -> bool:
        self._has_nulls |= cells.null_count > 0
        distinct, counts = pc.value_counts(cells.drop_null()).flatten()
        texts = distinct.to_pylist()
        fresh = [text for text in texts if text not in self.counts]
        self.bytes += _CATEGORY_BYTES * len(fresh) + _CATEGORY_COPIES * sum(map(len, fresh))
        self.counts.update(dict(zip(texts, counts.to_pylist())))
        return True

    def check(self, describe: Describe) -> None:
        if not self._expected.is_categorical:
            check_categories(self.counts, self._notation, describe)

    def converter(self, describe: Describe) -> Converter:
        self.check(describe)
        expected, notation = self._expected, self._notation
        is_verbatim = not notation.separators and expected.is_categorical
        # Where a table has nulls of its own, NA may well be North America.
        keeps_marks = not notation.separators and (self._has_nulls or expected.is_label)
        counts = {
            text: count
            for text, count in self.counts.items()
            if text not in notation.never_categories
            and (
                is_verbatim
                or (keeps_marks and text.strip())
                or not notation.is_missing_category(text)
            )
        }
        if expected.merges_spellings:
            spellings = commonest_spellings(f"column '{self._name}'", counts)
        else:
            spellings = sorted(counts if is_verbatim else tidied(counts))
        self.known = KnownCategories(spellings)
        return category_converter(self.known, notation)


def category_converter(known: KnownCategories, notation: Notation) -> Converter:
    return Converter(
        known.format(notation), pa.string(), lambda cells: known.respelt(cells, notation)
    )


class PaddedCodes(AnyText):
    """Digits with zeros in front, such as postcodes: categories if they repeat, else numbers."""

    def fits(self, cells: pa.ChunkedArray) -> bool:
        is_code = _are_digits(self._notation.present(cells))
        return is_code and super().fits(cells) and len(self.counts) <= _MOST_CODES

    def check(self, describe: Describe) -> None:
        pass

    def converter(self, describe: Describe) -> Converter:
        counts = [n for text, n in self.counts.items() if text.strip().isdecimal()]
        if 2 * len(counts) <= sum(counts):
            return super().converter(describe)
        present = self._notation.present
        return Converter(
            ColumnFormat(), pa.float64(), lambda cells: present(cells).cast(pa.float64())
        )
