"""The rows to train and validate on: in memory, or streamed within a memory limit."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.iterator import BatchIterator
from .._io.examples import Batch, Examples, as_floats
from .._native import StreamSplitter
from ..core import Booster, DMatrix, ExtMemQuantileDMatrix
from ._batches import Rows, sliceable, take
from ._duplicates import RowHasher
from ._labels import Classes, LabelCounts, QueryCounter

_FEWEST_ROWS_TO_HOLD_OUT = 20


def is_streamed(options: argparse.Namespace) -> bool:
    return options.memory_limit is not None or options.device_memory_limit is not None


class Dataset:
    """Labelled files. Unless they are streamed, they are read once and kept."""

    def __init__(self, examples: Examples, options: argparse.Namespace, by_query: bool) -> None:
        self.examples = examples
        self._kept = None if is_streamed(options) else list(examples.batches())
        self._by_query = by_query
        self.label_counts = LabelCounts(f"{examples.name}: {examples.label_name}", self._batches())
        if self.label_counts.rows == 0:
            raise ValueError(f"{examples.name}: there are no rows")

    def _batches(self) -> Iterator[Batch]:
        return self.examples.batches() if self._kept is None else iter(self._kept)

    def whole(self, classes: Classes | None) -> Rows:
        return lambda: (self._keywords(batch, classes) for batch in self._batches())

    def split(self, classes: Classes | None, share: float) -> tuple[Rows, Rows | None]:
        """Holds out the same share of each class, or of whole queries, if there are enough rows."""
        if self.label_counts.queries > 0:
            sizes = [self.label_counts.queries]
        else:
            sizes = [self.label_counts.rows] if classes is None else classes.sizes
            share = share if self.label_counts.rows >= _FEWEST_ROWS_TO_HOLD_OUT else 0
        splitter, whole = StreamSplitter(sizes, share), self.whole(classes)
        if splitter.is_empty:
            return whole, None

        def strata(keywords: dict[str, Any]) -> np.ndarray:
            labels = keywords["label"]
            return labels.astype(np.int64) if len(sizes) > 1 else np.zeros(len(labels), np.int64)

        by_content = False
        if self.label_counts.queries == 0:
            hasher = RowHasher(whole)
            by_content = hasher.finds_duplicates(
                self.examples.columns
            ) and splitter.split_by_content(
                lambda: ((strata(each), hasher.hashes(each)) for each in whole())
            )

        def part(held: bool) -> Iterator[dict[str, Any]]:
            queries, own = QueryCounter(), splitter.copy()
            for batch in self._batches():
                keywords, ids = self._keywords(batch, classes), batch.query_ids
                units = np.empty(0) if ids is None else queries.number(ids)
                keys = hasher.hashes(keywords) if by_content else units.astype(np.uint64)
                marks = own.mark(strata(keywords), keys)
                if len(rows := np.flatnonzero(marks == held)) > 0:
                    yield {name: take(values, rows) for name, values in keywords.items()}

        return lambda: part(held=False), lambda: part(held=True)

    def _keywords(self, batch: Batch, classes: Classes | None) -> dict[str, Any]:
        labels, name = batch.labels, self.label_counts.name
        keywords = {
            "data": sliceable(batch.features),
            "label": as_floats(labels) if classes is None else classes.encode(labels, name),
            "weight": batch.weights,
            "qid": batch.query_ids if self._by_query else None,
        }
        return {key: values for key, values in keywords.items() if values is not None}


def paged_matrix(
    rows: Rows,
    reserved_bytes: int,
    parameters: list[tuple[str, Any]],
    options: argparse.Namespace,
    ref: DMatrix | None = None,
) -> DMatrix:
    batches, engine = BatchIterator(rows, reserved_bytes), Booster(parameters)._engine
    limits = {
        "memory_limit": options.memory_limit,
        "device_memory_limit": options.device_memory_limit,
    }
    if dict(parameters).get("booster") == "gblinear":
        return DMatrix(batches, cache_dir=options.cache_dir, **limits)
    # Given no limits of its own, a matrix shares those of `ref`.
    own = limits if ref is None else {}
    return ExtMemQuantileDMatrix(
        batches, max_bin=engine.max_bin(), ref=ref, cache_dir=options.cache_dir, **own
    )
