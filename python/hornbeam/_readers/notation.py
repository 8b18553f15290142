"""How the files spell their values, missing ones above all."""

import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .options import ReadingOptions

# Missing in any column, in any letter case.
_MISSING = ("", "na", "n/a", "nan", "null", "#n/a", "<na>", "\\n", "nat", "?")
# These could be categories, so they are missing only among numbers and dates.
_MISSING_AMONG_NUMBERS = (
    *("none", "nil", "missing", "unknown", "n.a.", "-nan", ".", "-", "--", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)


class Converter(NamedTuple):
    """Turns any block of one column into values of `type`."""

    type: pa.DataType
    convert: Callable[[pa.ChunkedArray], pa.ChunkedArray]


class Notation:
    def __init__(self, options: ReadingOptions, decimal: str | None, trusts_points: bool) -> None:
        self.options = options
        self.decimal = decimal  # None if the files do not settle it
        self.trusts_points = trusts_points  # whether 1.234 is a fraction whatever its column holds
        self._missing_text, self._missing_numbers = (
            pc.ascii_lower(pa.array([*usual, *options.missing], pa.string()))
            for usual in (_MISSING, _MISSING + _MISSING_AMONG_NUMBERS)
        )

    def text_converter(self, known: Collection[str] = ()) -> Converter:
        """`known` categories are never missing."""
        spared = [value for value in known if value and value.lower() in _MISSING]
        kept = pa.array([*self.options.not_missing, *spared], pa.string())
        return Converter(
            pa.string(), lambda cells: _composed(_without(cells, self._missing_text, kept))
        )

    def present(self, cells: pa.ChunkedArray) -> pa.ChunkedArray:
        """With null for each cell that is missing if the column is numbers or dates."""
        return _without(cells, self._missing_numbers)


def is_missing_number(cell: str) -> bool:
    return cell.lower() in _MISSING + _MISSING_AMONG_NUMBERS


def _composed(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    """Some systems store a letter and its accent as two characters, which read the same as one."""
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        return cells
    distinct = pc.unique(cells).drop_null()
    texts = pa.array([unicodedata.normalize("NFC", text) for text in distinct.to_pylist()])
    return texts.take(pc.index_in(cells, distinct))


def _without(cells: pa.ChunkedArray, marks: pa.Array, spared: Sequence = ()) -> pa.ChunkedArray:
    is_missing = pc.is_in(pc.ascii_lower(cells), marks)
    if len(spared) > 0:
        is_missing = pc.and_not(is_missing, pc.is_in(cells, spared))
    return pc.if_else(is_missing, None, cells) if pc.any(is_missing).as_py() else cells
