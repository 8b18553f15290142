"""Train one model in several MPI processes, each with some of the rows.

    with collective.CommunicatorContext():
        booster = train(params, QuantileDMatrix(my_rows, my_labels))

Under `hornbeam.dask` and `hornbeam.spark` the group is set up for you, and the functions that need
no `init` work in callbacks and custom objectives.
"""

import atexit
import io
import json
import socket
import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from enum import IntEnum
from functools import reduce
from types import TracebackType
from typing import Any, TypeVar, cast

import numpy as np

from . import _group
from ._base.environment import current_rank, rows_at
from ._native import XGBoostError

__all__ = [
    "CommunicatorContext",
    "Config",
    "Op",
    "allreduce",
    "broadcast",
    "communicator_print",
    "finalize",
    "get_processor_name",
    "get_rank",
    "get_world_size",
    "holding_rows",
    "init",
    "is_distributed",
    "signal_error",
]

_Data = TypeVar("_Data")


@dataclass
class Config:
    """How the workers of a Dask or Spark job connect.

    Attributes
    ----------
    timeout
        Seconds after which a worker that does not answer counts as lost; 30 by default.
    worker_port
        The port that each worker listens on, or a function that gives it. By default a free one.
    shared_memory
        Whether workers that are all on one machine exchange through its memory, not over TCP.
    retry, tracker_host_ip, tracker_port, tracker_timeout
        Refused: there is no tracker.
    """

    retry: int | None = None
    timeout: int | None = None
    tracker_host_ip: str | None = None
    tracker_port: int | None = None
    tracker_timeout: int | None = None
    worker_port: Callable[[], int] | int | None = None
    shared_memory: bool = True

    def __post_init__(self) -> None:
        for name in ("retry", "tracker_host_ip", "tracker_port", "tracker_timeout"):
            if getattr(self, name) is not None:
                raise XGBoostError(f"{name} is not supported: Hornbeam's workers have no tracker")
        _check_timeout(self.timeout)


def _check_timeout(timeout: float | None) -> None:
    if timeout is not None and not 0 < timeout <= 86400:
        raise XGBoostError(f"timeout must be above 0 and at most a day, not {timeout}")


def init(communicator: Any = None, *, timeout: float | None = None, **args: Any) -> None:
    """Join an mpi4py communicator, by default all of the job's processes, on this thread.

    Until `finalize`, an uncaught exception ends all the processes. So does a rank that the others
    do not hear from for `timeout` seconds, which is 300 by default.
    """
    from ._group.mpi import MpiTransport

    if args:
        raise XGBoostError(
            f"{', '.join(args)} is not supported: there is no tracker. Start the processes with"
            " mpirun, or use hornbeam.dask or hornbeam.spark"
        )
    _check_timeout(timeout)
    _group.join(MpiTransport(communicator, timeout))
    atexit.register(_group.leave)
    previous = sys.excepthook

    def end_the_job(kind: Any, failure: BaseException, trace: TracebackType | None) -> None:
        _group.leave(failure)
        previous(kind, failure, trace)

    sys.excepthook = end_the_job


def finalize() -> None:
    """Leave the group. Models stay usable."""
    _group.leave()


def signal_error() -> None:
    """End the job on all workers."""
    failure = XGBoostError("signal_error() was called")
    _group.leave(failure)
    raise failure


class CommunicatorContext:
    """`init` on entering and `finalize` on leaving. An exception ends all the processes."""

    def __init__(self, communicator: Any = None, **args: Any) -> None:
        self._communicator = communicator
        self.args = args

    def __enter__(self) -> dict[str, Any]:
        init(self._communicator, **self.args)
        return self.args

    def __exit__(self, kind: Any, failure: BaseException | None, trace: Any) -> None:
        _group.leave(failure)


def holding_rows(ranges: Iterable[range]) -> AbstractContextManager[None]:
    """Say which rows of the whole data the matrices made in this context hold, in ascending order.

    Without it, the whole data is taken to be rank 0's rows, then rank 1's, and so on.
    """
    ranges = list(ranges)
    if any(not isinstance(rows, range) or rows.step != 1 for rows in ranges):
        raise XGBoostError("holding_rows takes ranges with a step of 1")
    return rows_at((rows.start, len(rows)) for rows in ranges)


def get_rank() -> int:
    rank = current_rank()
    return 0 if rank is None else rank.number


def get_world_size() -> int:
    rank = current_rank()
    return 1 if rank is None else rank.size


def is_distributed() -> bool:
    return get_world_size() > 1


def get_processor_name() -> str:
    return socket.gethostname()


def communicator_print(msg: Any) -> None:
    print(str(msg).rstrip("\n"), flush=True)


def _encode(data: Any) -> bytes:
    if isinstance(data, bytes | bytearray):
        return b"b" + bytes(data)
    if isinstance(data, np.ndarray):
        stream = io.BytesIO()
        np.save(stream, data, allow_pickle=False)
        return b"a" + stream.getvalue()
    try:
        return b"j" + json.dumps(data).encode()
    except TypeError as error:
        raise TypeError(f"only bytes, arrays and what JSON holds can be sent: {error}") from error


def _decode(message: bytes) -> Any:
    kind, body = message[:1], message[1:]
    if kind == b"a":
        return np.load(io.BytesIO(body), allow_pickle=False)
    return body if kind == b"b" else json.loads(body)


def broadcast(data: _Data, root: int) -> _Data:
    """Return `root`'s data on every worker.

    Nothing is pickled, so it must be bytes, a NumPy array, or what JSON can hold.
    """
    if not 0 <= root < get_world_size():
        raise XGBoostError(f"root must be a rank from 0 to {get_world_size() - 1}, not {root}")
    return cast(
        _Data, _decode(_group.gather_each(_encode(data) if get_rank() == root else b"")[root])
    )


class Op(IntEnum):
    MAX = 0
    MIN = 1
    SUM = 2
    BITWISE_AND = 3
    BITWISE_OR = 4
    BITWISE_XOR = 5


_COMBINE = (np.maximum, np.minimum, np.add, np.bitwise_and, np.bitwise_or, np.bitwise_xor)


def allreduce(data: np.ndarray, op: Op) -> np.ndarray:
    """Combine all workers' arrays element by element, in rank order, with one result for all."""
    if not isinstance(data, np.ndarray):
        raise TypeError(f"allreduce takes a NumPy array, not {type(data).__name__}")
    arrays = [_decode(message) for message in _group.gather_each(_encode(data))]
    if len({(array.shape, array.dtype) for array in arrays}) > 1:
        raise XGBoostError("the workers' arrays differ in shape or type")
    return reduce(_COMBINE[Op(op)], arrays)
