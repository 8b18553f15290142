"""Categories, whatever their letter case and spacing."""

import functools
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from ... import _native
from ..._base.warnings import warn
from ..categories import categories_by_column
from .formats import ColumnFormat
from .notation import Notation
from .spelling import comparison_key, quoted_list

# If this many values that differ only in case look like codes ("a", "aB"), case is significant.
_FEWEST_CASED_CODES = 10
_CASED_CODE = re.compile(r"[a-z]|\d*[a-z][a-z\d]*[A-Z]\w*")


class KnownCategories:
    def __init__(self, values: Sequence[str] | Sequence[int], keeps_marks: bool = False) -> None:
        """A model that reads only a column's words has no `values`, and needs `keeps_marks`."""
        self.values = values  # in the order of their codes
        self._keeps_marks = keeps_marks

    def format(self, notation: Notation) -> ColumnFormat:
        """Of the column whose categories these are."""
        texts = self._arrays[1]
        has_marks = notation.without_missing_categories(texts) is not texts
        return ColumnFormat("text", keeps_marks=self._keeps_marks or has_marks)

    @functools.cached_property
    def _spellings(self) -> dict[str, None]:
        return dict.fromkeys(map(str, self.values))

    @functools.cached_property
    def _arrays(self) -> tuple[pa.Array, pa.Array]:
        values = pa.array(self.values)
        return values, values.cast(pa.string())

    @property
    def are_text(self) -> bool:
        return bool(self.values) and isinstance(self.values[0], str)

    def keeps_spelling(self, text: str) -> bool:
        """Whether the text is a category's own spelling, or resembles none."""
        return text in self._spellings or self._match(text, None) == text

    def by_lower_case(self, notation: Notation) -> dict[str, int]:
        """The codes of the categories that any letter case finds, by their ASCII lower case."""
        return {
            text.encode().lower().decode(): code
            for code, text in enumerate(self._spellings)
            if self._by_key[_key(text)] and not notation.is_missing_category(text)
        }

    def coded(self, cells: pa.ChunkedArray) -> pa.DictionaryArray:
        """With null for each cell that is not spelt exactly as a category."""
        values, spellings = self._arrays
        return pa.DictionaryArray.from_arrays(
            pc.index_in(cells, spellings).combine_chunks(), values
        )

    def respelt(self, cells: pa.ChunkedArray, notation: Notation | None = None) -> pa.ChunkedArray:
        """With each cell as the one category that it resembles. Others stay, or become missing.

        If no cell changes, the result is `cells` itself. The cost follows the cells alone.
        """
        if not self.values:
            return (
                notation.without_missing_categories(cells)
                if notation and not self._keeps_marks
                else cells
            )
        known, never = self._spellings, notation.never_categories if notation else ()
        distinct = pc.unique(cells).cast(pa.large_string()).drop_null()
        texts = distinct.to_pylist()
        respelt = [
            text if text in known and text not in never else self._match(text, notation)
            for text in texts
        ]
        if respelt == texts:
            return cells
        positions = pc.index_in(cells.cast(pa.large_string()), distinct)
        return pa.chunked_array([pa.array(respelt, pa.string())]).take(positions)

    def _match(self, text: str, notation: Notation | None) -> str | None:
        if (tidy := _tidy(text)) != text and tidy and tidy in self._spellings:
            return tidy
        if notation and notation.is_missing_category(text):
            return None
        return self._by_key.get(_key(text)) or self._by_number.get(_number_key(text)) or text

    @functools.cached_property
    def _by_key(self) -> dict[str, str | None]:
        return _unambiguous(list(map(_key, self._spellings)), list(self._spellings))

    @functools.cached_property
    def _by_number(self) -> dict[str, str | None]:
        return _unambiguous(list(map(_number_key, self._spellings)), list(self._spellings))


def known_categories(owner: _native.ModelInfo | _native.Matrix) -> dict[int, KnownCategories]:
    """By position, for each column that has some."""
    if "c" not in owner.feature_types:
        return {}
    found = categories_by_column(owner)
    return {at: KnownCategories(values) for at, values in found.items() if values}


def _unambiguous(keys: list[str], categories: list[str]) -> dict[str, str | None]:
    """Each key's category, or None where several share it."""
    found: dict[str, str | None] = {}
    for key, category in zip(keys, categories):
        found[key] = None if key in found else category
    return found


def _tidy(category: str) -> str:
    # Some systems store a letter and its accent as two characters, which read the same as one.
    return unicodedata.normalize("NFC", category.strip())


def _key(category: str) -> str:
    # Typists end a word with a period, and fixed-width exports with NULs.
    return comparison_key(category.strip().rstrip(".\0")) or category


def _number_key(category: str) -> str:
    # A spreadsheet turns the code 007 into 7, and pandas turns it into 7.0.
    whole = category.strip().removesuffix(".0")
    return whole.lstrip("0") if whole.isdecimal() else category


def tidied(counts: Mapping[str, int]) -> Counter[str]:
    tidy: Counter[str] = Counter()
    for text, count in counts.items():
        tidy[_tidy(text) or text] += count
    return tidy


def commonest_spellings(owner: str, counts: Mapping[str, int]) -> list[str]:
    """One for each set of spellings that differ only in case or spacing, sorted."""
    counts = tidied(counts)
    spellings = sorted(counts)
    by_key: dict[str, list[str]] = {}
    for text in spellings:
        by_key.setdefault(_key(text), []).append(text)
    duplicates = [alike for alike in by_key.values() if len(alike) > 1]
    codes = sum(any(map(_CASED_CODE.fullmatch, alike)) for alike in duplicates)
    if not duplicates or codes >= _FEWEST_CASED_CODES:
        return spellings
    warn(
        f"{owner} has spellings that count as one, such as {quoted_list(duplicates[0][:2])}; "
        "declare it categorical if they differ"
    )
    return sorted(max(alike, key=counts.__getitem__) for alike in by_key.values())
