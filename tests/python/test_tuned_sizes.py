"""A self-tuned model keeps to `max_model_size`, and its scores are those of what is kept."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss
from sklearn.model_selection import KFold

import hornbeam as hb

QUICK = {"effort": 0.2}


def slanted(rows=800, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6)).astype(np.float32)
    return X, 2 * np.sin(3 * (X[:, 0] - X[:, 1])) + (X[:, 2] > 0) + 0.3 * rng.normal(size=rows)


def shops(count, rows=3000):
    rng = np.random.default_rng(0)
    names = np.array([f"shop-{at:032}" for at in range(count)])
    shop = rng.integers(count, size=rows)
    X = pd.DataFrame({"shop": names[shop], "x": rng.normal(size=rows)})
    return X, 3 * rng.normal(size=count)[shop] + X["x"]


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def assert_fits(model, folder):
    model.save_model(folder / "model.hbm")
    sizes = len(pickle.dumps(model)), (folder / "model.hbm").stat().st_size
    assert max(sizes) <= model.max_model_size


@pytest.mark.parametrize("cv", [None, KFold(5)], ids=["default", "given folds"])
@pytest.mark.parametrize(("size", "error"), [(20_000, 0.8), (60_000, 0.7)])
def test_scores_and_intervals_are_those_of_the_small_model(size, error, cv, tmp_path):
    model = hb.HornbeamRegressor(max_model_size=size, cv=cv, effort=0.3).fit(*slanted())
    assert_fits(model, tmp_path)
    X, y = slanted(3000, seed=1)
    assert rmse(model, X, y) < error
    assert model.validation_score_ == pytest.approx(rmse(model, X, y), rel=0.25)
    low, high = model.predict_interval(X).T
    assert 0.86 < np.mean((low <= y) & (y <= high)) < 0.97


def test_a_plan_repeats_a_small_model():
    first = hb.HornbeamRegressor(max_model_size=20_000, time_limit=100, **QUICK).fit(*slanted())
    again = hb.HornbeamRegressor(**first.chosen_params_).fit(*slanted())
    assert again.get_booster().save_raw() == first.get_booster().save_raw()


def test_a_matrix_gets_the_score_of_the_rounds_that_fit(tmp_path):
    new = slanted(seed=1)
    model = hb.HornbeamRegressor(max_model_size=20_000, **QUICK)
    model.fit(hb.QuantileDMatrix(*slanted(2000)), eval_set=[hb.DMatrix(*new)])
    assert_fits(model, tmp_path)
    assert model.best_score == pytest.approx(rmse(model, *new), rel=0.01)


def test_many_classes_get_a_few_good_rounds(tmp_path):
    rng = np.random.default_rng(0)
    y = rng.integers(26, size=2000)
    X = 2 * rng.normal(size=(26, 8))[y] + rng.normal(size=(2000, 8))
    model = hb.HornbeamClassifier(max_model_size=50_000, effort=0.03).fit(X[:1500], y[:1500])
    assert_fits(model, tmp_path)
    assert model.score(X[1500:], y[1500:]) > 0.8
    loss = log_loss(y[1500:], model.predict_proba(X[1500:]))
    assert model.validation_score_ == pytest.approx(loss, rel=0.4)


def test_categories_stay_if_they_fit_and_are_named_if_not(tmp_path):
    X, y = shops(500)
    model = hb.HornbeamRegressor(max_model_size=60_000, **QUICK).fit(X[:2500], y[:2500])
    assert_fits(model, tmp_path)
    assert model.score(X[2500:], y[2500:]) > 0.8
    with pytest.warns(UserWarning, match="'shop' is left out.* do not fit in max_model_size"):
        hb.HornbeamRegressor(max_model_size=20_000, **QUICK).fit(X, y)


def test_what_python_adds_counts_too(tmp_path):
    X, y = slanted(2000)
    folds = list(KFold(5).split(X))
    assert_fits(hb.HornbeamRegressor(max_model_size=30_000, cv=folds, **QUICK).fit(X, y), tmp_path)
    labels = np.array([f"class {at} " + "with a long name " * 20 for at in range(6)])
    model = hb.HornbeamClassifier(max_model_size=40_000, effort=0.05)
    assert_fits(model.fit(X, labels[np.digitize(y, [-1, 0, 1, 2, 3])]), tmp_path)


def test_the_command_line_keeps_to_a_size(run, tmp_path):
    X, y = slanted(1500)
    table = pd.DataFrame(np.tile(X, 10)).add_prefix("part ").map("{:.2f} kg".format)
    table.assign(y=y).to_csv("data.csv", index=False)
    run("train data.csv --label y --model m.hbm --max-size 25kB --effort 0.1")
    assert 15_000 < (tmp_path / "m.hbm").stat().st_size <= 25_000


def test_a_size_that_nothing_fits_is_refused():
    X, y = slanted()
    with pytest.raises(ValueError, match="max_model_size must be at least"):
        hb.HornbeamRegressor(max_model_size=100).fit(X, y)
    with pytest.raises(ValueError, match="room for about .* n_estimators is 500"):
        hb.HornbeamRegressor(max_model_size=20_000, n_estimators=500, **QUICK).fit(X, y)
    model = hb.HornbeamRegressor(max_model_size=20_000, **QUICK)
    with pytest.raises(ValueError, match="too small: the columns' names"):
        model.fit(pd.DataFrame(X).add_prefix("long " * 1000), y)
    assert not model.__sklearn_is_fitted__()
