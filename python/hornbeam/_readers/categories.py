"""Matches the categories in a file to those that a model knows."""

import functools
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from .names import loose


class KnownCategories:
    def __init__(self, values: pa.Array) -> None:
        self.values = values  # text or integers, in the order of their codes
        self.spellings = values.cast(pa.string())

    def codes(self, cells: pa.ChunkedArray) -> tuple[pa.Array, list[str]]:
        """Of the one known value that each cell is or resembles, and the cells that have none."""
        cells = cells.combine_chunks()
        codes = pc.index_in(cells, self.spellings)
        if codes.null_count == cells.null_count:
            return codes, []
        strangers = pc.unique(cells.filter(codes.is_null())).drop_null()
        texts = strangers.to_pylist()
        matches = [self._code_of_essence.get(_essence(text)) for text in texts]
        respelt = pa.array(matches, codes.type).take(pc.index_in(cells, strangers))
        unseen = [text for text, code in zip(texts, matches) if code is None]
        return pc.coalesce(codes, respelt), unseen

    @functools.cached_property
    def _code_of_essence(self) -> dict[str, int | None]:
        """None where several categories share it."""
        codes: dict[str, int | None] = {}
        for code, essence in enumerate(map(_essence, self.spellings.to_pylist())):
            codes[essence] = None if essence in codes else code
        return codes


def _essence(category: str) -> str:
    # A spreadsheet turns the code 007 into 7, and pandas turns it into 7.0.
    whole = category.removesuffix(".0")
    return whole.lstrip("0") if whole.isdecimal() else _loose_value(category)


def _loose_value(category: str) -> str:
    # Typists end a word with a period, and fixed-width exports with NULs.
    return loose(category.rstrip(".\0") or category)


def warn_of_near_twins(owner: str, categories: Collection[str]) -> None:
    seen: dict[str, str] = {}
    for value in categories:
        twin = seen.setdefault(_loose_value(value), value)
        if twin != value:
            warn(f"{owner} has both '{twin}' and '{value}', which count as different")
            return
