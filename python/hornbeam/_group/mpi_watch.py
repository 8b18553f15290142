"""Heartbeats between MPI ranks. MPI itself may wait for ever for a host that has gone silent."""

import threading
from collections.abc import Callable
from typing import Any

_BEAT, _LAST = range(2)
_BEATS_PER_TIMEOUT = 8


class Watch:
    """Calls `on_loss`, on its own thread, if a rank is not heard for `timeout` seconds.

    Creating it and `stop` are collective.
    """

    def __init__(self, mpi: Any, group: Any, timeout: float, on_loss: Callable[[str], None]):
        self._mpi, self._group = mpi, group.Dup()
        self._timeout, self._on_loss = timeout, on_loss
        self._peers = [rank for rank in range(group.Get_size()) if rank != group.Get_rank()]
        size = mpi.MAX_PROCESSOR_NAME
        self._hosts = bytearray(size * group.Get_size())
        group.Allgather(mpi.Get_processor_name().encode()[:size].ljust(size), self._hosts)
        self._sends: list[Any] = []
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="hornbeam-heartbeats", daemon=True)
        self._thread.start()

    def name(self, rank: int) -> str:
        size = self._mpi.MAX_PROCESSOR_NAME
        host = self._hosts[rank * size : (rank + 1) * size].decode(errors="replace").strip()
        return f"rank {rank} ({host})"

    def _send(self, tag: int) -> None:
        self._sends = [send for send in self._sends if not send.Test()]
        self._sends += [self._group.Isend(b"", peer, tag) for peer in self._peers]

    def _run(self) -> None:
        # Counting beats, not seconds, blames nobody for a time in which this process stood still.
        missed = dict.fromkeys(self._peers, 0)
        while not self._stopping.wait(self._timeout / _BEATS_PER_TIMEOUT):
            if self._mpi.Is_finalized():
                return
            self._send(_BEAT)
            for peer in self._peers:
                missed[peer] += 1
                while self._group.Iprobe(peer, _BEAT):
                    self._group.Recv(bytearray(), peer, _BEAT)
                    missed[peer] = 0
            if lost := [self.name(p) for p in self._peers if missed[p] >= _BEATS_PER_TIMEOUT]:
                self._on_loss(f"{', '.join(lost)} did not answer for {self._timeout:g} s")

    def stop(self) -> None:
        """Takes in every beat, since one left over could reach a later communicator."""
        self._stopping.set()
        self._thread.join()
        self._send(_LAST)
        status = self._mpi.Status()
        for peer in self._peers:
            status.tag = _BEAT
            while status.tag != _LAST:
                self._group.Recv(bytearray(), peer, self._mpi.ANY_TAG, status)
        self._mpi.Request.Waitall(self._sends)
        self._group.Free()
