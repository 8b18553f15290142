"""Waiting for a task that is tied to one worker. If that is lost, Dask would wait for ever."""

import asyncio
import threading
from typing import Any

from distributed import Client, Future

from .._group import WorkerLost
from ..core import XGBoostError

POLL_SECONDS = 0.2


async def result_on(client: Client, worker: str, task: Future, interrupted: threading.Event) -> Any:
    result = asyncio.ensure_future(task)
    try:
        while not (await asyncio.wait([result], timeout=POLL_SECONDS))[0]:
            if interrupted.is_set():
                raise XGBoostError("the job was cancelled")
            if worker not in await client.scheduler.ncores():
                raise WorkerLost(f"the worker {worker} died")
        return result.result()
    finally:
        result.cancel()
