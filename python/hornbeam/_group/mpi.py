"""A group over MPI, through mpi4py."""

import sys
import traceback
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._base.optional import require
from .._native import XGBoostError
from . import WorkerFailure
from .mpi_watch import Watch

_GOODBYE, _MESSAGE = range(2)
# Long, because a rank is also silent while some library of the user's holds Python's global lock.
_DEFAULT_TIMEOUT = 300.0


class MpiTransport:
    def __init__(self, communicator: Any = None, timeout: float | None = None) -> None:
        self._mpi = require("mpi4py.MPI", "hornbeam.collective")
        has_threads = self._mpi.Query_thread() == self._mpi.THREAD_MULTIPLE
        if timeout is not None and not has_threads:
            raise XGBoostError("timeout needs MPI to be started with MPI_THREAD_MULTIPLE")
        # On a duplicate, the engine's messages cannot meet the program's own.
        self._group = (self._mpi.COMM_WORLD if communicator is None else communicator).Dup()
        self.rank: int = self._group.Get_rank()
        self.size: int = self._group.Get_size()
        self._calls = 0
        self._sizes_out, self._sizes_in = np.zeros((2, self.size), np.int64)
        self._calls_of_leaver = np.zeros(1, np.int64)
        self._leaving = self._group.Irecv(self._calls_of_leaver, tag=_GOODBYE)
        self._watch = None
        if has_threads and self.size > 1:
            self._watch = Watch(self._mpi, self._group, timeout or _DEFAULT_TIMEOUT, self._abort)

    def _meet(self) -> None:
        """Swap the messages' sizes with all ranks, unless one has left before this call."""
        self._calls += 1
        meeting, status = self._group.Ialltoall(self._sizes_out, self._sizes_in), self._mpi.Status()
        if self._leaving and self._mpi.Request.Waitany([meeting, self._leaving], status) == 0:
            return
        if self._calls_of_leaver[0] < self._calls:
            raise WorkerFailure("another rank has ended or left the group before this call")
        meeting.Wait()

    def exchange(self, to_each: Sequence[memoryview]) -> Sequence[memoryview]:
        self._sizes_out[:] = [len(message) for message in to_each]
        self._meet()
        received = [np.empty(size, np.uint8).data for size in self._sizes_in]
        self._mpi.Request.Waitall(
            [self._group.Irecv(room, rank, _MESSAGE) for rank, room in enumerate(received)]
            + [self._group.Isend(message, rank, _MESSAGE) for rank, message in enumerate(to_each)]
        )
        return received

    def _say_goodbye(self) -> None:
        calls = np.array([self._calls], np.int64)
        sends = [self._group.Isend(calls, rank, _GOODBYE) for rank in range(self.size)]
        self._leaving.Wait()
        for _ in range(self.size - 1):
            self._group.Recv(self._calls_of_leaver, tag=_GOODBYE)
        self._mpi.Request.Waitall(sends)
        if self._watch is not None:
            self._watch.stop()
        self._group.Free()

    def leave(self, failure: BaseException | None) -> None:
        is_clean_exit = isinstance(failure, SystemExit) and not failure.code
        if failure is None or is_clean_exit or self.size == 1:
            self._say_goodbye()
            return
        self._abort("".join(traceback.format_exception(failure)))

    def _abort(self, report: str) -> None:
        """MPI has no way to wake ranks that wait in a call but to end them all."""
        print(f"hornbeam: rank {self.rank} failed, which ends the job:\n{report}", file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
        self._group.Abort(1)
