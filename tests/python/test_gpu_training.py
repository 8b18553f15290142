"""The GPU's paths that only large or limited problems take give the CPU's model."""

import functools
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import cut, smallest_limit

import hornbeam as hb
from hornbeam._native import cuda_streamed_bytes

pytestmark = pytest.mark.gpu


@functools.cache
def dense(rows, columns):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns), np.float32)
    x[:, 1::3] = x[:, 1::3] > 2  # nearly all rows then meet in one counter
    x[:, 2::3][x[:, 2::3] < -0.5] = np.nan
    return x, np.sin(3 * x[:, 0]) * x[:, 3] + x[:, 1] + rng.standard_normal(rows, np.float32)


def with_wild_label():
    x, y = dense(400_000, 7)
    return x, np.r_[np.float32(1e9), y[1:]]


def with_tiny_labels():
    x, y = dense(5000, 7)
    return x, y * np.float32(1e-37)


def sparse(columns):
    rng = np.random.default_rng(0)
    x = scipy.sparse.random(60_000, columns, 0.04, "csr", np.float32, rng)
    return x, x @ rng.standard_normal(columns)


def categories():
    rng = np.random.default_rng(0)
    codes = {levels: rng.integers(levels, size=200_000) for levels in (3, 40, 300, 3000, 40_000)}
    y = sum(rng.standard_normal(levels)[values] for levels, values in codes.items())
    return pd.DataFrame({f"c{n}": pd.Categorical(values) for n, values in codes.items()}), y


CASES = {
    "long chunks": (lambda: dense(2_500_000, 7), {"subsample": 0.9}),
    "three widths of group": (lambda: dense(600_000, 45), {}),
    "packed columns": (lambda: dense(200_000, 100), {"colsample_bytree": 0.4}),
    "one packed word": (lambda: dense(600_000, 45), {"colsample_bytree": 0.1}),
    "wide limbs": (with_wild_label, {}),
    "scale beyond a float": (with_tiny_labels, {}),
    "waves in slices": (lambda: dense(400_000, 7), {"max_depth": 15}),
    "loose bounds": (lambda: dense(400_000, 7), {"alpha": 300, "max_delta_step": 0.1}),
    "shorts": (lambda: dense(400_000, 7), {"max_bin": 20_000}),
    "two windows": (lambda: sparse(150), {}),
    "beyond the windows": (lambda: sparse(600), {}),
    "categories": (categories, {}),
}


def model_of(matrix, device, **params):
    return hb.train({"device": device, **params}, matrix, 3).save_raw()


@pytest.mark.parametrize("name", CASES)
def test_the_model_is_the_cpus(name):
    make, params = CASES[name]
    matrix = hb.DMatrix(*make(), enable_categorical=True)
    assert model_of(matrix, "cuda", **params) == model_of(matrix, "cpu", **params)


@pytest.mark.parametrize(
    "params",
    [{"subsample": 0.5}, {"grow_policy": "lossguide", "max_leaves": 20, "min_samples_leaf": 9}],
    ids=["depthwise", "lossguide"],
)
def test_pages_and_gradients_stream(params):
    x, y = dense(3_000_000, 7)
    limits = {"memory_limit": "2GB", "device_memory_limit": "64MiB"}
    paged = hb.ExtMemQuantileDMatrix(cut(500_000, data=x, label=y), **limits)
    before = np.array(cuda_streamed_bytes())
    assert model_of(paged, "cuda", **params) == model_of(hb.QuantileDMatrix(x, y), "cpu", **params)
    assert all(cuda_streamed_bytes() > before)


@pytest.mark.parametrize(
    "columns, params",
    [
        (7, {"max_depth": 9, "subsample": 0.6}),
        (13, {"grow_policy": "lossguide", "max_leaves": 90, "max_depth": 0}),
        (40, {"max_depth": 7}),
        (20, {"max_depth": 7, "max_bin": 700}),
    ],
    ids=["8 bytes", "16 bytes", "two blocks", "shorts"],
)
def test_blocks_keep_pace_through_a_page_larger_than_the_cache(columns, params):
    x, y = dense(170_000_000 // (columns + 8), columns)
    order = np.r_[np.argsort(x[:999_999, 0]), 999_999 : len(x)]  # some nodes lie in one stretch
    matrix = hb.QuantileDMatrix(x[order], y[order], max_bin=params.get("max_bin"))
    assert model_of(matrix, "cuda", **params) == model_of(matrix, "cpu", **params)


def test_only_the_groups_of_a_tree_stream():
    x, y = dense(500_000, 256)
    limits = {"memory_limit": "2GB", "device_memory_limit": "64MiB"}
    paged = hb.ExtMemQuantileDMatrix(cut(100_000, data=x, label=y), **limits)

    def streamed(share):
        before = cuda_streamed_bytes()[0]
        model_of(paged, "cuda", colsample_bytree=share)
        return cuda_streamed_bytes()[0] - before

    assert 0 < streamed(1 / 256) < streamed(1) / 4


@pytest.mark.parametrize(
    "params",
    [{"subsample": 0.7}, {"objective": "multi:softprob", "num_class": 3}],
    ids=["sampled", "classes"],
)
def test_rows_that_fit_neither_limit_are_paged_to_the_disk(params, tmp_path):
    x, y = dense(3_000_000, 7)
    y = np.digitize(y, [0, 1])
    spilled = []

    class Watch(hb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            maps = Path("/proc/self/maps").read_text().splitlines()
            spilled.extend(line for line in maps if "rw-s" in line and str(tmp_path) in line)

    def fit(matrix, device):
        history = {}
        options = {"evals": [(matrix, "all")], "evals_result": history, "verbose_eval": False}
        model = hb.train(params | {"device": device}, matrix, 2, callbacks=[Watch()], **options)
        predictions = [model.predict(matrix, iteration_range=(0, end)).tobytes() for end in (1, 2)]
        return model.save_raw(), history, predictions

    limits = {"memory_limit": smallest_limit(), "device_memory_limit": "64MiB"}
    paged = hb.ExtMemQuantileDMatrix(cut(500_000, data=x, label=y), cache_dir=tmp_path, **limits)
    before = cuda_streamed_bytes()[1]
    assert fit(paged, "cuda") == fit(hb.QuantileDMatrix(x, y), "cpu")
    assert spilled
    assert cuda_streamed_bytes()[1] - before > 8 * len(y)
