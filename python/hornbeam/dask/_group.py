"""The driver's side of a group of workers. It starts and watches their tasks; sums bypass it."""

import asyncio
import secrets
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from distributed import Client, Future, KilledWorker, Lock

from .._group import WorkerFailure, WorkerLost
from .._group.mesh import DEFAULT_TIMEOUT
from ..collective import Config
from ..core import XGBoostError
from . import _worker
from ._results import POLL_SECONDS, result_on

# The others report a failure within moments, but its cause is the more useful exception.
_SECONDS_TO_FIND_CAUSE = 3.0


class WorkerGroup:
    def __init__(self, client: Client, config: Config | None) -> None:
        self._client = client
        self._config = config or Config()
        self._timeout = self._config.timeout or DEFAULT_TIMEOUT

    def turn(self) -> Lock:
        """Two jobs that each held some of the workers' threads would wait for each other."""
        client = self._client
        return Lock("hornbeam-training", scheduler_rpc=client.scheduler, loop=client.loop)

    async def run(
        self,
        work: Mapping[str, _worker.Work],
        interrupted: threading.Event,
        inputs: Mapping[str, Future] | None = None,
    ) -> Any:
        """Does each worker's work, on its input if any, and returns the first's result."""
        name = f"hornbeam-{uuid.uuid4().hex}"
        tasks: dict[str, Future] = {}
        try:
            addresses = await self._listen(name, list(work))
            for rank, (worker, own) in enumerate(work.items()):
                tasks[worker] = self._client.submit(
                    _worker.take_part,
                    *(name, rank, addresses, own, *([inputs[worker]] if inputs else [])),
                    key=f"{name}-{rank}",
                    workers=[worker],
                    retries=0,
                    priority=1000,
                )
            await self._watch(tasks, interrupted)
            return await result_on(self._client, *next(iter(tasks.items())), interrupted)
        except BaseException:
            await self._client.cancel(list(tasks.values()), asynchronous=True)
            await self.try_on_workers(_worker.end, name)
            raise

    async def try_on_workers(self, function: Callable[..., Any], *arguments: Any) -> None:
        with suppress(asyncio.TimeoutError):
            calls = self._client.run(function, *arguments, on_error="ignore", asynchronous=True)
            await asyncio.wait_for(calls, _SECONDS_TO_FIND_CAUSE)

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

    async def _watch(self, tasks: Mapping[str, Future], interrupted: threading.Event) -> None:
        """Return once all tasks have succeeded. Dask would wait for a lost worker for ever."""
        clock = asyncio.get_running_loop().time
        deadline = float("inf")
        ending = asyncio.gather(*(task.exception() for task in tasks.values()))
        while True:
            await asyncio.wait([ending], timeout=POLL_SECONDS)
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
                await asyncio.sleep(POLL_SECONDS)  # a result was lost, or the client is closing


def until_interrupted(client: Client, work: Callable[[threading.Event], Any]) -> Any:
    """`client.sync(work, event)`, where Ctrl-C sets the event."""
    interrupted = threading.Event()
    try:
        return client.sync(work, interrupted)
    except KeyboardInterrupt:
        interrupted.set()
        raise
