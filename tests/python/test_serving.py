"""Predictions are the same bits whatever the batch, threads and device, and agree with XGBoost."""

import json
import math
import struct
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam.core import XGBoostError

RNG = np.random.default_rng(11)
X = RNG.standard_normal((1500, 7)).astype(np.float32)
X[:, 5] = RNG.integers(40, size=len(X))
SCORE = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) + X[:, 5] % 3
X[RNG.random(X.shape) < 0.1] = np.nan
CLASSES = np.digitize(SCORE, [0.5, 1.5])
MODELS = {
    "logistic": ({"objective": "binary:logistic"}, SCORE > 1),
    "many thresholds": ({"max_bin": 2000, "max_depth": 8, "eta": 0.1}, SCORE),
    "deep": ({"max_depth": 0, "max_leaves": 300, "grow_policy": "lossguide"}, SCORE),
    "probabilities": ({"objective": "multi:softprob", "num_class": 3}, CLASSES),
    "classes": ({"objective": "multi:softmax", "num_class": 3}, CLASSES),
    "vector leaves": ({"multi_strategy": "multi_output_tree"}, np.outer(SCORE, [1, -2, 3])),
    "dart": ({"booster": "dart", "rate_drop": 0.3}, SCORE),
    "quantiles": ({"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}, SCORE),
}


def trained(name):
    params, label = MODELS[name]
    types = ["q"] * 5 + ["c" if name != "vector leaves" else "q", "q"]
    return hb.train(params, hb.DMatrix(X, label, feature_types=types), 12)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("options", [{}, {"predict_type": "margin", "iteration_range": (2, 11)}])
def test_any_batch_gets_the_same_bits(name, options, device):
    booster = trained(name)
    singly = np.concatenate([booster.inplace_predict(row[None], **options) for row in X[:200]])
    expected = booster.inplace_predict(X, **options)
    np.testing.assert_array_equal(singly, expected[:200])
    rows, columns = np.nonzero(~np.isnan(X))
    sparse = scipy.sparse.csr_matrix((X[rows, columns], (rows, columns)), X.shape)
    for threads, size in [(1, 7), (1, 100), (3, 1500)]:
        booster.set_param({"device": device, "nthread": threads})
        for data in (X, np.asfortranarray(X, np.float64), sparse):
            parts = [booster.inplace_predict(data[i : i + size], **options) for i in (0, size)]
            np.testing.assert_array_equal(parts[0], expected[:size])
            np.testing.assert_array_equal(parts[1], expected[size : 2 * size])


@pytest.mark.parametrize("name", [name for name in MODELS if name != "quantiles"])
def test_xgboost_predicts_the_same(name):
    xgboost = pytest.importorskip("xgboost")
    booster = trained(name)
    theirs = xgboost.Booster(model_file=booster.save_raw())
    np.testing.assert_allclose(
        booster.inplace_predict(X, predict_type="margin"),
        theirs.inplace_predict(X, predict_type="margin"),
        atol=1e-4,
    )


def test_a_single_row_takes_what_a_batch_takes():
    booster = trained("logistic")
    marked = np.nan_to_num(X[:30], nan=-9)
    for data, options in [
        (marked, {"missing": -9}),
        (marked.astype(np.int16), {"missing": -9, "strict_shape": True}),
        (np.asfortranarray(X[:30]), {"missing": None}),
        (X[:30, ::-1], {}),
        (X[:30].astype(np.float16), {}),
    ]:
        batch = booster.inplace_predict(data, **options)
        for i in range(30):
            row = booster.inplace_predict(data[i : i + 1], **options)
            np.testing.assert_array_equal(row, batch[i : i + 1], strict=True)
    with pytest.raises(XGBoostError, match="expected 7 columns, but the data has 6"):
        booster.inplace_predict(X[:1, :6])
    with pytest.raises(XGBoostError, match="iteration_range"):
        booster.inplace_predict(X[:1], iteration_range=(0, 13))
    with pytest.raises(XGBoostError, match="not been trained"):
        hb.Booster().inplace_predict(X[:1])


def test_a_single_row_follows_the_model_as_it_grows():
    matrix = hb.DMatrix(X, SCORE)
    booster = hb.Booster()
    for number in range(3):
        booster.update(matrix, number)
        assert booster.inplace_predict(X[:1]) == booster.predict(matrix)[:1]


def test_threads_share_a_model_over_ranges_and_dictionaries(device):
    towns = pd.Categorical.from_codes(np.nan_to_num(X[:, 5], nan=-1).astype(int), range(100, 140))
    frame = pd.DataFrame({"a": X[:, 0], "town": towns, "b": X[:, 2]})
    booster = hb.train({"device": device}, hb.DMatrix(frame, SCORE), 12)
    expected = [booster[: end + 1].inplace_predict(frame) for end in range(12)]

    def agrees(job):
        rows = slice(job, job + (1, 40, 700)[job % 3])
        part = frame[rows].assign(town=frame.town[rows].cat.remove_unused_categories())
        found = booster.inplace_predict(part.iloc[:, ::-1], iteration_range=(0, job % 12 + 1))
        return np.array_equal(found, expected[job % 12][rows])

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(agrees, range(60)))


def other_ubjson(value):
    """UBJSON as other writers spell it: closed by brackets, with no-ops and narrow integers."""
    if isinstance(value, dict):
        members = (other_ubjson(key)[1:] + other_ubjson(item) for key, item in value.items())
        return b"{" + b"".join(members) + b"N}"
    if isinstance(value, list):
        if value and all(isinstance(item, float) for item in value):
            return b"[$D#" + other_ubjson(len(value)) + struct.pack(f">{len(value)}d", *value)
        return b"[" + b"N".join(map(other_ubjson, value)) + b"]"
    if isinstance(value, str):
        return b"S" + other_ubjson(len(value.encode())) + value.encode()
    if isinstance(value, float):
        return b"Z" if math.isnan(value) else b"d" + struct.pack(">f", value)
    marker, code = ("i", "b") if abs(value) < 128 else ("I", "h") if abs(value) < 2**15 else "Lq"
    return marker.encode() + struct.pack(f">{code}", value)


def test_ubjson_of_other_writers_loads():
    booster = trained("logistic")
    content = other_ubjson(json.loads(booster.save_raw("json")))
    assert hb.Booster(model_file=content).save_raw() == booster.save_raw()
    with pytest.raises(XGBoostError, match="malformed"):
        hb.Booster(model_file=content + b"T")
