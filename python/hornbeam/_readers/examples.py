"""Rows of features, with their labels, in batches from files of any format."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from ..core import Booster, DMatrix
from .categories import KnownCategories, warn_of_near_twins
from .cells import Kind
from .libsvm import LibsvmFiles
from .names import listing
from .options import BATCH_BYTES, LIBRARY_BYTES
from .tables import TableFiles, kind_of

# A category is held as a Python string, and a few times over in the engine's dictionaries.
_CATEGORY_COPIES = 6
_CATEGORY_BYTES = 200


class Batch(NamedTuple):
    rows: int
    features: Any  # Arrow's table, or the engine's for LIBSVM
    labels: pa.ChunkedArray | None = None  # numbers or text, with no nulls
    label_spellings: pa.ChunkedArray | None = None  # if the file is text
    weights: np.ndarray | None = None
    query_ids: np.ndarray | None = None


class Examples(ABC):
    name: str  # of the files, for messages
    label_name: str  # for messages
    columns: int

    @abstractmethod
    def reserved_bytes(self) -> int:
        """The most memory that reading adds to the process. Finding out may take a pass."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """One pass. No batch is empty."""


@dataclass
class Features:
    """The columns to read. One whose kind is None is read as whatever it is."""

    names: Sequence[str]
    kinds: Sequence[Kind | None]
    # By position. These columns come as codes, and other values in them are missing.
    categories: dict[int, KnownCategories] = field(default_factory=dict)
    # Whether a column of no stated kind must be numbers or dates.
    refuses_text: bool = False


def features_known_to(owner: Booster | DMatrix, names: Sequence[str]) -> Features:
    """The named columns, to be read as a model or a matrix holds its own."""
    has_categories = "c" in (owner.feature_types or ())
    dictionaries = owner.get_categories(export_to_arrow=True).to_arrow() if has_categories else []
    categories = {
        position: KnownCategories(values)
        for position, (_, values) in enumerate(dictionaries)
        if values is not None and len(values) > 0
    }
    kinds: list[Kind | None] = ["text" if at in categories else None for at in range(len(names))]
    return Features(names, kinds, categories, refuses_text=True)


def features_besides(
    files: TableFiles, left_out: Sequence[str], categorical: Sequence[str] = ()
) -> Features:
    files.warn_of_unnamed_columns()
    unwanted, as_text = set(files.find(left_out)), set(files.find(categorical))
    names = [name for name in files.names if name not in unwanted]
    if not names:
        raise ValueError(f"{files.name}: no column is left to learn from")
    return Features(names, ["text" if name in as_text else None for name in names])


class TableExamples(Examples):
    def __init__(
        self,
        files: TableFiles,
        features: Features,
        label: str | None = None,
        label_kind: Kind | None = None,
        weight: str | None = None,
    ) -> None:
        self.name, self.label_name = files.name, f"the label '{label}'"
        self.columns = len(features.names)
        self._files, self._features = files, features
        self._label, self._weight = label, weight
        self._names = files.find(features.names)
        kinds = list(features.kinds)
        roles: list[tuple[str | None, Kind | None]] = [(label, label_kind), (weight, "number")]
        for name, kind in roles:
            if name is not None:
                self._names += files.find([name])
                kinds.append(kind)
        known = {
            self._names[at]: it.spellings.to_pylist() for at, it in features.categories.items()
        }
        self._converters = files.converters(self._names, kinds, known)
        for at, kind in enumerate(features.kinds):
            if features.refuses_text and kind is None and self._converters[at].type == pa.string():
                [self._converters[at]] = files.converters([self._names[at]], ["number"], {})
        self.kinds = [kind_of(converter.type) for converter in self._converters[: self.columns]]
        self.has_text_labels = False
        if label is not None:
            label_type = self._converters[self.columns].type
            if pa.types.is_temporal(label_type):
                raise ValueError(
                    f"{self.name}: {self.label_name} holds dates or times; it must be numbers or "
                    "classes"
                )
            self.has_text_labels = label_type == pa.string()

        self._found: dict[int, dict[str, None]] = {
            at: {}
            for at, kind in enumerate(self.kinds)
            if kind == "text" and at not in features.categories
        }
        self._category_bytes = 0
        self._has_found_all = False
        self._warned: set[int] = set()

    def reserved_bytes(self) -> int:
        if self._found and not self._has_found_all:
            for block in self._files.blocks([self._names[at] for at in self._found]):
                for at, cells in zip(self._found, block.columns):
                    self._note_categories(at, self._converters[at].convert(cells))
            self._end_search()
        return LIBRARY_BYTES + self._files.reading_bytes() + self._category_bytes

    def features_for_others(self) -> Features:
        """How to read other files in the same way, once a pass over these has ended."""
        categories = {
            at: KnownCategories(pa.array(sorted(found), pa.string()))
            for at, found in self._found.items()
        }
        return Features(self._features.names, self.kinds, categories)

    def batches(self) -> Iterator[Batch]:
        for cells, place_of in self._files.blocks(self._names):
            values = [converter.convert(part) for converter, part in zip(self._converters, cells)]
            spellings = cells if self._files.is_text else [None] * len(cells)
            batch = Batch(len(values[0]), self._feature_table(values[: self.columns]))
            if self._label is not None:
                labels, written = values[self.columns], spellings[self.columns]
                self._check_present(self.label_name, labels, written, place_of)
                batch = batch._replace(labels=labels, label_spellings=written)
            if self._weight is not None:
                batch = batch._replace(weights=self._weights(values[-1], place_of))
            yield batch
        self._end_search()

    def _end_search(self) -> None:
        if not self._has_found_all:
            self._has_found_all = True
            for at, found in self._found.items():
                warn_of_near_twins(f"column '{self._names[at]}'", found)

    def _feature_table(self, columns: list[Any]) -> pa.Table:
        for at, known in self._features.categories.items():
            codes, unseen = known.codes(columns[at])
            columns[at] = pa.DictionaryArray.from_arrays(codes, known.values)
            if unseen and at not in self._warned:
                self._warned.add(at)
                warn(
                    f"column '{self._names[at]}' has categories unseen in training, which count "
                    f"as missing, such as {listing(unseen[:3])}"
                )
        if not self._has_found_all:
            for at in self._found:
                self._note_categories(at, columns[at])
        return pa.table(columns, names=list(self._features.names))

    def _note_categories(self, at: int, values: pa.ChunkedArray) -> None:
        found = self._found[at]
        fresh = [text for text in pc.unique(values).drop_null().to_pylist() if text not in found]
        found.update(dict.fromkeys(fresh))
        self._category_bytes += sum(_CATEGORY_BYTES + _CATEGORY_COPIES * len(t) for t in fresh)
        limit = self._files.options.memory_limit
        # A limit that is too small for any data is refused later, with the size that would do.
        if limit is not None and self._category_bytes > max(limit // 4, LIBRARY_BYTES // 8):
            largest = max(self._found, key=lambda other: len(self._found[other]))
            problem = (
                f"{self.name}: column '{self._names[largest]}' has at least "
                f"{len(self._found[largest]):,} categories, too many for the memory limit"
            )
            advice = "raise that, or leave the column out with --ignore"
            raise ValueError(self._files.options.advised(problem, advice))

    def _weights(self, values: pa.ChunkedArray, place_of: Callable[[int], str]) -> np.ndarray:
        role = f"the weight '{self._weight}'"
        self._check_present(role, values, None, place_of)
        weights = as_floats(values)
        if len(negative := np.flatnonzero(weights < 0)) > 0:
            raise ValueError(f"{place_of(negative[0])}: {role} is negative")
        return weights

    def _check_present(
        self,
        role: str,
        values: pa.ChunkedArray,
        spellings: pa.ChunkedArray | None,
        place_of: Callable[[int], str],
    ) -> None:
        unusable = values.is_null()
        if pa.types.is_floating(values.type):
            unusable = pc.invert(pc.is_finite(values.cast(pa.float64()))).fill_null(True)
        if (row := pc.index(unusable, True).as_py()) < 0:
            return
        fault = "infinite" if values[row].as_py() in (np.inf, -np.inf) else "missing"
        problem = f"{place_of(row)}: {role} is {fault}"
        if spellings is not None and values.type == pa.string() and spellings[row].as_py():
            advice = f"if '{spellings[row]}' is a class, say so with --not-missing"
            problem = self._files.options.advised(problem, advice)
        raise ValueError(problem)


def as_floats(values: pa.ChunkedArray) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy()


class LibsvmExamples(Examples):
    """With `columns`, the rows have that width, and entries beyond it are dropped."""

    label_name = "the label"

    def __init__(self, files: LibsvmFiles, columns: int = -1) -> None:
        self.name = files.name
        self.columns = max(columns, 0)
        self._files = files
        self._has_whole_labels = True
        for data, path, rows_before in files.blocks(columns):
            labels = data.label
            assert labels is not None
            if len(unusable := np.flatnonzero(~np.isfinite(labels))) > 0:
                row = rows_before + unusable[0] + 1
                raise ValueError(f"{path}: row {row}: the label is {labels[unusable[0]]}")
            self._has_whole_labels &= bool(((labels % 1 == 0) & (abs(labels) < 2**53)).all())
            self.columns = max(self.columns, data.features.columns)

    def reserved_bytes(self) -> int:
        return LIBRARY_BYTES + BATCH_BYTES

    def batches(self) -> Iterator[Batch]:
        for data, _, _ in self._files.blocks(self.columns):
            labels = pa.chunked_array([data.label])
            yield Batch(
                data.features.rows,
                data.features,
                labels.cast(pa.int64()) if self._has_whole_labels else labels,
                weights=data.weight,
                query_ids=data.qid,
            )
