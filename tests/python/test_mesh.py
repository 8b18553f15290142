"""Workers that talk over ZeroMQ on loopback, or through shared memory."""

import functools
import gc
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import hornbeam as hb
from hornbeam import _group, _native
from hornbeam._group.mesh import Mesh

zmq = pytest.importorskip("zmq")

SECRET = b"the job's secret"


def run_workers(size, work, before=lambda meshes: None, shared_memory=True):
    """The future of `work(mesh)` for each worker."""
    meshes = [Mesh("127.0.0.1", SECRET, shared_memory=shared_memory) for _ in range(size)]
    before(meshes)

    def take_part(rank):
        with _group.member_of(meshes[rank].connect(rank, [mesh.address for mesh in meshes])):
            return work(meshes[rank])

    with ThreadPoolExecutor(size) as pool:
        return [pool.submit(take_part, rank) for rank in range(size)]


@pytest.fixture(params=[True, False], ids=["shared memory", "network"])
def shared_memory(request):
    return request.param


@pytest.fixture
def on_mesh(shared_memory):
    return functools.partial(run_workers, shared_memory=shared_memory)


def gather(mesh):
    return _group.gather_each(b"x" * mesh.rank)


@pytest.mark.parametrize("size", [1, 2, 5])
def test_short_and_long_messages_arrive(on_mesh, shared_memory, size):
    random = np.random.default_rng(0)
    rounds = [[random.bytes(rank * n) for rank in range(size)] for n in (1, 700_001, 3)]

    def work(mesh):
        sent_before = mesh.messages_sent
        for messages in rounds:
            assert _group.gather_each(messages[mesh.rank]) == messages
        return mesh.messages_sent > sent_before

    assert [done.result() for done in on_mesh(size, work)] == [
        size > 1 and not shared_memory
    ] * size


def segments_of_this_process():
    descriptors = [os.path.realpath(path) for path in Path("/proc/self/fd").iterdir()]
    mappings = Path("/proc/self/maps").read_text().splitlines()
    return [sum("memfd:hornbeam" in name for name in names) for names in (descriptors, mappings)]


def test_shared_memory_cannot_be_entered_later_and_ends_with_the_job():
    gc.collect()

    def work(mesh):
        gather(mesh)
        segments = segments_of_this_process()
        gather(mesh)
        return segments

    assert [done.result() for done in run_workers(2, work)] == [[0, 2]] * 2
    assert segments_of_this_process() == [0, 0]


def test_a_segment_is_not_mistaken_for_what_has_its_path_on_another_machine(tmp_path):
    segment = _native.SharedSegment.create(2, "ours")
    assert _native.SharedSegment.attach(2, "ours", segment.path) is not None
    assert _native.SharedSegment.attach(2, "theirs", segment.path) is None
    with (tmp_path / "file").open("w") as file:
        assert _native.SharedSegment.attach(2, "ours", f"/proc/self/fd/{file.fileno()}") is None


def test_all_use_the_network_if_one_is_on_another_machine(monkeypatch):
    class Elsewhere:
        create = staticmethod(_native.SharedSegment.create)
        entries = [_native.SharedSegment.attach, lambda *_: None]  # noqa: RUF012

        @classmethod
        def attach(cls, *arguments):
            return cls.entries.pop()(*arguments)

    monkeypatch.setattr("hornbeam._group.mesh.SharedSegment", Elsewhere)
    results = run_workers(3, lambda mesh: (mesh.segment, gather(mesh)))
    assert [done.result() for done in results] == [(None, [b"", b"x", b"xx"])] * 3


@pytest.mark.parametrize("wild", [1, 1e9])
def test_training_gives_the_bytes_of_one_process(on_mesh, wild):
    x = np.random.default_rng(0).normal(size=(40_000, 24))
    x[:, 5] = x[:, 5] > 1  # its sums are too large to travel as 32 bits
    y = x[:, 0] * x[:, 1] + x[:, 5]
    y[7] *= wild

    def fit(rows):
        params = {"subsample": 0.7, "max_depth": 6, "nthread": 1}
        return hb.train(params, hb.QuantileDMatrix(x[rows], y[rows]), 3).save_raw("ubj")

    shares = [slice(0, 9000), slice(9000, 9000), slice(9000, None)]
    results = on_mesh(3, lambda mesh: fit(shares[mesh.rank]))
    assert [done.result() for done in results] == [fit(slice(None))] * 3


def test_an_exception_reaches_all_with_its_cause(on_mesh):
    def work(mesh):
        if mesh.rank == 1:
            raise KeyError("no such shard")
        hb.QuantileDMatrix(np.eye(3))

    first, own, last = (done.exception() for done in on_mesh(3, work))
    assert isinstance(own, KeyError)
    for failure in (first, last):
        assert type(failure) is _group.WorkerFailure
        assert "worker 1" in str(failure) and "KeyError: 'no such shard'" in str(failure)


def test_a_worker_that_stops_early_fails_the_job(on_mesh):
    for done in on_mesh(2, lambda mesh: mesh.rank == 0 and gather(mesh)):
        assert "made different calls" in str(done.exception())


def test_a_worker_with_another_secret_cannot_join():
    ours, theirs = Mesh("127.0.0.1", SECRET, timeout=1), Mesh("127.0.0.1", b"guess", timeout=1)
    addresses = [ours.address, theirs.address]
    with ThreadPoolExecutor(2) as pool:
        results = [
            pool.submit(mesh.connect, rank, addresses) for rank, mesh in enumerate((ours, theirs))
        ]
    assert all("did not join within 1 s" in str(done.exception()) for done in results)


def test_messages_without_a_password_are_not_taken():
    with zmq.Context() as context, context.socket(zmq.PUSH) as other_program:
        other_program.linger = 0

        def send(meshes):
            other_program.connect(meshes[0].address)
            other_program.send(b"meant for someone else")

        results = run_workers(2, gather, before=send, shared_memory=False)
    assert [done.result() for done in results] == [[b"", b"x"]] * 2


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_worker_is_noticed(fault, shared_memory):
    mesh = Mesh("127.0.0.1", SECRET, timeout=2, shared_memory=shared_memory)
    code = f"""
import time
from hornbeam import _group
from hornbeam._group.mesh import Mesh
mesh = Mesh("127.0.0.1", {SECRET!r}, shared_memory={shared_memory})
print(mesh.address, flush=True)
_group.join(mesh.connect(1, [{mesh.address!r}, mesh.address]))
time.sleep({3 if fault == signal.SIGSTOP else 0})
_group.gather_each(b"")
print(flush=True)
time.sleep(100)
"""

    def take_part(other):
        with _group.member_of(mesh.connect(0, [mesh.address, other.stdout.readline().strip()])):
            assert (mesh.segment is not None) == shared_memory
            assert gather(mesh) == [b"", b""]  # a long computation is no fault
            other.stdout.readline()
            other.send_signal(fault)
            gather(mesh)

    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as other:
        try:
            with pytest.raises(_group.WorkerLost, match="worker 1 .* died or stopped answering"):
                take_part(other)
        finally:
            other.kill()
