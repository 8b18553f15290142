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
from ._sample import RowSample

_FEWEST_ROWS_TO_HOLD_OUT = 20
_SAMPLED_TIMES = 50_000


def is_streamed(options: argparse.Namespace) -> bool:
    return options.memory_limit is not None or options.device_memory_limit is not None


class Dataset:
    """Labelled files. Unless they are streamed, they are read once and kept."""

    def __init__(self, examples: Examples, options: argparse.Namespace, by_query: bool) -> None:
        self.examples = examples
        self._kept = None if is_streamed(options) else list(examples.batches())
        self._by_query = by_query
        self._has_times = options.time is not None
        self._counts_runs = options.query is None and options.group is None
        self.label_counts = LabelCounts(
            f"{examples.name}: {examples.label_name}", self._batches(), not self._counts_runs
        )
        if self.label_counts.rows == 0:
            raise ValueError(f"{examples.name}: there are no rows")

    def _batches(self) -> Iterator[Batch]:
        return self.examples.batches() if self._kept is None else iter(self._kept)

    def whole(self, classes: Classes | None) -> Rows:
        return lambda: (self._keywords(batch, classes) for batch in self._batches())

    def split(self, classes: Classes | None, share: float) -> tuple[Rows, Rows | None]:
        """Holds out the latest rows, or the same share of each class, or of whole groups or
        queries, if there are enough rows."""
        if self._has_times and share > 0:
            return self._split_by_time(classes, share)
        if self.label_counts.groups > 0:
            sizes = [self.label_counts.groups]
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
        if self.label_counts.groups == 0:
            hasher = RowHasher(whole)
            by_content = hasher.finds_duplicates(
                self.examples.columns
            ) and splitter.split_by_content(
                lambda: ((strata(each), hasher.hashes(each)) for each in whole())
            )

        def part(held: bool) -> Iterator[dict[str, Any]]:
            queries, own = QueryCounter(), splitter.copy()
            for batch in self._batches():
                keywords, units = self._keywords(batch, classes), _units_of(batch)
                if self._counts_runs and len(units) > 0:
                    units = queries.number(units)
                keys = hasher.hashes(keywords) if by_content else units.astype(np.uint64)
                marks = own.mark(strata(keywords), keys)
                if len(rows := np.flatnonzero(marks == held)) > 0:
                    yield {name: take(values, rows) for name, values in keywords.items()}

        return lambda: part(held=False), lambda: part(held=True)

    def _split_by_time(self, classes: Classes | None, share: float) -> tuple[Rows, Rows | None]:
        """A group goes by the earliest of its times."""
        firsts, sample = np.full(self.label_counts.groups, np.inf), RowSample(_SAMPLED_TIMES)
        for batch in self._batches() if len(firsts) > 0 else ():
            np.minimum.at(firsts, _units_of(batch), batch.times)  # type: ignore[arg-type]

        def times_of(batch: Batch) -> Any:
            return firsts[_units_of(batch)] if len(firsts) > 0 else batch.times

        for batch in self._batches():
            sample.add(batch.rows, times_of(batch))
        [times] = sample.kept
        earlier = times[times < times.max()]
        if len(earlier) == 0:
            raise ValueError(f"{self.examples.name}: all rows have the same time")
        last = min(np.quantile(times, 1 - share, method="lower"), earlier.max())

        def part(held: bool) -> Iterator[dict[str, Any]]:
            for batch in self._batches():
                if len(rows := np.flatnonzero((times_of(batch) > last) == held)) > 0:
                    keywords = self._keywords(batch, classes)
                    yield {name: take(values, rows) for name, values in keywords.items()}

        return lambda: part(held=False), lambda: part(held=True)

    def _keywords(self, batch: Batch, classes: Classes | None) -> dict[str, Any]:
        labels, name = batch.labels, self.label_counts.name
        keywords = {
            "data": sliceable(batch.features),
            "label": as_floats(labels) if classes is None else classes.encode(labels, name),
            "weight": batch.weights,
            "base_margin": batch.offsets,
            "qid": batch.query_ids if self._by_query else None,
            "groups": None if self._by_query or len(units := _units_of(batch)) == 0 else units,
            "time": batch.times,
        }
        return {key: values for key, values in keywords.items() if values is not None}


def _units_of(batch: Batch) -> np.ndarray:
    """Each row's query or group, if it has one."""
    units = batch.groups if batch.query_ids is None else batch.query_ids
    return np.empty(0, np.int64) if units is None else units


def for_a_matrix(rows: Rows, sorts_queries: bool) -> Rows:
    """Without the fields that only self-tuning takes, and with a weight for each query."""

    def batches() -> Iterator[dict[str, Any]]:
        last_query = None
        for batch in rows():
            batch = {name: own for name, own in batch.items() if name not in ("groups", "time")}
            if sorts_queries and "qid" in batch:
                order = np.argsort(batch["qid"], kind="stable")
                batch = {name: take(values, order) for name, values in batch.items()}
            if "qid" in batch and "weight" in batch:
                queries, weights = batch["qid"], batch["weight"]
                starts = np.append(queries[0] != last_query, queries[1:] != queries[:-1])
                if (np.diff(weights) != 0)[~starts[1:]].any():
                    raise ValueError("the rows of a query must all have the same weight")
                batch["weight"], last_query = weights[starts], queries[-1]
            yield batch

    return batches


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
