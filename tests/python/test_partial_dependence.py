"""Partial dependence against predictions for edited rows."""

import numpy as np
import pandas as pd
import pytest
from batches import cut, smallest_limit
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, COARSE, THREE_CLASSES, X, Y

import hornbeam as hb
from hornbeam.core import XGBoostError

FRAME = pd.DataFrame(
    {
        "smooth": X[:, 0],
        "steps": np.where(X[:, 3] > 1, np.nan, np.clip(COARSE[:, 1], -2, 2)),
        "kind": pd.Categorical.from_codes(np.digitize(X[:, 2], [0, 1]), ["low", "mid", "high"]),
        "flat": np.ones(len(X)),
    }
)


@pytest.fixture(scope="module")
def booster():
    return hb.train({"objective": "binary:logistic"}, hb.DMatrix(FRAME, BINARY), 4)


def mean_with(booster, predict_type="value", rounds=(0, 0), **values):
    edited = FRAME.copy()
    for name, value in values.items():
        edited[name] = pd.Series(value, FRAME.index, FRAME[name].dtype)
    scores = booster.inplace_predict(edited, predict_type=predict_type, iteration_range=rounds)
    return scores.mean(axis=0, dtype=float)


def test_default_grids(booster):
    quantiles = np.sort(X[:, 0])[30::60]
    assert_array_equal(booster.partial_dependence(FRAME, "smooth").grid[0], quantiles)
    assert_array_equal(booster.partial_dependence(FRAME, 0, grid=10).grid[0], quantiles[2::5])
    assert_array_equal(booster.partial_dependence(FRAME, 1).grid[0], [-2, -1, 0, 1, 2, np.nan])
    pair = booster.partial_dependence(FRAME, ["kind", 0])
    assert pair.features == ("kind", "smooth")
    assert pair.grid[0].tolist() == ["low", "mid", "high"]
    assert pair.values.shape == (3, 20)


@pytest.mark.parametrize("name", ["steps", "kind", "flat"])
def test_one_feature(booster, name, device):
    result = hb.Booster({"device": device}, model_file=booster).partial_dependence(FRAME, name)
    expected = [mean_with(booster, **{name: point}) for point in result.grid[0]]
    assert_allclose(result.values, expected, rtol=1e-7)


def test_a_pair_with_given_grids(booster):
    grid = [["high", None, "low"], np.array([-1, 0.5])]
    result = booster.partial_dependence(
        FRAME, ("kind", "smooth"), grid=grid, output_margin=True, iteration_range=(1, 3)
    )
    assert result.grid[0].tolist() == grid[0]
    expected = [
        [mean_with(booster, "margin", (1, 3), kind=kind, smooth=smooth) for smooth in grid[1]]
        for kind in grid[0]
    ]
    assert_allclose(result.values, expected, rtol=1e-7)
    assert booster.partial_dependence(FRAME, (1, 2), grid=([0], None)).values.shape == (1, 3)


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_classes_give_probabilities(objective):
    booster = hb.train(
        {"objective": objective, "num_class": 3}, hb.DMatrix(FRAME, THREE_CLASSES), 2
    )
    values = booster.partial_dependence(FRAME, "smooth", grid=[0, 1]).values
    booster.set_param("objective", "multi:softprob")
    assert_allclose(values, [mean_with(booster, smooth=point) for point in (0, 1)], rtol=1e-7)


def test_same_bits_from_any_container(device):
    rows, base = np.tile(COARSE, (4, 1)), np.tile(Y, 4)
    booster = hb.train({}, hb.DMatrix(COARSE, Y), 2)
    expected = booster.partial_dependence(hb.DMatrix(rows, base_margin=base), 1, grid=4)
    rows_at_first = rows.copy()
    rows_at_first[:, 1] = expected.grid[0][0]
    scores = booster.inplace_predict(rows_at_first, base_margin=base)
    assert_allclose(expected.values[0], scores.mean(dtype=float), rtol=1e-7)
    booster.set_param({"device": device, "nthread": 3})
    for kind in (hb.DMatrix, hb.ExtMemQuantileDMatrix):
        data = kind(cut(999, data=rows, base_margin=base), memory_limit=smallest_limit())
        assert_array_equal(booster.partial_dependence(data, 1, grid=4).values, expected.values)


@pytest.mark.parametrize(
    ("features", "grid", "message"),
    [
        ("other", None, "no feature named 'other'"),
        (4, None, "not among the model's 4"),
        ([], None, "one or two features"),
        ([0, 1, 2], None, "one or two features"),
        ([0, "smooth"], None, "'smooth' twice"),
        (0, 0, "cannot have 0 points"),
        (0, [], "is empty"),
        (0, ["text"], "not a number"),
        ("kind", ["other"], "not a category"),
        ([0, 1], [1, 2], "a list of values for each"),
        ([0, 1], [range(5000)] * 2, "more than"),
    ],
)
def test_bad_requests_are_refused(booster, features, grid, message):
    with pytest.raises(XGBoostError, match=message):
        booster.partial_dependence(FRAME, features, grid=grid)


def test_rows_are_needed(booster):
    with pytest.raises(XGBoostError, match="at least one row"):
        booster.partial_dependence(FRAME[:0], 0)
