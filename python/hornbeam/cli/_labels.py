"""Works out the task from the label, and turns labels into numbers."""

from collections import Counter
from collections.abc import Iterable
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._inputs.text.spelling import quoted_list
from .._io.examples import Batch, as_floats

# Up to this many distinct whole numbers are taken for classes.
_MOST_GUESSED_CLASSES = 20
_MOST_CLASSES = 1000


class QueryCounter:
    """Numbers the runs of rows that have the same query id."""

    def __init__(self) -> None:
        self.count = 0
        self._last_id: int | None = None

    def number(self, query_ids: np.ndarray) -> np.ndarray:
        starts = np.append(query_ids[0] != self._last_id, query_ids[1:] != query_ids[:-1])
        numbers = self.count - 1 + np.cumsum(starts)
        self.count, self._last_id = int(numbers[-1]) + 1, query_ids[-1]
        return numbers


class LabelCounts:
    """Counts rows, groups, queries and each label, until the labels are too many to be classes."""

    def __init__(self, name: str, batches: Iterable[Batch], are_numbered: bool) -> None:
        """Queries that are not numbered from 0 are runs of rows."""
        self.name = name  # for messages
        self.rows = 0
        self.counts: Counter[Any] = Counter()
        self.spellings: dict[Any, str] = {}  # the first of each, if the files are text
        self.type = pa.null()
        queries, self.groups = QueryCounter(), 0
        for batch in batches:
            self.rows += batch.rows
            if batch.query_ids is not None:
                queries.number(batch.query_ids)
            if are_numbered:
                units: Any = batch.groups if batch.query_ids is None else batch.query_ids
                self.groups = max(self.groups, int(units.max()) + 1)
            if len(self.counts) <= _MOST_CLASSES:
                self._count(_comparable(batch.labels), batch.label_spellings)
        self.queries = queries.count
        self.groups = self.groups or self.queries

    def _count(self, labels: pa.ChunkedArray, spellings: pa.ChunkedArray | None) -> None:
        self.type = labels.type
        distinct, counts = pc.value_counts(labels)[: _MOST_CLASSES + 1].flatten()
        values = distinct.to_pylist()
        if spellings is not None and any(value not in self.counts for value in values):
            firsts = spellings.take(pc.index_in(distinct, labels.combine_chunks()))
            self.spellings = dict(zip(values, firsts.to_pylist())) | self.spellings
        self.counts.update(dict(zip(values, counts.to_pylist())))

    def looks_like_classes(self) -> bool:
        if self.type == pa.string() or len(self.counts) == 2:
            return True
        is_few = 2 < len(self.counts) <= min(_MOST_GUESSED_CLASSES, self.rows // 2)
        return is_few and all(value == round(value) for value in self.counts)


def _comparable(labels: pa.ChunkedArray) -> pa.ChunkedArray:
    """Arrow tells -0.0 from 0.0."""
    is_float = pa.types.is_floating(labels.type)
    return pa.chunked_array([as_floats(labels) + 0.0]) if is_float else labels


class Classes:
    """The distinct labels in ascending order, and `names`: the same as the user wrote them."""

    def __init__(self, label_counts: LabelCounts) -> None:
        if len(label_counts.counts) < 2:
            raise ValueError(
                f"{label_counts.name} has only one class, {quoted_list(label_counts.counts)}"
            )
        if len(label_counts.counts) > _MOST_CLASSES:
            raise ValueError(
                f"{label_counts.name} has too many different values, such as "
                f"{quoted_list(list(label_counts.counts)[:3])}; "
                f"the limit is {_MOST_CLASSES:,} classes"
            )
        self.names: list[Any] = sorted(label_counts.counts)
        self.sizes = [label_counts.counts[value] for value in self.names]
        self._values = pa.array(self.names, label_counts.type)
        if label_counts.spellings and label_counts.type != pa.string():
            self.names = _plainest([label_counts.spellings[value] for value in self.names])
        elif isinstance(self.names[0], Decimal):
            self.names = _plainest([str(name) for name in self.names])

    def encode(self, labels: pa.ChunkedArray, name: str) -> np.ndarray:
        values, known = _comparable(labels), self._values
        if values.type == known.type:
            codes = pc.index_in(values, known)
        else:
            codes = pc.index_in(*(side.cast(pa.float64(), safe=False) for side in (values, known)))
        if codes.null_count > 0:
            unseen = pc.unique(values.filter(codes.is_null())).to_pylist()
            raise ValueError(f"{name} has classes unseen in training: {quoted_list(unseen)}")
        return codes.to_numpy()


def _plainest(spellings: list[str]) -> list[Any]:
    """Numbers if they would be written the same way again, so that 007 stays as it is."""
    for kind in (int, float):
        try:
            numbers = [kind(text) for text in spellings]
        except ValueError:
            continue
        if list(map(str, numbers)) == spellings and all(abs(value) < 2**63 for value in numbers):
            return numbers
    return spellings
