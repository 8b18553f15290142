"""Workers that talk over ZeroMQ, on loopback."""

import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hornbeam as hb
from hornbeam import _group
from hornbeam._group.mesh import Mesh

zmq = pytest.importorskip("zmq")

SECRET = b"the job's secret"


def on_mesh(size, work, before=lambda meshes: None):
    """The future of `work(mesh)` for each worker."""
    meshes = [Mesh("127.0.0.1", SECRET) for _ in range(size)]
    before(meshes)

    def take_part(rank):
        with _group.member_of(meshes[rank].connect(rank, [mesh.address for mesh in meshes])):
            return work(meshes[rank])

    with ThreadPoolExecutor(size) as pool:
        return [pool.submit(take_part, rank) for rank in range(size)]


@pytest.mark.parametrize("size", [1, 2, 5])
def test_reductions_and_gathering(size):
    rows = [np.random.default_rng(n).integers(-(2**59), 2**59, (size, n)) for n in (1, 3, 50_001)]

    def work(mesh):
        for values in rows:
            assert np.array_equal(mesh.reduce("sum", values[mesh.rank].copy()), values.sum(0))
            assert np.array_equal(mesh.reduce("max", values[mesh.rank].copy()), values.max(0))
        return _group.gather_each(b"x" * mesh.rank)

    assert [done.result() for done in on_mesh(size, work)] == [
        [b"x" * n for n in range(size)]
    ] * size


@pytest.mark.parametrize("wild", [1, 1e9])
def test_training_gives_the_bytes_of_one_process(wild):
    x = np.random.default_rng(0).normal(size=(40_000, 24))
    x[:, 5] = x[:, 5] > 1  # its sums are too large to travel packed
    y = x[:, 0] * x[:, 1] + x[:, 5]
    y[7] *= wild

    def fit(rows):
        params = {"subsample": 0.7, "max_depth": 6, "nthread": 1}
        return hb.train(params, hb.QuantileDMatrix(x[rows], y[rows]), 3).save_raw("ubj")

    shares = [slice(0, 9000), slice(9000, 9000), slice(9000, None)]
    results = on_mesh(3, lambda mesh: fit(shares[mesh.rank]))
    assert [done.result() for done in results] == [fit(slice(None))] * 3


def test_an_exception_reaches_all_with_its_cause():
    def work(mesh):
        if mesh.rank == 1:
            raise KeyError("no such shard")
        hb.QuantileDMatrix(np.eye(3))

    first, own, last = (done.exception() for done in on_mesh(3, work))
    assert isinstance(own, KeyError)
    for failure in (first, last):
        assert type(failure) is _group.WorkerFailure
        assert "worker 1" in str(failure) and "KeyError: 'no such shard'" in str(failure)


def test_a_worker_that_stops_early_fails_the_job():
    for done in on_mesh(2, lambda mesh: mesh.rank == 0 and mesh.gather(b"")):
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

        results = on_mesh(2, lambda mesh: mesh.gather(b"a"), before=send)
    assert [done.result() for done in results] == [b"aa"] * 2


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_dead_or_frozen_worker_is_noticed(fault):
    mesh = Mesh("127.0.0.1", SECRET, timeout=2)
    code = f"""
import time
from hornbeam._group.mesh import Mesh
mesh = Mesh("127.0.0.1", {SECRET!r})
print(mesh.address, flush=True)
mesh.connect(1, [{mesh.address!r}, mesh.address])
time.sleep(3)
mesh.gather(b"")
time.sleep(100)
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE, text=True) as other:
        try:
            mesh.connect(0, [mesh.address, other.stdout.readline().strip()])
            mesh.gather(b"")  # a long computation is no fault
            other.send_signal(fault)
            with pytest.raises(_group.WorkerLost, match="worker 1 .* died or stopped answering"):
                mesh.gather(b"")
        finally:
            other.kill()
            mesh.close()
