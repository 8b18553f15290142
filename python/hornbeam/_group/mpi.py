"""A group over MPI, through mpi4py."""

import sys
import traceback
from typing import Any

import numpy as np

from .._optional import require
from . import Reduction


class MpiTransport:
    def __init__(self, communicator: Any = None) -> None:
        self._mpi = require("mpi4py.MPI", "hornbeam.collective")
        # On a duplicate, the engine's messages cannot meet the program's own.
        self._group = (self._mpi.COMM_WORLD if communicator is None else communicator).Dup()
        self.rank: int = self._group.Get_rank()
        self.size: int = self._group.Get_size()

    def reduce(self, operation: Reduction, values: np.ndarray) -> np.ndarray:
        combine = self._mpi.SUM if operation == "sum" else self._mpi.MAX
        self._group.Allreduce(self._mpi.IN_PLACE, [values, self._mpi.INT64_T], combine)
        return values

    def gather(self, mine: bytes) -> bytes:
        sizes = np.empty(self.size, np.int64)
        self._group.Allgather(np.array([len(mine)], np.int64), sizes)
        joined = bytearray(int(sizes.sum()))
        self._group.Allgatherv(mine, [joined, sizes.tolist()])
        return bytes(joined)

    def leave(self, failure: BaseException | None) -> None:
        is_clean_exit = isinstance(failure, SystemExit) and not failure.code
        if failure is None or is_clean_exit or self.size == 1:
            self._group.Free()
            return
        # MPI has no way to wake ranks that wait in a call but to end them all.
        report = "".join(traceback.format_exception(failure))
        print(f"hornbeam: rank {self.rank} failed, which ends the job:\n{report}", file=sys.stderr)
        sys.stdout.flush()
        sys.stderr.flush()
        self._group.Abort(1)
