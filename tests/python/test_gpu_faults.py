"""A GPU that is absent or full gives an error that can be caught, after which work goes on."""

import os
import subprocess
import sys

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.core import XGBoostError

X = np.random.default_rng(0).standard_normal((200, 3)).astype(np.float32)

WITHOUT_A_GPU = """
import hornbeam as hb
matrix = hb.DMatrix([[0.0], [1.0]], [0, 1])
try:
    hb.train({"device": "cuda"}, matrix, 1)
except hb.core.XGBoostError as error:
    print(error)
print(hb.train({}, matrix, 2).num_boosted_rounds())
"""


def trained(device):
    return hb.train({"device": device}, hb.DMatrix(X, X[:, 0]), 2).save_raw()


def test_no_gpu_is_an_error_and_not_a_fallback():
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    output = subprocess.check_output([sys.executable, "-c", WITHOUT_A_GPU], env=environment)
    message, rounds = output.decode().splitlines()
    assert "GPU" in message
    assert rounds == "2"


@pytest.mark.gpu
def test_a_gpu_that_does_not_exist_is_named():
    with pytest.raises(XGBoostError, match="cuda:99"):
        trained("cuda:99")


@pytest.mark.gpu
def test_running_out_of_gpu_memory():
    cupy = pytest.importorskip("cupy")
    terabytes = cupy.broadcast_to(cupy.asarray(X[:1]), (1 << 38, 3))
    with pytest.raises(XGBoostError, match="out of GPU memory"):
        hb.DMatrix(terabytes)
    assert trained("cuda") == trained("cpu")
