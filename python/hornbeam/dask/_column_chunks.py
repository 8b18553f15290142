"""Arrays that are chunked by column, of which each worker trains on all rows of some columns."""

import asyncio
import dataclasses
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate, pairwise
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.array.dispatch import concatenate_lookup
from distributed import Client, Future

from .._cluster.job import MatrixPlan
from .._group import WorkerLost
from ..core import XGBoostError
from ._worker import PlacedPartition

_POLL_SECONDS = 0.2


def _count_rows(block: Any) -> int:
    return int(block.shape[0])


def _partition(
    fields: Mapping[str, Any], about_columns: Mapping[str, Any], cut: slice, *blocks: Any
) -> dict[str, Any]:
    """Neighbouring blocks as one, of which the columns `cut` are kept."""
    data = blocks[0]
    if len(blocks) > 1:
        data = concatenate_lookup.dispatch(type(data))(list(blocks), axis=1)
    if cut.indices(data.shape[1])[:2] != (0, data.shape[1]):
        data = (data.tocsr() if hasattr(data, "tocsr") else data)[:, cut]
    return {**fields, **about_columns, "data": data}


class ColumnChunks:
    """The blocks of an array and the other fields of its row chunks, kept on the workers."""

    def __init__(self, client: Client, data: Any, partitions: Sequence[Mapping[str, Any]]) -> None:
        if not isinstance(data, da.Array) or np.isnan(data.shape[1]):
            raise XGBoostError(
                "data_split_mode=1 needs a Dask array with a known number of columns"
            )
        self._client = client
        self.edges: list[int] = list(accumulate(data.chunks[1], initial=0))
        fields = [
            dask.delayed(dict)({name: part for name, part in each.items() if name != "data"})
            for each in partitions
        ]
        futures = client.compute([*fields, *data.to_delayed().ravel()])
        self._fields, blocks = futures[: len(fields)], futures[len(fields) :]
        across = len(data.chunks[1])
        self._blocks = [blocks[first : first + across] for first in range(0, len(blocks), across)]
        self.counts: list[Future] = [client.submit(_count_rows, row[0]) for row in self._blocks]

    def whole_rows(self) -> list[Any]:
        """Lazy partitions with all columns, to predict for."""
        return [
            dask.delayed(_partition)(fields, {}, slice(None), *blocks)
            for fields, blocks in zip(self._fields, self._blocks)
        ]

    def blocks_of(self, first: int, end: int) -> tuple[list[list[Future]], slice]:
        """For each row chunk the blocks that hold these columns, and where they lie in those."""
        low = int(np.searchsorted(self.edges, first, "right")) - 1
        high = int(np.searchsorted(self.edges, end, "left"))
        cut = slice(first - self.edges[low], end - self.edges[low])
        return [row[low:high] for row in self._blocks], cut

    def share_on(self, worker: str, first: int, end: int, plan: MatrixPlan) -> list[Future]:
        """Partitions of these columns. Only the first share has the labels and other fields."""
        # A list that is too long must still be refused, by the last worker.
        own = slice(first, None if end == self.edges[-1] else end)
        about_columns = {
            name: list(values[own]) if np.ndim(values) == 1 else values
            for name, values in plan.columns.items()
            if values is not None
        }
        rows, cut = self.blocks_of(first, end)
        return [
            self._client.submit(
                _partition,
                *(fields if first == 0 else {}, about_columns, cut, *blocks),
                workers=[worker],
                pure=False,
            )
            for fields, blocks in zip(self._fields, rows)
        ]


def plans_for_workers(matrices: Sequence[Any]) -> list[MatrixPlan]:
    """For DaskDMatrix objects, of which the first is trained on."""
    chunks = [matrix._column_chunks for matrix in matrices]
    plans = [matrix._plan for matrix in matrices]
    if not any(chunks):
        return plans
    if not all(chunks):
        raise XGBoostError("the training data and all evaluation sets need one data_split_mode")
    if len({each.edges[-1] for each in chunks}) > 1:
        raise XGBoostError("the evaluation sets must have the columns of the training data")
    # Each worker's partitions say what it must know about its own columns.
    return [
        dataclasses.replace(plan, options={**plan.options, "data_split_mode": 1}, columns={})
        for plan in plans
    ]


def _even_shares(edges: Sequence[int], count: int) -> list[tuple[int, int]]:
    """Up to `count` ranges of columns of about one width, which end where chunks do."""
    wanted = np.linspace(0, edges[-1], count + 1)
    nearest = np.abs(np.subtract.outer(wanted, edges)).argmin(axis=1)
    return list(pairwise(sorted({edges[place] for place in nearest})))


async def _deal_columns(client: Client, training: ColumnChunks) -> dict[str, tuple[int, int]]:
    """Each range of columns goes to the free worker that holds most of its blocks already."""
    while not (free := sorted(await client.scheduler.ncores())):
        await asyncio.sleep(_POLL_SECONDS)
    dealt = {}
    for share in _even_shares(training.edges, len(free)):
        keys = [block.key for row in training.blocks_of(*share)[0] for block in row]
        holders = await client.scheduler.who_has(keys=keys)
        held = Counter(worker for workers in holders.values() for worker in workers)
        worker = max(free, key=held.__getitem__)
        free.remove(worker)
        dealt[worker] = share
    return dealt


async def place_by_column(
    client: Client, matrices: Sequence[Any]
) -> tuple[dict[str, list[list[PlacedPartition]]], list[Future]]:
    """By worker in rank order, its partitions of each matrix; and the futures that keep them."""
    counts = [await matrix._row_counts() for matrix in matrices]
    placed: dict[str, list[list[PlacedPartition]]] = {}
    kept: list[Future] = []
    for worker, share in (await _deal_columns(client, matrices[0]._column_chunks)).items():
        placed[worker] = []
        for matrix, rows in zip(matrices, counts):
            futures = matrix._column_chunks.share_on(worker, *share, matrix._plan)
            keys = [future.key for future in futures]
            placed[worker].append(list(zip(keys, accumulate(rows, initial=0), rows)))
            kept += futures
    # Dask would wait for a lost worker for ever.
    ending = asyncio.gather(*(future.exception() for future in kept))
    while not (await asyncio.wait([ending], timeout=_POLL_SECONDS))[0]:
        if gone := placed.keys() - await client.scheduler.ncores():
            ending.cancel()
            raise WorkerLost(f"the worker {min(gone)} died")
    for failure in ending.result():
        if failure is not None:
            raise failure
    return placed, kept
