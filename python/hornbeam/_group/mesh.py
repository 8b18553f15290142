"""A group whose workers send to each other directly, over ZeroMQ.

A message is a header of three integers (sender, kind, size of the whole call) and raw bytes. A
connection is accepted only with a password that derives from the job's secret.
"""

import hmac
import math
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

import numpy as np

from .._optional import require
from . import Reduction, WorkerFailure, WorkerLost

DEFAULT_TIMEOUT = 30.0

_HEADER = struct.Struct("<qqq")
_POLL_MILLISECONDS = 100
# A worker's last message can arrive just after its other connection is seen to close.
_GRACE_SECONDS = 1.0
# Up to this many bytes in all, sending every worker everything beats two steps of less.
_MOST_BYTES_IN_ONE_STEP = 1 << 18


class _Kind(IntEnum):
    HELLO = 0
    SUM = 1
    MAX = 2
    GATHER = 3
    GOODBYE = 4
    FAILED = 5
    LOST = 6


class Mesh:
    """Listens from its creation on, so that its `address` can reach the others before `connect`.

    A worker that does not arrive or answer within `timeout` seconds counts as lost. One that merely
    computes for long still answers.
    """

    def __init__(
        self,
        host: str,
        secret: bytes,
        timeout: float | None = None,
        port: Callable[[], int] | int | None = None,
    ) -> None:
        self._zmq = zmq = require("zmq", "training on a cluster")
        self._secret = secret
        self._timeout = DEFAULT_TIMEOUT if timeout is None else timeout
        self._context = zmq.Context()
        self._context.linger = 0
        self._context.ipv6 = ":" in host
        self._context.rcvhwm = self._context.sndhwm = 0
        self._gate = self._context.socket(zmq.REP)
        self._gate.bind("inproc://zeromq.zap.01")
        self._inbox = self._context.socket(zmq.PULL)
        self._inbox.plain_server = True
        self._inbox.zap_domain = b"hornbeam"
        self._inbox.rcvtimeo = _POLL_MILLISECONDS
        port = port() if callable(port) else port
        place = f"tcp://{f'[{host}]' if ':' in host else host}:{port or '*'}"
        try:
            self._inbox.bind(place)
        except zmq.ZMQError as error:
            self.close()
            raise WorkerFailure(f"cannot listen on {place}: {error}") from error
        self.address: str = self._inbox.last_endpoint.decode()
        self.rank = 0
        self.size = 1
        self.messages_sent = 0
        self.bytes_sent = 0
        self._addresses: Sequence[str] = ()
        self._outboxes: dict[int, Any] = {}
        self._watches: dict[int, Any] = {}
        self._arrived: dict[int, deque[tuple[int, int, Any]]] = {}

    def connect(self, rank: int, addresses: Sequence[str]) -> "Mesh":
        """Wait for all workers, whose addresses are given by rank. Closes the mesh if it fails."""
        self.rank, self.size, self._addresses = rank, len(addresses), addresses
        try:
            # Each starts with its next neighbour, so that not all send to one worker at once.
            for step in range(1, self.size):
                self._dial((rank + step) % self.size)
            self._greet()
        except BaseException as failure:
            self.leave(failure)
            raise
        return self

    def reduce(self, operation: Reduction, values: np.ndarray) -> np.ndarray:
        kind, combine = (_Kind.SUM, np.add) if operation == "sum" else (_Kind.MAX, np.maximum)

        def combine_all(shares: Sequence[np.ndarray]) -> None:
            for peer in self._outboxes:
                self._send(peer, kind, len(values), shares[peer])
            for peer in reversed(self._outboxes):
                theirs = np.frombuffer(self._receive(peer, kind, len(values)), np.int64)
                combine(shares[self.rank], theirs, out=shares[self.rank])

        if self.size == 2 or values.nbytes * (self.size - 1) <= _MOST_BYTES_IN_ONE_STEP:
            mine = values.copy()
            combine_all([mine if peer == self.rank else values for peer in range(self.size)])
            return mine
        shares = np.array_split(values, self.size)
        combine_all(shares)
        for peer in self._outboxes:
            self._send(peer, kind, len(values), shares[self.rank])
        for peer in reversed(self._outboxes):
            shares[peer][:] = np.frombuffer(self._receive(peer, kind, len(values)), np.int64)
        return values

    def gather(self, mine: bytes) -> bytes:
        return b"".join(self._exchange(_Kind.GATHER, mine))

    def leave(self, failure: BaseException | None) -> None:
        try:
            if failure is None:
                self._exchange(_Kind.GOODBYE, b"")
        except BaseException as late:
            failure = late
            raise
        finally:
            if failure is not None:
                self._report(failure)
            self.close()

    def close(self) -> None:
        self._context.destroy()

    def _password(self, address: str) -> bytes:
        return hmac.new(self._secret, address.encode(), "sha256").hexdigest().encode()

    def _dial(self, peer: int) -> None:
        zmq = self._zmq
        outbox = self._context.socket(zmq.PUSH)
        outbox.plain_username = b"worker"
        outbox.plain_password = self._password(self._addresses[peer])
        outbox.reconnect_ivl = -1
        outbox.linger = 2000
        outbox.handshake_ivl = 0
        outbox.heartbeat_ivl = int(self._timeout * 250)
        outbox.heartbeat_timeout = int(self._timeout * 750)
        self._watches[peer] = outbox.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED)
        outbox.connect(self._addresses[peer])
        self._outboxes[peer] = outbox
        self._arrived[peer] = deque()

    def _greet(self) -> None:
        """Admit the others. Whoever knocks later gets no answer."""
        poller = self._zmq.Poller()
        poller.register(self._gate, self._zmq.POLLIN)
        poller.register(self._inbox, self._zmq.POLLIN)
        for peer in self._outboxes:
            self._send(peer, _Kind.HELLO, self.size, b"")
        deadline = time.monotonic() + self._timeout
        while absent := [peer for peer, messages in self._arrived.items() if not messages]:
            if time.monotonic() > deadline:
                raise WorkerLost(f"{self._name(absent[0])} did not join within {self._timeout:g} s")
            for socket, _ in poller.poll(_POLL_MILLISECONDS):
                self._admit() if socket is self._gate else self._take_in()
        for peer in self._outboxes:
            self._receive(peer, _Kind.HELLO, self.size)

    def _admit(self) -> None:
        version, request, *_, password = self._gate.recv_multipart()
        status = b"200" if hmac.compare_digest(password, self._password(self.address)) else b"400"
        self._gate.send_multipart([version, request, status, b"", b"", b""])

    def _name(self, peer: int) -> str:
        return f"worker {peer} ({self._addresses[peer]})"

    def _exchange(self, kind: _Kind, mine: bytes) -> list[Any]:
        for peer in self._outboxes:
            self._send(peer, kind, 0, mine)
        return [mine if p == self.rank else self._receive(p, kind, 0) for p in range(self.size)]

    def _send(self, peer: int, kind: _Kind, size: int, payload: Any) -> None:
        """`payload` must stay unchanged until the peer has it."""
        zmq, outbox = self._zmq, self._outboxes[peer]
        # If the peer is gone, waiting for its answer will tell why.
        with suppress(zmq.Again):
            outbox.send(_HEADER.pack(self.rank, kind, size), zmq.SNDMORE + zmq.NOBLOCK)
            outbox.send(payload, zmq.NOBLOCK, copy=False)
        self.messages_sent += 1
        self.bytes_sent += _HEADER.size + memoryview(payload).nbytes

    def _take_in(self) -> bool:
        try:
            sender, kind, size = _HEADER.unpack(self._inbox.recv())
        except self._zmq.Again:
            return False
        payload = self._inbox.recv(copy=False).buffer
        if kind in (_Kind.FAILED, _Kind.LOST):
            raise (WorkerLost if kind == _Kind.LOST else WorkerFailure)(str(payload, "utf-8"))
        self._arrived[sender].append((kind, size, payload))
        return True

    def _receive(self, peer: int, kind: _Kind, size: int) -> Any:
        deadline = math.inf
        while not self._arrived[peer]:
            if self._take_in():
                continue
            if time.monotonic() > deadline:
                raise WorkerLost(f"{self._name(peer)} died or stopped answering")
            if self._watches[peer].poll(0):
                deadline = min(deadline, time.monotonic() + _GRACE_SECONDS)
        their_kind, their_size, payload = self._arrived[peer].popleft()
        if (their_kind, their_size) != (kind, size):
            raise WorkerFailure(
                f"{self._name(peer)} and {self._name(self.rank)} made different calls: all workers"
                " need the same parameters, evaluation sets and callbacks"
            )
        return payload

    def _report(self, failure: BaseException) -> None:
        cause = str(failure)
        if not isinstance(failure, WorkerFailure):
            cause = f"{self._name(self.rank)} failed: {type(failure).__name__}: {failure}"
        kind = _Kind.LOST if isinstance(failure, WorkerLost) else _Kind.FAILED
        for peer in self._outboxes:
            self._send(peer, kind, 0, cause.encode(errors="replace"))
