"""The driver's side of training. It assigns and watches the tasks; histograms bypass it."""

import asyncio
import os
import secrets
import threading
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate
from typing import Any

from distributed import Client, Future, KilledWorker, Lock

from .._base.keywords import tolerate_positional
from .._base.warnings import warn
from .._cluster.job import Job
from .._cluster.recovery import MOST_LOSSES, checkpoint_in
from .._group import WorkerFailure, WorkerLost
from .._group.mesh import DEFAULT_TIMEOUT
from ..callback import TrainingCallback
from ..collective import Config
from ..core import Booster, XGBoostError
from . import _worker
from ._column_chunks import place_by_column, plans_for_workers
from ._matrix import DaskDMatrix
from ._partitions import client_or_default
from ._results import result_on

_POLL_SECONDS = 0.2
# The others report a failure within moments, but its cause is the more useful exception.
_SECONDS_TO_FIND_CAUSE = 3.0


class Driver:
    def __init__(
        self, client: Client, job: Job, matrices: Sequence[DaskDMatrix], config: Config | None
    ) -> None:
        self._client = client
        self._job = job
        self._matrices = matrices
        self._config = config or Config()
        self._timeout = self._config.timeout or DEFAULT_TIMEOUT

    async def run(self, interrupted: threading.Event) -> dict[str, Any]:
        checkpoint = self._job.checkpoint
        client = self._client
        # Two jobs that each held some of the workers' threads would wait for each other.
        async with Lock("hornbeam-training", scheduler_rpc=client.scheduler, loop=client.loop):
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
                    await self._try_on_workers(checkpoint.remove)
        return {"booster": booster, "history": history}

    async def _try_on_workers(self, function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(asyncio.TimeoutError):
            calls = self._client.run(function, *arguments, on_error="ignore", asynchronous=True)
            await asyncio.wait_for(calls, _SECONDS_TO_FIND_CAUSE)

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
            await asyncio.sleep(_POLL_SECONDS)  # the scheduler is computing lost ones again
        placed: dict[str, list[list[_worker.PlacedPartition]]] = {}
        for number, matrix in enumerate(self._matrices):
            firsts = accumulate(counts[number], initial=0)
            for future, first, rows in zip(matrix._partitions, firsts, counts[number]):
                own = placed.setdefault(min(holders[future.key]), [[] for _ in self._matrices])
                own[number].append((future.key, first, rows))
        return placed

    async def _listen(self, name: str, workers: Sequence[str]) -> list[str]:
        secret = secrets.token_bytes(32)

        async def address_of(worker: str) -> str:
            call = self._client.run(
                _worker.listen, name, secret, self._config, workers=[worker], asynchronous=True
            )
            try:
                return str((await asyncio.wait_for(call, self._timeout))[worker])
            except asyncio.TimeoutError as error:
                if worker not in await self._client.scheduler.ncores():
                    raise WorkerLost(f"the worker {worker} died") from error
                raise WorkerFailure(
                    f"the worker {worker} did not answer within {self._timeout:g} s"
                ) from error
            except (OSError, KeyError) as error:
                raise WorkerLost(f"the worker {worker} cannot be reached") from error

        return list(await asyncio.gather(*map(address_of, workers)))

    async def _attempt(self, interrupted: threading.Event) -> Any:
        name = f"hornbeam-{uuid.uuid4().hex}"
        placed = await self._place()
        tasks: dict[str, Future] = {}
        try:
            addresses = await self._listen(name, list(placed))
            for rank, (worker, own) in enumerate(placed.items()):
                tasks[worker] = self._client.submit(
                    _worker.train,
                    *(name, rank, addresses, _worker.Assignment(self._job, own)),
                    key=f"{name}-{rank}",
                    workers=[worker],
                    retries=0,
                    priority=1000,
                )
            await self._watch(tasks, interrupted)
            return await result_on(self._client, *next(iter(tasks.items())), interrupted)
        except BaseException:
            await self._client.cancel(list(tasks.values()), asynchronous=True)
            await self._try_on_workers(_worker.end, name)
            raise

    async def _watch(self, tasks: Mapping[str, Future], interrupted: threading.Event) -> None:
        """Return once all tasks have succeeded. Dask would wait for a lost worker for ever."""
        clock = asyncio.get_running_loop().time
        deadline = float("inf")
        ending = asyncio.gather(*(task.exception() for task in tasks.values()))
        while True:
            await asyncio.wait([ending], timeout=_POLL_SECONDS)
            # Take one snapshot for each iteration, since tasks go on ending while this awaits.
            ended = [task for task in tasks.values() if task.done()]
            all_ended = len(ended) == len(tasks)
            if all_ended and all(task.status == "finished" for task in ended):
                return
            if interrupted.is_set():
                raise XGBoostError("the job was cancelled")
            failures = [await task.exception() for task in ended if task.status == "error"]
            for failure in failures:
                if not isinstance(failure, WorkerFailure | KilledWorker):
                    raise failure
            alive = await self._client.scheduler.ncores()
            if gone := [worker for worker in tasks if worker not in alive]:
                raise WorkerLost(f"the worker {gone[0]} died")
            if failures:
                deadline = min(deadline, clock() + _SECONDS_TO_FIND_CAUSE)
                if clock() > deadline or all_ended:
                    raise failures[0]
            if ending.done():
                await asyncio.sleep(_POLL_SECONDS)  # a result was lost, or the client is closing


def until_interrupted(client: Client, work: Callable[[threading.Event], Any]) -> Any:
    """`client.sync(work, event)`, where Ctrl-C sets the event."""
    interrupted = threading.Event()
    try:
        return client.sync(work, interrupted)
    except KeyboardInterrupt:
        interrupted.set()
        raise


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
