"""A group whose workers send to each other directly, over ZeroMQ.

A message is a header of two integers (sender, kind) and raw bytes. A connection is accepted only
with a password that derives from the job's secret. If all workers share a machine, the engine's
messages go through shared memory, and the connections only report failures.
"""

import hmac
import math
import secrets
import struct
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from typing import Any

from .._base.optional import require
from .._native import SharedSegment
from . import WorkerFailure, WorkerLost

DEFAULT_TIMEOUT = 30.0

_HEADER = struct.Struct("<qq")
_POLL_MILLISECONDS = 100
# A worker's last message can arrive just after its other connection is seen to close.
_GRACE_SECONDS = 1.0


class _Kind(IntEnum):
    DATA = 0
    GOODBYE = 1
    FAILED = 2
    LOST = 3


def _endpoint(host: str, port: object) -> str:
    return f"tcp://{f'[{host}]' if ':' in host else host}:{port}"


class Mesh:
    """Listens from its creation on, so that its `address` can reach the others before `connect`.

    A worker that does not arrive or answer within `timeout` seconds counts as lost. One that merely
    computes for long still answers. `contact_host` is the name by which the others reach `host`, as
    through NAT; the port is the same.
    """

    def __init__(
        self,
        host: str,
        secret: bytes,
        timeout: float | None = None,
        port: Callable[[], int] | int | None = None,
        shared_memory: bool = True,
        contact_host: str | None = None,
    ) -> None:
        self._zmq = zmq = require("zmq", "training on a cluster")
        self._at_once, self._at_once_with_more = int(zmq.NOBLOCK), int(zmq.NOBLOCK | zmq.SNDMORE)
        self._secret = secret
        self._shared_memory = shared_memory
        self._timeout = DEFAULT_TIMEOUT if timeout is None else timeout
        self._context = zmq.Context()
        self._context.linger = 0
        self._context.ipv6 = ":" in host + (contact_host or "")
        self._context.rcvhwm = self._context.sndhwm = 0
        self._authenticator = self._context.socket(zmq.REP)
        self._authenticator.bind("inproc://zeromq.zap.01")
        self._inbox = self._context.socket(zmq.PULL)
        self._inbox.plain_server = True
        self._inbox.zap_domain = b"hornbeam"
        self._inbox.rcvtimeo = _POLL_MILLISECONDS
        port = port() if callable(port) else port
        place = _endpoint(host, port or "*")
        try:
            self._inbox.bind(place)
        except zmq.ZMQError as error:
            self.close()
            raise WorkerFailure(f"cannot listen on {place}: {error}") from error
        self.address: str = self._inbox.last_endpoint.decode()
        if contact_host is not None:
            self.address = _endpoint(contact_host, self.address.rpartition(":")[2])
        self.rank = 0
        self.size = 1
        self.segment: SharedSegment | None = None
        self.messages_sent = 0
        self.bytes_sent = 0
        self._addresses: Sequence[str] = ()
        self._outboxes: dict[int, Any] = {}
        self._monitors: dict[int, Any] = {}
        self._arrived: dict[int, deque[Any]] = {}
        self._departed: set[int] = set()
        self._deadlines: dict[int, float] = {}

    def connect(self, rank: int, addresses: Sequence[str]) -> "Mesh":
        """Wait for all workers, whose addresses are given by rank. Closes the mesh if it fails."""
        self.rank, self.size, self._addresses = rank, len(addresses), addresses
        try:
            # Each starts with its next neighbour, so that not all send to one worker at once.
            for step in range(1, self.size):
                self._connect_to((rank + step) % self.size)
            self._greet()
            if self._shared_memory:
                self.segment = self._find_segment()
        except BaseException as failure:
            self.leave(failure)
            raise
        return self

    def exchange(self, to_each: Sequence[bytes | memoryview]) -> list[Any]:
        """A worker that has left gives an empty message."""
        for peer in self._outboxes:
            self._send(peer, _Kind.DATA, to_each[peer])
        return [to_each[p] if p == self.rank else self._receive(p) for p in range(self.size)]

    def watch(self) -> int | None:
        """Raise if a worker has failed or is lost. Return one that has left, if any has."""
        while self._inbox.poll(0):
            self._receive_any()
        for peer in self._outboxes.keys() - self._departed:
            self._check_on(peer)
        return min(self._departed, default=None)

    def leave(self, failure: BaseException | None) -> None:
        try:
            if failure is None:
                for peer in self._outboxes:
                    self._send(peer, _Kind.GOODBYE, b"")
                for peer in self._outboxes:
                    while peer not in self._departed:
                        self._receive(peer)
        except BaseException as late:
            failure = late
            raise
        finally:
            if failure is not None:
                self._report(failure)
            self.close()

    def close(self) -> None:
        self.segment = None
        self._context.destroy()

    def _password(self, address: str) -> bytes:
        return hmac.new(self._secret, address.encode(), "sha256").hexdigest().encode()

    def _connect_to(self, peer: int) -> None:
        zmq = self._zmq
        outbox = self._context.socket(zmq.PUSH)
        outbox.plain_username = b"worker"
        outbox.plain_password = self._password(self._addresses[peer])
        outbox.reconnect_ivl = -1
        outbox.linger = 2000
        outbox.handshake_ivl = 0
        outbox.heartbeat_ivl = int(self._timeout * 250)
        outbox.heartbeat_timeout = int(self._timeout * 750)
        self._monitors[peer] = outbox.get_monitor_socket(zmq.EVENT_DISCONNECTED | zmq.EVENT_CLOSED)
        outbox.connect(self._addresses[peer])
        self._outboxes[peer] = outbox
        self._arrived[peer] = deque()

    def _greet(self) -> None:
        """Authenticate the other workers. A later attempt to connect gets no answer."""
        poller = self._zmq.Poller()
        poller.register(self._authenticator, self._zmq.POLLIN)
        poller.register(self._inbox, self._zmq.POLLIN)
        for peer in self._outboxes:
            self._send(peer, _Kind.DATA, b"")
        deadline = time.monotonic() + self._timeout
        while absent := [peer for peer, messages in self._arrived.items() if not messages]:
            if time.monotonic() > deadline:
                raise WorkerLost(
                    f"{self._name(absent[0])} did not join within {self._timeout:g} s, or cannot "
                    f"reach {self._name(self.rank)}"
                )
            for socket, _ in poller.poll(_POLL_MILLISECONDS):
                self._authenticate() if socket is self._authenticator else self._receive_any()
        for peer in self._outboxes:
            self._receive(peer)

    def _authenticate(self) -> None:
        version, request, *_, password = self._authenticator.recv_multipart()
        status = b"200" if hmac.compare_digest(password, self._password(self.address)) else b"400"
        self._authenticator.send_multipart([version, request, status, b"", b"", b""])

    def _name(self, peer: int) -> str:
        return f"worker {peer} ({self._addresses[peer]})"

    def _find_segment(self) -> SharedSegment | None:
        """Shared memory that worker 0 creates, or None if any other worker cannot open it."""
        token = secrets.token_hex(16)
        segment = SharedSegment.create(self.size, token) if self.rank == 0 else None
        offer = f"{token} {segment.path}".encode() if segment else b""
        offer = self.exchange([offer] * self.size)[0]
        if offer and not segment:
            segment = SharedSegment.attach(self.size, *str(offer, "ascii").split())
        answers = self.exchange([b"in" if segment else b""] * self.size)
        if segment:
            segment.close_descriptor()
        return segment if all(answers) else None

    def _send(self, peer: int, kind: _Kind, payload: bytes | memoryview) -> None:
        outbox = self._outboxes[peer]
        # If the peer is gone, waiting for its answer will tell why.
        with suppress(self._zmq.Again):
            outbox.send(_HEADER.pack(self.rank, kind), self._at_once_with_more)
            outbox.send(payload, self._at_once, copy=False)
        self.messages_sent += 1
        self.bytes_sent += _HEADER.size + len(payload)

    def _receive_any(self) -> bool:
        try:
            sender, kind = _HEADER.unpack(self._inbox.recv())
        except self._zmq.Again:
            return False
        payload = self._inbox.recv(copy=False).buffer
        if kind == _Kind.DATA:
            self._arrived[sender].append(payload)
        elif kind == _Kind.GOODBYE:
            self._departed.add(sender)
        else:
            raise (WorkerLost if kind == _Kind.LOST else WorkerFailure)(str(payload, "utf-8"))
        return True

    def _check_on(self, peer: int) -> None:
        if time.monotonic() > self._deadlines.get(peer, math.inf):
            raise WorkerLost(f"{self._name(peer)} died or stopped answering")
        if self._monitors[peer].poll(0):
            self._deadlines.setdefault(peer, time.monotonic() + _GRACE_SECONDS)

    def _receive(self, peer: int) -> Any:
        arrived = self._arrived[peer]
        while not arrived and peer not in self._departed:
            if not self._receive_any():
                self._check_on(peer)
        return arrived.popleft() if arrived else b""

    def _report(self, failure: BaseException) -> None:
        cause = str(failure)
        if not isinstance(failure, WorkerFailure):
            cause = f"{self._name(self.rank)} failed: {type(failure).__name__}: {failure}"
        kind = _Kind.LOST if isinstance(failure, WorkerLost) else _Kind.FAILED
        for peer in self._outboxes:
            self._send(peer, kind, cause.encode(errors="replace"))
