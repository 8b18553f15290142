"""The rows to train and validate on: in memory, or streamed within a memory limit."""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from .._data.iterator import BatchIterator
from .._io.examples import Batch, Examples, as_floats
from .._model.learner import max_bin_of
from ..core import Booster, DMatrix, ExtMemQuantileDMatrix
from ._batches import Rows, sliceable, take
from ._copies import HoldOutByContent
from ._holdout import HoldOut, MemberCounter, strata_of
from ._labels import Classes, LabelCounts, QueryCounter

_FEWEST_ROWS_TO_HOLD_OUT = 20


def is_streamed(options: argparse.Namespace) -> bool:
    return options.memory_limit is not None or options.device_memory_limit is not None


class Dataset:
    """Labelled files. Unless they are streamed, they are read once and kept."""

    def __init__(self, examples: Examples, options: argparse.Namespace) -> None:
        self.examples = examples
        self._kept = None if is_streamed(options) else list(examples.batches())
        self._by_query = dict(options.settings).get("objective", "").startswith("rank:")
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
        hold_out = HoldOut(sizes, share)
        if hold_out.is_empty:
            return self.whole(classes), None
        by_content = (
            None if self.label_counts.queries > 0 else HoldOutByContent(self.whole(classes))
        )
        if by_content and not (
            by_content.is_needed(self.examples.columns) and by_content.choose(hold_out.counts)
        ):
            by_content = None

        def part(held: bool) -> Iterator[dict[str, Any]]:
            queries, members = QueryCounter(), MemberCounter(len(sizes))
            for batch in self._batches():
                keywords = self._keywords(batch, classes)
                if by_content:
                    marks = by_content.marks(keywords)
                else:
                    strata, ids = strata_of(keywords, len(sizes)), batch.query_ids
                    numbers = members.number(strata) if ids is None else queries.number(ids)
                    marks = hold_out.marks(strata, numbers)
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
    return ExtMemQuantileDMatrix(
        BatchIterator(rows, reserved_bytes),
        max_bin=max_bin_of(Booster(parameters)),
        ref=ref,
        # Given no limits of its own, a matrix shares those of `ref`.
        memory_limit=options.memory_limit if ref is None else None,
        device_memory_limit=options.device_memory_limit if ref is None else None,
        cache_dir=options.cache_dir,
    )
