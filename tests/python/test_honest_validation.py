"""Copies, outliers and offsets do not mislead validation, and scores are the saved model's."""

import functools
import re

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam import _native
from hornbeam.core import XGBoostError

Regressor = functools.partial(hb.HornbeamRegressor, effort=0.05, n_jobs=1)
Classifier = functools.partial(hb.HornbeamClassifier, effort=0.05, n_jobs=1)
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((3500, 6))
NOISY = (X[:, 0] + RANDOM.logistic(size=len(X)) > 0).astype(int)
Y = 3 * X[:, 0] + 0.3 * RANDOM.standard_normal(len(X))
ROWS = np.arange(500)
TEST = slice(500, None)
COPIED = {
    "twice": np.tile(ROWS, 2),
    "twelve times, shuffled": RANDOM.permutation(np.repeat(ROWS, 12)),
    "in part": np.append(ROWS, ROWS[:300]),
    "drawn with replacement": RANDOM.integers(500, size=1500),
}
FEATURES = {"measured": X, "one column": X[:, :1], "coarse": np.round(2 * X[:, :4])}


def rmse(predicted, true):
    return np.sqrt(np.mean((predicted - true) ** 2))


def copies_in(x, y):
    originals = _native.find_originals(hb.DMatrix(x, y)._matrix)
    return np.count_nonzero(originals != np.arange(len(y)))


@pytest.mark.parametrize("features", FEATURES)
@pytest.mark.parametrize("copied", COPIED)
def test_copies_neither_spoil_the_model_nor_flatter_it(copied, features):
    x, rows = FEATURES[features], COPIED[copied]
    model = Classifier().fit(x[rows], NOISY[rows])
    loss = log_loss(NOISY[TEST], model.predict_proba(x[TEST]))
    assert loss < 0.675
    assert model.validation_score_ > loss - 0.09


def test_copies_do_not_see_each_others_labels_in_statistics():
    frame = pd.DataFrame({"who": RANDOM.integers(400, size=len(X)).astype(str), "x": X[:, 1]})
    frame["who"] = "customer " + frame["who"]
    rows = COPIED["twice"]
    model = Classifier().fit(frame.iloc[rows], NOISY[rows])
    assert log_loss(NOISY[TEST], model.predict_proba(frame[TEST])) < np.log(2) + 0.02
    assert model.validation_score_ > np.log(2) - 0.04


def test_copies_are_found_in_any_container_and_beside_a_row_number():
    rows = COPIED["in part"]
    assert copies_in(X[rows], Y[rows]) == 300
    assert copies_in(scipy.sparse.csr_array(X[rows].clip(0) + X[rows, :1]), Y[rows]) == 300
    assert copies_in(np.c_[np.arange(800), X[rows]], Y[rows]) == 300
    assert copies_in(np.where(X[rows] > 1, np.nan, X[rows]), Y[rows]) == 300
    assert copies_in(X[rows], Y[:800]) == 0


@pytest.mark.parametrize("levels", [(3,), (300,), (20, 20), (2,) * 10, (12,) * 4])
@pytest.mark.parametrize("noise", [0, 1])
def test_rows_that_are_alike_by_chance_are_no_copies(levels, noise):
    random = np.random.default_rng(1)
    x = np.stack([random.integers(count, size=4000) for count in levels], axis=1)
    y = np.sin(x.sum(axis=1)) + noise * random.standard_normal(4000) > 0
    assert copies_in(x, y) == 0


@pytest.mark.parametrize("stratified", [False, True])
@pytest.mark.parametrize("shuffle", [False, True])
def test_cv_keeps_copies_in_one_fold(stratified, shuffle):
    rows = COPIED["in part"]
    data = hb.DMatrix(X[rows], NOISY[rows])
    result = hb.cv({}, data, 1, nfold=4, stratified=stratified, shuffle=shuffle, return_folds=True)
    assert sorted(np.concatenate(result.test_rows)) == list(range(800))
    assert [len(set(rows[held_out])) for held_out in result.test_rows] == [125] * 4


@pytest.mark.parametrize("options", ["--plain", "--effort 0.05 --holdout 0.3", "--effort 0.05"])
def test_the_command_keeps_copies_on_one_side(run, options):
    rows = np.tile(ROWS, 3)
    table = pd.DataFrame(X[rows]).add_prefix("x").assign(y=NOISY[rows])
    table.to_csv("table.csv", index_label="number")
    printed = run(f"train table.csv --label y --model m.ubj {options}")
    assert float(re.search(r"Validation score: .*logloss ([\d.]+)", printed)[1]) > 0.55


def test_the_command_holds_out_its_share_of_each_class_among_copies(run):
    rows = np.tile(np.append(np.flatnonzero(NOISY)[:400], np.flatnonzero(1 - NOISY)[:100]), 2)
    pd.DataFrame(X[rows]).add_prefix("x").assign(y=NOISY[rows]).to_csv("table.csv", index=False)
    printed = run("train table.csv --label y --model m.ubj --rounds 1 --set eta=0")
    assert "800 rows of 6 features, validating on 200" in printed
    assert "accuracy 80.00%" in printed


def test_a_memory_limit_holds_out_the_same_copies(run, tiny_blocks, tmp_path):
    rows = np.tile(ROWS[:100], 2)
    table = pd.DataFrame({"x": 1.7e9 + X[rows, 0], "town": NOISY[rows] * np.array(["t"], object)})
    table.assign(town="in" + table.town, y=1e9 + Y[rows]).to_csv("table.csv", index=False)
    run("train table.csv --label y --model kept.ubj --rounds 5")
    run("train table.csv --label y --model streamed.ubj --rounds 5 --memory-limit 1GB")
    assert (tmp_path / "kept.ubj").read_bytes() == (tmp_path / "streamed.ubj").read_bytes()


@pytest.mark.parametrize("wild", [[60], [999], [-1e12], [99999, 99999, -5e4]])
def test_a_few_wild_labels_do_not_end_training(wild):
    y = np.append(wild, Y[len(wild) : 1000])
    with pytest.warns(UserWarning, match="label of row 0 .*far beyond"):
        model = Regressor().fit(X[:1000], y)
    assert rmse(model.predict(X[1000:]), Y[1000:]) < 0.55


@pytest.mark.parametrize("row", range(5))
def test_one_wild_label_does_not_end_the_commands_plain_training(run, row):
    y = np.where(np.arange(1000) == row, 1e8, Y[:1000])
    pd.DataFrame(X[:1000]).add_prefix("x").assign(y=y).to_csv("table.csv", index=False)
    assert "1e+08 lies far beyond" in run("train table.csv --label y --model m.ubj --plain")
    assert rmse(hb.Booster(model_file="m.ubj").inplace_predict(X[1000:]), Y[1000:]) < 0.45


def test_copies_of_training_rows_in_the_eval_set_do_not_guide():
    fit, watched = np.split(np.random.default_rng(3).permutation(COPIED["twice"]), [650])
    with pytest.warns(UserWarning, match="copies of training rows"):
        model = Classifier().fit(X[fit], NOISY[fit], eval_set=[(X[watched], NOISY[watched])])
    assert log_loss(NOISY[TEST], model.predict_proba(X[TEST])) < 0.675
    scored = log_loss(NOISY[watched], model.predict_proba(X[watched]))
    assert model.validation_score_ == pytest.approx(scored, rel=1e-5)


def test_a_wild_label_in_the_eval_set_is_scored_but_does_not_guide():
    y = np.append(1e9, Y[1001:])
    model = Regressor().fit(X[:1000], Y[:1000], eval_set=[(X[1000:], y)])
    assert rmse(model.predict(X[1000:]), Y[1000:]) < 0.45
    assert model.validation_score_ == pytest.approx(rmse(model.predict(X[1000:]), y), rel=1e-5)


@pytest.mark.filterwarnings("error")
def test_large_labels_that_are_real_stay():
    flag = np.arange(len(X)) % 700 == 0
    x = np.c_[X, flag]
    assert_allclose(Regressor().fit(x, Y + 5000 * flag).predict(x[flag]), 5000, rtol=0.1)
    claims = np.where(np.arange(len(X)) % 100 == 0, 1000.0, 1 + X[:, 0] ** 2)
    assert Regressor().fit(X, claims).predict(X).mean() == pytest.approx(claims.mean(), rel=0.1)


@pytest.mark.parametrize("given", [{}, {"n_estimators": 30}, {"objective": "count:poisson"}])
def test_the_score_of_an_eval_set_is_that_of_the_saved_model(given):
    y = np.exp(Y / 4)
    model = Regressor(n_models=4, eval_metric=["mae", "rmse"], **given)
    model.fit(X[ROWS], y[ROWS], eval_set=[(X[TEST], y[TEST])])
    errors, curves = model.predict(X[TEST]) - y[TEST], model.evals_result()["validation_0"]
    assert model.validation_score_ == pytest.approx(rmse(errors, 0), rel=1e-5)
    assert curves["mae"][-1] == pytest.approx(np.abs(errors).mean(), rel=1e-5)
    if not given:
        early = model.predict(X[TEST], iteration_range=(0, 10))
        assert curves["rmse"][9] == pytest.approx(rmse(early, y[TEST]), rel=1e-3)  # rounded leaves


EXPOSURE = RANDOM.uniform(0.1, 2, len(X))


def claims(rate):
    return np.random.default_rng(2).poisson(rate * EXPOSURE * np.exp(0.5 * X[:, 0]))


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
@pytest.mark.parametrize("rate", [0.05, 1e6])
def test_a_count_model_predicts_its_own_total(objective, rate):
    y, offset = claims(rate), np.log(EXPOSURE)
    weighted = Regressor(objective=objective).fit(X, y / EXPOSURE, sample_weight=EXPOSURE)
    assert weighted.predict(X) @ EXPOSURE == pytest.approx(y.sum(), rel=1e-3)
    with_offset = Regressor(objective=objective).fit(X, y, base_margin=offset)
    assert with_offset.predict(X, base_margin=offset).sum() == pytest.approx(y.sum(), rel=1e-3)
    assert with_offset.predict(X) @ EXPOSURE == pytest.approx(y.sum(), rel=1e-3)


@pytest.mark.parametrize(
    ("kind", "given", "y"),
    [
        (hb.XGBRegressor, {}, Y + 50),
        (hb.XGBRegressor, {"boost_from_average": False}, Y),
        (hb.XGBRegressor, {"objective": "count:poisson"}, claims(0.05)),
        (hb.XGBRegressor, {"objective": lambda y, margins: (margins - y, np.ones_like(y))}, Y),
        (hb.XGBClassifier, {}, Y > 3),
        (hb.XGBClassifier, {}, np.digitize(Y, [-4, 1])),
        (Regressor, {}, Y + 50),
        (Classifier, {}, Y > 3),
    ],
)
def test_an_intercept_that_training_never_used_is_not_added(kind, given, y):
    zeros = np.zeros((len(X), 3 if y.max() == 2 else 1))
    model = kind(n_estimators=3, **given).fit(X, y, base_margin=zeros + 0.25)
    with_zeros = model.predict(X, output_margin=True, base_margin=zeros)
    assert_array_equal(model.predict(X, output_margin=True), with_zeros)


@pytest.mark.parametrize("kind", [hb.XGBRegressor, Regressor])
def test_an_offset_on_one_side_alone_is_refused(kind):
    model, y, offset = kind(objective="count:poisson", n_estimators=2), claims(1), np.log(EXPOSURE)
    with pytest.raises(XGBoostError, match="base_margin"):
        model.fit(X, y, base_margin=offset, eval_set=[(X[ROWS], y[ROWS])], verbose=False)
    with pytest.raises(XGBoostError, match="base_margin"):
        model.fit(X, y, eval_set=[(X, y)], base_margin_eval_set=[offset], verbose=False)


@pytest.mark.parametrize("scale", [1e-3, 1e3, 1e9])
@pytest.mark.parametrize(
    ("objective", "given"),
    [
        ("reg:pseudohubererror", {}),
        ("reg:squaredlogerror", {}),
        ("reg:absoluteerror", {}),
        ("reg:gamma", {}),
        ("count:poisson", {}),
        ("reg:tweedie", {"tweedie_variance_power": 1}),
    ],
)
def test_self_tuning_converges_for_every_objective(objective, given, scale):
    y = scale * np.exp(Y / 6)
    model = Regressor(objective=objective, **given).fit(X[:1000], y[:1000])
    assert np.median(np.abs(model.predict(X[1000:]) / y[1000:] - 1)) < 0.07


@pytest.mark.parametrize(("offset", "outlier"), [(2.46e6, 0), (0, 1e5)])
@pytest.mark.filterwarnings("ignore:1 of the labels")
def test_a_matrix_copes_with_far_labels(offset, outlier):
    labels = np.append(Y[0] + outlier, Y[1:2000]) + offset
    model = Regressor().fit(hb.QuantileDMatrix(X[:2000], labels))
    assert np.sqrt(np.mean((model.predict(X[2000:]).astype(float) - offset - Y[2000:]) ** 2)) < 0.5
