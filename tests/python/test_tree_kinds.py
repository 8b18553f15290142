"""Symmetric trees, splits on sums and ratios of columns, and leaves from all rows."""

import itertools
import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from environments import run_ranks
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

RNG = np.random.default_rng(5)
X = RNG.integers(1, 9, (900, 4)).astype(np.float32)
Y = np.sin(X[:, 0]) * X[:, 1] + X[:, 2] / X[:, 3] + RNG.normal(0, 0.3, 900)
HOLED = np.where(RNG.random(X.shape) < 0.05, np.nan, X - 3).astype(np.float32)
SYMMETRIC = {"grow_policy": "symmetric"}
COMBINED = {"column_sums": [[0, 1, 2]], "column_differences": [[0, 1]], "column_ratios": [[2, 3]]}


def train(params, x=X, y=Y, rounds=5, **options):
    return hb.train(params, hb.DMatrix(x, y), rounds, **options)


def levels_of(tree):
    """The distinct tests at each depth."""
    level, levels = [json.loads(tree)], []
    while level := [node for node in level if "children" in node]:
        levels.append({(node["split"], node["split_condition"]) for node in level})
        level = [child for node in level for child in node["children"]]
    return levels


def test_each_level_takes_the_split_with_the_best_total_gain(device):
    params = {**SYMMETRIC, "max_depth": 3, "base_score": 0, "eta": 1, "device": device}
    cells = np.zeros(len(X), int)

    def divided(test):
        return 2 * cells + (X[:, test[0]] >= test[1])

    def score(numbers):
        return np.bincount(numbers, Y, 8) ** 2 / (np.bincount(numbers, minlength=8) + 1)

    def gain(test):
        return np.maximum(score(divided(test)).reshape(4, 2).sum(1) - score(cells)[:4], 0).sum()

    for _ in range(3):
        cells = divided(max(itertools.product(range(4), range(2, 9)), key=gain))
    leaves = np.bincount(cells, Y) / (np.bincount(cells) + 1)
    assert_allclose(train(params, rounds=1).inplace_predict(X), leaves[cells], atol=1e-4)


@pytest.mark.parametrize(("limit", "depth"), [({"max_depth": 5}, 5), ({"max_leaves": 11}, 3)])
def test_a_level_has_one_test(limit, depth):
    booster = train({**SYMMETRIC, **limit, "colsample_bynode": 0.7}, HOLED)
    for tree in booster.get_dump(dump_format="json"):
        assert [len(tests) for tests in levels_of(tree)] == [1] * depth


def test_symmetric_trees_keep_monotone_constraints():
    booster = train({**SYMMETRIC, "monotone_constraints": (1, -1)}, rounds=20)
    for column, sign in enumerate((1, -1)):
        higher = X + np.eye(4)[column]
        assert (sign * (booster.inplace_predict(higher) - booster.inplace_predict(X)) >= 0).all()


def test_xgboost_reads_symmetric_trees():
    xgboost = pytest.importorskip("xgboost")
    booster = train(SYMMETRIC, HOLED)
    theirs = xgboost.Booster(model_file=booster.save_raw("ubj"))
    assert_allclose(theirs.inplace_predict(HOLED), booster.inplace_predict(HOLED), atol=1e-5)
    assert_allclose(
        theirs.predict(xgboost.DMatrix(HOLED), pred_contribs=True),
        booster.predict(hb.DMatrix(HOLED), pred_contribs=True),
        atol=1e-4,
    )


def test_an_estimator_of_symmetric_trees_crosses_to_xgboost():
    pytest.importorskip("xgboost")
    model = hb.XGBRegressor(n_estimators=3, **SYMMETRIC).fit(X, Y)
    with pytest.warns(UserWarning, match="no symmetric trees"):
        assert_allclose(model.to_xgboost().predict(X), model.predict(X), atol=1e-5)


def widened(rows):
    a, b, c, d = rows.T
    with np.errstate(divide="ignore", invalid="ignore"):
        ratios = np.clip(c / d, *np.finfo(np.float32).max * np.float32([-1, 1]))
    return np.column_stack([rows, a + b + c, a - b, ratios])


@pytest.mark.parametrize("more", [{}, SYMMETRIC, {"booster": "dart", "rate_drop": 0.3}])
def test_combined_columns_act_as_columns_of_the_data(more, device):
    booster = train({**COMBINED, **more, "device": device}, HOLED)
    assert booster.save_raw() == train({**COMBINED, **more}, HOLED).save_raw()
    expected = train(more, widened(HOLED)).inplace_predict(widened(HOLED))
    assert booster.num_features() == 4
    assert_array_equal(booster.inplace_predict(HOLED), expected)
    assert_array_equal(booster.predict(hb.DMatrix(HOLED)), expected)
    assert booster.inplace_predict(HOLED[:1]) == expected[0]
    shares = booster.predict(hb.DMatrix(HOLED), pred_contribs=True)
    assert shares.shape == (len(X), 5)
    assert_allclose(shares.sum(axis=1), expected, atol=1e-4)


@pytest.mark.parametrize("stored", ["json", "ubj", "hbm", "pickle"])
def test_training_with_combined_columns_goes_on_after_saving(stored):
    begun = train(COMBINED, rounds=2)
    saved = pickle.loads(pickle.dumps(begun)) if stored == "pickle" else begun.save_raw(stored)
    assert train({}, rounds=3, xgb_model=saved).save_raw() == train(COMBINED).save_raw()
    with pytest.raises(ValueError, match="must stay as they were"):
        train({"column_sums": [[1, 2]]}, xgb_model=saved)


def test_ranks_agree_on_combined_columns():
    shares = [slice(0, 200), slice(200, None)]
    models = run_ranks(2, lambda at: train(COMBINED, X[shares[at]], Y[shares[at]]).save_raw())
    assert models == [train(COMBINED).save_raw()] * 2


def test_an_estimator_combines_columns_by_name():
    frame = pd.DataFrame(X, columns=list("abcd"))
    model = hb.XGBRegressor(n_estimators=5, column_ratios=[["c", "d"]]).fit(frame, Y)
    assert_array_equal(model.predict(frame), train({"column_ratios": [[2, 3]]}).inplace_predict(X))


@pytest.mark.parametrize(
    ("params", "x", "cause"),
    [
        ({**SYMMETRIC, "max_depth": 0}, X, "max_depth from 1 to 16"),
        ({"column_ratios": [[0, 1, 2]]}, X, "needs two columns, not 3"),
        ({"column_sums": [[0, 4]]}, X, "names column 4"),
        ({"column_sums": [[1, 1]]}, X, "twice"),
        ({**COMBINED, "monotone_constraints": (1,)}, X, "would break monotone"),
        ({**COMBINED, "booster": "gblinear"}, X, "need trees"),
        (COMBINED, scipy.sparse.csr_matrix(X), "not sparse data"),
        (COMBINED, pd.DataFrame(X.astype(int)).astype({1: "category"}), "is categorical"),
        (
            {"subsample": 0.5, "leaves_from_all_rows": True, "monotone_constraints": (1,)},
            X,
            "cannot keep monotone",
        ),
    ],
)
def test_what_cannot_work_is_refused(params, x, cause):
    with pytest.raises(ValueError, match=cause):
        train(params, x)


@pytest.mark.parametrize("method", ["uniform", "gradient_based"])
def test_leaves_from_all_rows_are_their_means(method, device):
    params = {"subsample": 0.2, "sampling_method": method, "eta": 1, "lambda": 0, "max_depth": 3}
    booster = train({**params, "leaves_from_all_rows": True, "device": device}, rounds=1)
    leaves = booster.predict(hb.DMatrix(X), pred_leaf=True).ravel()
    assert_array_equal(
        leaves, train(params, rounds=1).predict(hb.DMatrix(X), pred_leaf=True).ravel()
    )
    means = pd.Series(Y).groupby(leaves).transform("mean")
    assert_allclose(booster.inplace_predict(X), means, atol=1e-5)


def test_cv_trains_on_combined_columns():
    def last_score(params):
        return hb.cv(params, hb.DMatrix(X, X[:, 0] - X[:, 1]), 20)["test-rmse-mean"].iloc[-1]

    assert last_score({"column_differences": [[0, 1]]}) < 0.7 * last_score({})
