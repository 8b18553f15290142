"""Work that shares a GPU, or that takes its paths for large data, gives the CPU's results."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb

pytestmark = pytest.mark.gpu

RNG = np.random.default_rng(8)
X = RNG.standard_normal((30_000, 9)).astype(np.float32)
Y = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + RNG.normal(0, 0.2, len(X))
X[RNG.random(X.shape) < 0.05] = np.nan
CLASSES = (4 * Y).round() % 11
SAMPLED = {"subsample": 0.7, "colsample_bynode": 0.6}


@pytest.mark.parametrize("threads", [1, 3, 16])
@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (CLASSES, {"num_class": 11, **SAMPLED}),
        (CLASSES, {"num_class": 11, "num_parallel_tree": 2, "rate_drop": 0.5}),
        (Y, {"num_parallel_tree": 7, "max_depth": 11, **SAMPLED}),
    ],
)
def test_trees_that_grow_side_by_side(labels, params, threads):
    ours, expected = (
        hb.train({**params, "device": device, "nthread": threads}, hb.DMatrix(X, labels), 4)
        for device in ("cuda", "cpu")
    )
    assert ours.save_raw() == expected.save_raw()


@pytest.mark.parametrize(("labels", "params"), [(Y, SAMPLED), (CLASSES, {"num_class": 11})])
def test_folds_that_train_side_by_side(labels, params):
    ours, expected = (
        hb.cv({**params, "device": device}, hb.DMatrix(X, labels), 9, nfold=5, as_pandas=False)
        for device in ("cuda", "cpu")
    )
    assert ours == expected


def test_a_folds_error_reaches_the_caller_and_the_gpu_goes_on():
    labels = np.where(np.arange(len(X)) == 7, 2, Y > 0)
    with pytest.raises(ValueError, match="label"):
        hb.cv({"device": "cuda", "objective": "binary:logistic"}, hb.DMatrix(X, labels), 3)
    assert len(hb.cv({"device": "cuda"}, hb.DMatrix(X, Y), 3, as_pandas=False)) == 4


@pytest.mark.parametrize(("labels", "params"), [(Y, {}), (CLASSES, {"num_class": 11})])
def test_the_layout_for_repeated_batches(labels, params):
    model = hb.train(params, hb.DMatrix(X, labels), 30)
    rows = np.tile(X, (7, 1))[:-5]
    expected = model.inplace_predict(rows, predict_type="margin")
    model.set_param("device", "cuda")
    for _ in range(3):
        assert_array_equal(model.inplace_predict(rows, predict_type="margin"), expected)
