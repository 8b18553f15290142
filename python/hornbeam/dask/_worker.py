"""What runs on the workers. An attempt listens first, and trains once all addresses are known."""

import copy
import functools
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import distributed
from distributed.comm import get_address_host
from distributed.utils import sync

from .._cluster.job import Job, Partition, run_job
from .._group import WorkerLost, member_of
from .._group.mesh import Mesh
from ..collective import Config

# The key, first row and number of rows of a partition.
PlacedPartition = tuple[Any, int, int]


# Takes a function that tells whether the job was cancelled, and then its input, if it has one.
Work = Callable[..., Any]


class Assignment:
    """A worker's job and partitions. In a tuple or dict, Dask would see keys as dependencies."""

    def __init__(self, job: Job, placed: Sequence[Sequence[PlacedPartition]]) -> None:
        self.job = job
        self.placed = placed

    def __call__(self, is_cancelled: Callable[[], bool]) -> Any:
        worker = distributed.get_worker()
        partitions = [
            [
                Partition(first, rows, functools.partial(_load, worker, key))
                for key, first, rows in own
            ]
            for own in self.placed
        ]
        return run_job(
            copy.deepcopy(self.job),  # callbacks have state, and workers may share a process
            partitions,
            worker.state.nthreads,
            functools.partial(distributed.print, end=""),
            is_cancelled,
        )


@dataclass
class _Attempt:
    unused_mesh: list[Mesh]  # whoever pops it must close it
    ended: threading.Event = field(default_factory=threading.Event)


# By the attempt's name and the worker's address, since workers may share a process.
_attempts: dict[tuple[str, str], _Attempt] = {}


def listen(name: str, secret: bytes, config: Config, dask_worker: Any) -> str:
    """Listens where Dask's worker does, and returns the address by which the others know it."""
    host = get_address_host(dask_worker.listen_address)
    options = config.timeout, config.worker_port, config.shared_memory
    mesh = Mesh(host, secret, *options, contact_host=dask_worker.ip)
    _attempts[name, dask_worker.address] = _Attempt([mesh])
    return mesh.address


def end(name: str, dask_worker: Any) -> None:
    """Forget the attempt, and stop its training if that still runs."""
    if attempt := _attempts.pop((name, dask_worker.address), None):
        attempt.ended.set()
        with suppress(IndexError):
            attempt.unused_mesh.pop().close()


def _load(worker: Any, key: Any) -> dict[str, Any]:
    """One partition at a time, so that those which Dask has put on the disk can stay there."""

    async def on_event_loop() -> dict[str, Any]:
        if key not in worker.data:
            raise WorkerLost(f"{worker.address} no longer holds the partition {key}")
        return dict(worker.data[key])

    return dict(sync(worker.loop, on_event_loop))


def take_part(name: str, rank: int, addresses: Sequence[str], work: Work, *inputs: Any) -> Any:
    worker = distributed.get_worker()
    attempt = _attempts[name, worker.address]
    with member_of(attempt.unused_mesh.pop().connect(rank, addresses)):
        result = work(attempt.ended.is_set, *inputs)
    end(name, worker)
    return result if rank == 0 else None
