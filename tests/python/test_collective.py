"""The functions of hornbeam.collective, and training over MPI."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from environments import run_ranks

import hornbeam as hb
from hornbeam import _group, collective

OPEN_MPI_IN_CONTAINERS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
}

PROGRAM = """
import sys
import numpy as np
import hornbeam as hb
from hornbeam import collective

def fit(rows):
    x = np.random.default_rng(0).normal(size=(3000, 30))
    params = {"subsample": 0.7, "colsample_bynode": 0.8, "max_depth": 7, "nthread": 1}
    data = hb.QuantileDMatrix(x[rows], (x[:, 0] * x[:, 1])[rows])
    return hb.train(params, data, 4, evals=[(data, "train")]).save_raw("ubj")
"""


def mpirun(tmp_path, code, ranks=3):
    pytest.importorskip("mpi4py")
    launcher = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
    if launcher is None:
        pytest.skip("no mpirun")
    script = tmp_path / "train.py"
    script.write_text(PROGRAM + code)
    command = [launcher, "-n", str(ranks), sys.executable, script]
    return subprocess.run(
        command,
        capture_output=True,
        text=True,
        timeout=120,
        cwd=tmp_path,
        env=os.environ | OPEN_MPI_IN_CONTAINERS,
    )


def test_mpi_gives_the_bytes_of_one_process(tmp_path):
    done = mpirun(
        tmp_path,
        """
with collective.CommunicatorContext():
    rank = collective.get_rank()
    assert collective.get_world_size() == 3
    assert collective.broadcast({"rank": rank}, 2) == {"rank": 2}
    together = fit([slice(0, 700), slice(700, 700), slice(700, None)][rank])
assert not collective.is_distributed()
open(f"{rank}.ubj", "wb").write(together)
if rank == 0:
    open("alone.ubj", "wb").write(fit(slice(None)))
""",
    )
    assert done.returncode == 0, done.stderr
    assert len({path.read_bytes() for path in tmp_path.glob("*.ubj")}) == 1
    assert len(list(tmp_path.glob("*.ubj"))) == 4


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("raise KeyError('no such shard')", "no such shard"), ("sys.exit(3)", "has ended or left")],
)
def test_a_failing_rank_ends_an_mpi_job(tmp_path, fault, cause):
    code = f"collective.init()\nif collective.get_rank() == 1:\n    {fault}\nfit(slice(0, 900))\n"
    done = mpirun(tmp_path, code, ranks=2)
    assert done.returncode != 0
    assert cause in done.stderr


def test_a_single_process_is_a_group_of_one():
    assert (collective.get_rank(), collective.get_world_size()) == (0, 1)
    assert collective.broadcast([1, "a"], 0) == [1, "a"]
    assert collective.allreduce(np.arange(3), collective.Op.SUM).tolist() == [0, 1, 2]
    collective.finalize()


@pytest.mark.parametrize(
    ("op", "expected"),
    [
        ("MAX", 7),
        ("MIN", 3),
        ("SUM", 16),
        ("BITWISE_AND", 2),
        ("BITWISE_OR", 7),
        ("BITWISE_XOR", 2),
    ],
)
def test_allreduce(op, expected):
    def work(rank):
        return collective.allreduce(np.full((2, 1), [3, 6, 7][rank]), collective.Op[op]).tolist()

    assert run_ranks(3, work) == [[[expected]] * 2] * 3


def test_broadcast_sends_data_and_no_objects():
    def work(rank):
        values = (b"\x00\xff" * rank, np.eye(2) * rank, {"name": "é", "rank": rank})
        return [collective.broadcast(value, 1) for value in values]

    for raw, array, record in run_ranks(2, work):
        assert (raw, record) == (b"\x00\xff", {"name": "é", "rank": 1})
        assert np.array_equal(array, np.eye(2))
    with pytest.raises(TypeError, match="only bytes, arrays"):
        collective.broadcast(object(), 0)


def test_arrays_of_different_shapes_are_refused():
    with pytest.raises(hb.core.XGBoostError, match="differ in shape"):
        run_ranks(2, lambda rank: collective.allreduce(np.zeros(rank + 1), collective.Op.SUM))


def test_a_tracker_is_refused():
    with pytest.raises(hb.core.XGBoostError, match="dmlc_tracker_uri.*no tracker"):
        collective.init(dmlc_tracker_uri="localhost")
    with pytest.raises(hb.core.XGBoostError, match="tracker_port"):
        collective.Config(tracker_port=1)


@pytest.mark.gpu
def test_nccl_with_one_rank_gives_the_same_bytes(monkeypatch):
    pytest.importorskip("nvidia.nccl")
    x = np.random.default_rng(0).normal(size=(5000, 8))

    def fit(_rank=0):
        return hb.train({"device": "cuda"}, hb.DMatrix(x, x[:, 0] * x[:, 1]), 3).save_raw("ubj")

    expected = fit()
    _group._point_to_nccl_wheel()
    monkeypatch.setenv("HORNBEAM_NCCL", "always")
    assert fit() == expected
    assert "libnccl" in Path("/proc/self/maps").read_text()
    with pytest.raises(hb.core.XGBoostError, match="a GPU of its own"):
        run_ranks(2, fit)
