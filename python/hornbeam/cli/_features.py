"""Reads a file's columns the way a model expects them."""

from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from ._cells import Kind
from ._sources import TableFile, loose
from ._terminal import listing


def read_features(
    file: TableFile,
    names: Sequence[str],
    kinds: Sequence[Kind | None],
    categories: Mapping[str, Collection[str]],
) -> pa.Table:
    """The named columns, with categories spelt as they were in training."""
    columns = []
    for name, found, kind in zip(names, file.find(names), kinds):
        values = file.column(found, kind, categories.get(name, ()))
        if kind == "text" and name in categories:
            values, unseen = respell(values, categories[name])
            if unseen:
                warn(
                    f"column '{name}' has categories unseen in training, "
                    f"which count as missing: {listing(unseen, 3)}"
                )
        columns.append(values)
    return pa.table(columns, names=list(names))


def respell(values: pa.ChunkedArray, known: Collection[str]) -> tuple[pa.ChunkedArray, list[str]]:
    """Spells each value as the one known value that it resembles, and lists those with none."""
    distinct = pc.unique(values).drop_null()
    known = set(known)
    strangers = [value for value in distinct.to_pylist() if value not in known]
    if not strangers:
        return values, []
    similar: dict[str, list[str]] = {}
    for value in known:
        similar.setdefault(_essence(value), []).append(value)
    matches = {value: similar.get(_essence(value), []) for value in strangers}
    respelt = {value: found[0] for value, found in matches.items() if len(found) == 1}
    spellings = pa.array([respelt.get(value, value) for value in distinct.to_pylist()], pa.string())
    unseen = [value for value in strangers if value not in respelt]
    return spellings.take(pc.index_in(values, distinct)), unseen


def _essence(category: str) -> str:
    # A spreadsheet turns the code 007 into 7, and pandas turns it into 7.0.
    whole = category.removesuffix(".0")
    return whole.lstrip("0") if whole.isdecimal() else loose(category)


def warn_of_near_twins(name: str, categories: Collection[str]) -> None:
    seen: dict[str, str] = {}
    for value in categories:
        twin = seen.setdefault(loose(value), value)
        if twin != value:
            warn(f"column '{name}' has both '{twin}' and '{value}', which count as different")
            return
