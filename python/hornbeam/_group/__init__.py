"""Workers that train one model together, and how their messages travel."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from .. import _native
from .._base.environment import current_rank, set_rank


class WorkerFailure(_native.XGBoostError):
    """Another worker of the job raised an exception."""


class WorkerLost(WorkerFailure):
    """Another worker of the job died, or cannot be reached."""


class Transport(Protocol):
    """One worker's place in a group. Every worker makes the same calls in the same order.

    If its `segment` is not None, the engine sends messages through that shared memory instead, and
    calls the transport's `watch` to detect failures.
    """

    rank: int
    size: int

    def exchange(self, to_each: Sequence[memoryview]) -> Sequence[bytes | memoryview]:
        """Send each worker its message, and return what each has sent, both by rank.

        The messages stay unchanged until the next call has returned.
        """

    def leave(self, failure: BaseException | None) -> None:
        """End this worker's part. A failure must stop the others too."""


_transport: ContextVar[Transport | None] = ContextVar("hornbeam_transport", default=None)


def _point_to_nccl_wheel() -> None:
    """The system's loader does not look in Python's packages."""
    wheel = find_spec("nvidia") and find_spec("nvidia.nccl")
    for folder in (wheel.submodule_search_locations or ()) if wheel else ():
        os.environ.setdefault("HORNBEAM_NCCL_LIBRARY", f"{folder}/lib/libnccl.so.2")


def join(transport: Transport) -> None:
    """Make this thread's matrices and boosters work with the transport's group."""
    if current_rank() is not None:
        raise _native.XGBoostError("this thread is in a group already: finalize that first")
    _point_to_nccl_wheel()
    set_rank(_native.Rank(transport))
    _transport.set(transport)


def leave(failure: BaseException | None = None) -> None:
    transport, rank = _transport.get(), current_rank()
    if transport is None or rank is None:
        return
    _transport.set(None)
    set_rank(None)
    rank.leave()
    transport.leave(failure)


@contextmanager
def member_of(transport: Transport) -> Iterator[None]:
    join(transport)
    try:
        yield
    except BaseException as failure:
        leave(failure)
        raise
    leave()


def gather_each(mine: bytes) -> list[bytes]:
    """Every worker's bytes, by rank."""
    rank = current_rank()
    if rank is None:
        return [mine]
    ends = np.frombuffer(rank.gather(np.int64(len(mine)).tobytes()), np.int64).cumsum().tolist()
    joined = rank.gather(mine)
    return [joined[start:end] for start, end in zip([0, *ends], ends)]
