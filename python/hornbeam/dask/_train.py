"""Training on matrices whose partitions stay on the workers."""

import asyncio
import os
import threading
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from distributed import Client

from .._base.keywords import tolerate_positional
from .._base.warnings import warn
from .._cluster.job import Job
from .._cluster.recovery import MOST_LOSSES, checkpoint_in
from .._group import WorkerLost
from ..callback import TrainingCallback
from ..collective import Config
from ..core import Booster
from . import _worker
from ._column_chunks import place_by_column, plans_for_workers
from ._group import WorkerGroup, until_interrupted
from ._matrix import DaskDMatrix
from ._partitions import client_or_default
from ._results import POLL_SECONDS


class Driver:
    def __init__(
        self, client: Client, job: Job, matrices: Sequence[DaskDMatrix], config: Config | None
    ) -> None:
        self._client = client
        self._job = job
        self._matrices = matrices
        self._group = WorkerGroup(client, config)

    async def run(self, interrupted: threading.Event) -> dict[str, Any]:
        checkpoint = self._job.checkpoint
        async with self._group.turn():
            try:
                for losses in range(MOST_LOSSES + 1):
                    try:
                        booster, history = await self._attempt(interrupted)
                        break
                    except WorkerLost as loss:
                        if checkpoint is None or losses == MOST_LOSSES:
                            raise
                        warn(f"{loss}; training goes on from the last checkpoint")
            finally:
                if checkpoint is not None:
                    await self._group.try_on_workers(checkpoint.remove)
        return {"booster": booster, "history": history}

    async def _attempt(self, interrupted: threading.Event) -> Any:
        placed = await self._place()
        work = {worker: _worker.Assignment(self._job, own) for worker, own in placed.items()}
        return await self._group.run(work, interrupted)

    async def _place(self) -> dict[str, list[list[_worker.PlacedPartition]]]:
        """For each worker that holds any partitions, those of each matrix."""
        if self._matrices[0]._column_chunks:
            by_column, self._column_shares = await place_by_column(self._client, self._matrices)
            return by_column
        futures = [future for matrix in self._matrices for future in matrix._partitions]
        while True:
            counts = [await matrix._row_counts() for matrix in self._matrices]
            holders = await self._client.scheduler.who_has(keys=[each.key for each in futures])
            if all(holders.get(future.key) for future in futures):
                break
            await asyncio.sleep(POLL_SECONDS)  # the scheduler is computing lost ones again
        placed: dict[str, list[list[_worker.PlacedPartition]]] = {}
        for number, matrix in enumerate(self._matrices):
            firsts = accumulate(counts[number], initial=0)
            for future, first, rows in zip(matrix._partitions, firsts, counts[number]):
                own = placed.setdefault(min(holders[future.key]), [[] for _ in self._matrices])
                own[number].append((future.key, first, rows))
        return placed


def driver_for(
    client: Client,
    config: Config | None,
    *,
    params: Mapping[str, Any] | Iterable[tuple[str, Any]],
    dtrain: DaskDMatrix,
    num_boost_round: int,
    evals: Iterable[tuple[DaskDMatrix, str]],
    xgb_model: Booster | None,
    callbacks: Sequence[TrainingCallback] | None,
    **arguments: Any,
) -> Driver:
    """The keywords are those of `train`, and `arguments` the other fields of a Job."""
    evals = list(evals)
    matrices = list(dict.fromkeys([dtrain, *(data for data, _ in evals)]))
    for matrix in matrices:
        if not isinstance(matrix, DaskDMatrix):
            raise TypeError(f"a cluster trains on a DaskDMatrix, not a {type(matrix).__name__}")
    job = Job(
        list(params.items() if isinstance(params, Mapping) else params),
        num_boost_round,
        plans_for_workers(matrices),
        [(matrices.index(data), name) for data, name in evals],
        start=xgb_model,
        callbacks=callbacks or (),
        **arguments,
    )
    return Driver(client, job, matrices, config)


@tolerate_positional
def train(
    client: Client | None,
    params: Mapping[str, Any] | Iterable[tuple[str, Any]],
    dtrain: DaskDMatrix,
    num_boost_round: int = 10,
    *,
    evals: Iterable[tuple[DaskDMatrix, str]] | None = None,
    obj: Any = None,
    early_stopping_rounds: int | None = None,
    xgb_model: Booster | str | os.PathLike[str] | bytearray | None = None,
    verbose_eval: bool | int | None = True,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: Any = None,
    coll_cfg: Config | None = None,
    maximize: bool | None = None,
    checkpoint_dir: str | os.PathLike[str] | None = None,
    checkpoint_interval: int = 10,
) -> Any:
    """Train on the workers that hold the partitions, and return "booster" and "history" in a dict.

    The arguments are those of `hornbeam.train`, and these:

    Parameters
    ----------
    coll_cfg
        How the workers connect.
    checkpoint_dir
        A folder that the workers share. With it, a job that loses a worker goes on with the others
        from the last checkpoint, and ends with the same model. The file is removed at the end.
    checkpoint_interval
        The rounds between checkpoints.
    """
    client = client_or_default(client)
    if xgb_model is not None and not isinstance(xgb_model, Booster):
        xgb_model = Booster(model_file=xgb_model)
    driver = driver_for(
        client,
        coll_cfg,
        params=params,
        dtrain=dtrain,
        num_boost_round=num_boost_round,
        evals=evals or (),
        obj=obj,
        custom_metric=custom_metric,
        maximize=maximize,
        early_stopping_rounds=early_stopping_rounds,
        verbose_eval=verbose_eval,
        xgb_model=xgb_model,
        callbacks=callbacks,
        checkpoint=checkpoint_in(checkpoint_dir, checkpoint_interval),
    )
    return until_interrupted(client, driver.run)
