"""Calendar parts, word features, intervals and further training of self-tuned models."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

QUICK = {"effort": 0.15}
FIXTURES = Path(__file__).parents[1] / "fixtures" / "statistics"


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def reloaded(model, path):
    model.save_model(path)
    other = type(model)()
    other.load_model(path)
    return other


def visits(rows, seed, year=2021):
    """The label follows the hour and the weekday, of times that come at any second."""
    rng = np.random.default_rng(seed)
    when = pd.Timestamp(year, 1, 1) + pd.to_timedelta(rng.integers(365 * 86400, size=rows), "s")
    X = pd.DataFrame({"when": when, "x": rng.normal(size=rows)})
    return X, 4.0 * (when.hour % 6 < 3) + 2.0 * (when.day_of_week >= 5) + 0.1 * X["x"].to_numpy()


def reviews(rows, seed):
    rng = np.random.default_rng(seed)
    words = np.array([f"w{chr(97 + at // 26)}{chr(97 + at % 26)}" for at in range(300)])
    chosen = rng.integers(300, size=(rows, 12))
    X = pd.DataFrame({"x": rng.normal(size=rows), "text": [" ".join(own) for own in words[chosen]]})
    return X, np.random.default_rng(9).normal(size=300)[chosen].sum(axis=1) + X["x"].to_numpy()


def noisy(rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 3))
    return X, 2 * X[:, 0] + np.where(X[:, 1] > 0, 2, 0.2) * rng.normal(size=rows)


DATA = {"visits": visits, "reviews": reviews, "noisy": noisy}


@functools.cache
def fitted(name, device="cpu"):
    return hb.HornbeamRegressor(device=device, **QUICK).fit(*DATA[name](3000, 0))


def test_calendar_parts_carry_to_later_years():
    X, y = visits(3000, 1, year=2031)
    assert np.abs(fitted("visits").predict(X) - y).max() < 1.5


def test_an_hour_ends_at_its_last_second():
    when = pd.to_datetime(["2021-03-02 02:59:59", "2021-03-02 03:00:00", "2021-03-02 05:59:59"])
    X = pd.DataFrame({"when": when, "x": 0.0})
    assert_allclose(fitted("visits").predict(X), [4, 0, 0], atol=0.5)
    as_text = X.assign(when=when.strftime("%Y-%m-%d %H:%M:%S"))
    assert_array_equal(fitted("visits").predict(as_text), fitted("visits").predict(X))
    with pytest.raises(ValueError, match="holds only float32"):
        fitted("visits").get_booster().predict(hb.DMatrix(X))


@pytest.mark.parametrize("part", ["hour", "weekday", "day", "month", "day of year"])
def test_calendar_parts_are_those_of_pandas(part):
    rng = np.random.default_rng(0)
    when = pd.Timestamp(1890, 1, 1) + pd.to_timedelta(rng.integers(1 << 33, size=5000), "s")
    expected = getattr(when, part.replace(" ", "_"))
    document = json.loads(fitted("visits").get_booster()[:1].save_raw("json"))
    forest = document["model"]["learner"]["gradient_booster"]["model"]
    column = 2 + document["statistics"][0]["names"].index(part)
    X = pd.DataFrame({"when": when, "x": 0.0})
    for threshold in np.unique(expected)[:: 11 if part == "day of year" else 1]:
        forest["trees"][0]["split_indices"][0] = column
        forest["trees"][0]["split_conditions"][0] = float(threshold)
        first = hb.Booster(model_file=json.dumps(document | {}).encode())[0]
        tree = forest["trees"][0]
        leaves = first._predict_in_place(X, hb._native.Predicted.LEAVES)[:, 0].astype(int)
        assert_array_equal(
            np.isin(leaves, below(tree, tree["right_children"][0])), expected >= threshold
        )


def below(tree, node):
    children = [tree[side][node] for side in ("left_children", "right_children")]
    return [node] if children[0] < 0 else below(tree, children[0]) + below(tree, children[1])


def test_a_date_that_tells_nothing_leaves_a_portable_model():
    X, _ = visits(3000, 0)
    model = hb.HornbeamRegressor(**QUICK).fit(
        X, X["x"] + np.random.default_rng(5).normal(size=3000)
    )
    assert "hornbeam_format" not in json.loads(model.get_booster().save_raw("json"))


def test_words_predict_texts_that_were_never_seen():
    X, y = reviews(1000, 1)
    model = fitted("reviews")
    assert rmse(model.predict(X), y) < 0.5 * y.std()
    respelt = X.assign(text=X["text"].str.upper().str.replace(" ", ", "))
    assert_array_equal(model.predict(respelt), model.predict(X))
    assert model.predict(X.assign(text=None)).shape == (1000,)
    assert X["text"][0].encode() not in pickle.dumps(model)
    with pytest.raises(ValueError, match="'text'"):
        model.get_booster().inplace_predict(X.assign(text=1.5))


def test_words_guide_an_evaluation_set_and_classes():
    (X, y), (new_X, new_y) = reviews(2000, 0), reviews(500, 1)
    y, new_y = (np.digitize(own, np.quantile(y, [1 / 3, 2 / 3])) for own in (y, new_y))
    model = hb.HornbeamClassifier(eval_metric="accuracy", **QUICK)
    model.fit(X, y, eval_set=[(new_X, new_y)])
    assert model.validation_score_ == pytest.approx(model.score(new_X, new_y))
    assert model.validation_score_ > 0.6


@pytest.mark.parametrize("size", [4, 1500])
def test_words_keep_within_the_limit_of_size(size):
    model = hb.HornbeamRegressor(max_statistics_size=size, **QUICK).fit(*reviews(3000, 0))
    tables = json.loads(model.get_booster().save_raw("json")).get("statistics", [])
    assert sum(7 * len(table.get("words", ())) for table in tables) <= size


@pytest.mark.parametrize("name", ["visits", "reviews"])
def test_derived_columns_work_in_every_call(name, device, tmp_path):
    X, _ = DATA[name](200, 1)
    model = fitted(name, device)
    expected = fitted(name).predict(X)
    assert model.get_booster().save_raw() == fitted(name).get_booster().save_raw()
    assert_array_equal(model.predict(X), expected)
    assert_array_equal(model.predict(X.iloc[:, ::-1]), expected)
    assert_array_equal(model.predict(X.to_dict("records")[0]), expected[:1])
    assert_array_equal(model.predict(X[:1]), expected[:1])
    for suffix in ("json", "ubj"):
        assert_array_equal(reloaded(model, tmp_path / f"m.{suffix}").predict(X), expected)
    values = model.get_booster().shap_values(X)
    assert values.shape == (200, 3)
    assert_allclose(values.sum(axis=1), expected, atol=1e-3)
    at = list(X).index("x")
    assert np.abs(values[:, 1 - at]).mean() > np.abs(values[:, at]).mean()
    means = model.get_booster().partial_dependence(X, "x", grid=[0.5])
    assert_allclose(means.values[0], model.predict(X.assign(x=0.5)).mean(), atol=1e-4)


def test_intervals_cover_and_follow_the_noise(device):
    X, y = noisy(20_000, 1)
    model = fitted("noisy", device)
    assert model.get_booster().save_raw() == fitted("noisy").get_booster().save_raw()
    for coverage in (0.5, 0.9):
        low, high = model.predict_interval(X, coverage=coverage).T
        holds = (low <= y) & (y <= high)
        assert holds.mean() == pytest.approx(coverage, abs=0.025)
    loud = X[:, 1] > 0
    assert np.mean((high - low)[loud]) > 4 * np.mean((high - low)[~loud])
    assert 0.85 < holds[loud].mean() < 0.95


@pytest.mark.parametrize("name", list(DATA))
def test_intervals_survive_saving(name, tmp_path):
    X, model = DATA[name](50, 1)[0], fitted(name)
    expected = model.predict_interval(X)
    assert expected.shape == (50, 2)
    assert_array_equal(reloaded(model, tmp_path / "m.json").predict_interval(X), expected)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict_interval(X), expected)


def test_intervals_of_counts_follow_the_exposure_and_stay_positive():
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(6000, 2)), np.exp(rng.normal(2, 1, 6000))
    y, margins = rng.poisson(exposure * np.exp(X[:, 0] / 2)), np.log(exposure)
    model = hb.HornbeamRegressor(objective="count:poisson", **QUICK)
    model.fit(X[:3000], y[:3000], base_margin=margins[:3000])
    low, high = model.predict_interval(X[3000:], base_margin=margins[3000:]).T
    assert low.min() >= 0
    assert np.mean((low <= y[3000:]) & (y[3000:] <= high)) == pytest.approx(0.9, abs=0.035)


def test_intervals_are_refused_where_they_would_be_wrong():
    X, y = noisy(60, 0)
    model = hb.HornbeamRegressor(**QUICK).fit(X, y)
    for coverage, cause in ((1, "between 0 and 1"), (0.999, "needs 1999 held-out rows")):
        with pytest.raises(ValueError, match=cause):
            model.predict_interval(X, coverage)
    further = hb.train({}, hb.DMatrix(X, y), 1, xgb_model=model.get_booster())
    for booster in (model.get_booster()[:1], further):
        model._Booster = booster
        with pytest.raises(ValueError, match="has no intervals"):
            model.predict_interval(X)
    with pytest.raises(ValueError, match="has no intervals"):
        hb.HornbeamRegressor(n_estimators=5).fit(X, y).predict_interval(X)


def shops(rows, seed, first=0):
    rng = np.random.default_rng(seed)
    shop = first + rng.integers(300, size=rows)
    X = pd.DataFrame({"shop": [f"s{each}" for each in shop], "x": rng.normal(size=rows)})
    return X, np.random.default_rng(9).normal(0, 2, 600)[shop] + X["x"].to_numpy()


def test_held_out_rows_see_the_statistics_that_new_rows_do():
    model, (X, y) = hb.HornbeamRegressor().fit(*shops(3000, 0)), shops(5000, 1)
    assert rmse(model.predict(X), y) < 1.05 * model.validation_score_


@pytest.mark.parametrize("origin", [0, 1e9])
def test_training_further_keeps_the_statistics_and_learns_new_rows(origin, tmp_path):
    (X, y), (more_X, more_y), (new_X, new_y) = (
        shops(3000, 0),
        shops(3000, 1, 150),
        shops(999, 2, 150),
    )
    first = hb.HornbeamRegressor(**QUICK).fit(X, y + origin)
    before, rounds = first.predict(X), first.get_booster().num_boosted_rounds()
    first.save_model(tmp_path / "first.ubj")
    second = hb.HornbeamRegressor(**QUICK)
    second.fit(more_X.iloc[:, ::-1], more_y + origin, xgb_model=tmp_path / "first.ubj")
    assert first.target_statistics_ == [("shop",)]
    assert_array_equal(second.predict(X, iteration_range=(0, rounds)), before)
    assert (
        rmse(second.predict(new_X), new_y + origin) < rmse(first.predict(new_X), new_y + origin) / 2
    )
    assert_array_equal(reloaded(second, tmp_path / "m.ubj").predict(X), second.predict(X))
    low, high = second.predict_interval(new_X).T - origin
    assert np.mean((low <= new_y) & (new_y <= high)) > 0.85


@pytest.mark.parametrize("name", ["visits", "reviews"])
def test_training_further_reads_the_models_derived_columns(name):
    (X, y), first = DATA[name](1500, 1), fitted(name)
    second = hb.HornbeamRegressor(**QUICK).fit(X[:1000], 2 * y[:1000], xgb_model=first)
    assert rmse(second.predict(X[1000:]), 2 * y[1000:]) < 0.5 * np.std(2 * y)


def test_a_classifier_is_trained_further_on_its_own_classes():
    X, y = shops(2000, 0)
    labels = np.array(["low", "mid", "high"])[np.digitize(y, [-1, 1])]
    first = hb.HornbeamClassifier(**QUICK).fit(X, labels)
    second = hb.HornbeamClassifier(**QUICK).fit(X[y > -1], labels[y > -1], xgb_model=first)
    assert list(second.classes_) == list(first.classes_)
    with pytest.raises(ValueError, match="objective multi:softprob"):
        hb.HornbeamRegressor(**QUICK).fit(X, y, xgb_model=first)


def test_format_3_and_its_intervals_still_load():
    model = hb.HornbeamRegressor()
    model.load_model(FIXTURES / "format-3.json")
    stored = json.loads((FIXTURES.parent / "format-3-predictions.json").read_text())
    X = pd.DataFrame(stored["rows"])
    assert_allclose(model.predict(X), stored["predictions"], rtol=1e-6)
    assert_allclose(model.predict_interval(X), stored["intervals"], rtol=1e-6)


@pytest.mark.parametrize("kind", ["close", "a burst", "every minute"])
def test_times_that_float32_merges_still_give_calendar_parts(kind):
    rng = np.random.default_rng(0)
    seconds = rng.integers(30 * 86400, size=2000)
    if kind == "a burst":
        seconds[::50] = 86400 + rng.integers(60, size=40)
    if kind == "every minute":
        seconds = np.repeat(seconds[:100, None] // 60 * 60 + 60 * np.arange(4), 5)
    when = pd.Timestamp("2023") + pd.to_timedelta(seconds, "s")
    X, y = pd.DataFrame({"when": when}), 3.0 * (when.hour >= 12)
    model = hb.HornbeamRegressor(shuffle=True, **QUICK).fit(X[::2], y[::2])
    assert rmse(model.predict(X + pd.Timedelta(days=70)), y) < 0.4


def test_times_in_bursts_keep_their_seconds_and_say_what_that_costs():
    seconds = np.arange(600) % 60 + np.arange(600) // 60 * 86400
    X = pd.DataFrame({"when": pd.Timestamp("2023") + pd.to_timedelta(seconds, "s")})
    y = 1.0 * (seconds % 86400 >= 30)
    with pytest.warns(UserWarning, match="'when' gives no calendar parts"):
        model = hb.HornbeamRegressor(shuffle=True, **QUICK).fit(X, y)
    assert rmse(model.predict(X), y) < 0.2


def test_training_further_learns_from_dates():
    X, y = visits(3000, 0)
    first = hb.HornbeamRegressor(**QUICK).fit(X[:500], X["x"][:500])
    further = hb.HornbeamRegressor(**QUICK).fit(X[500:2000], y[500:2000], xgb_model=first)
    assert rmse(further.predict(X[2000:]), y[2000:]) < 0.6


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_a_mark_in_free_text_is_read_as_it_was_in_training(dtype, run):
    X, y = reviews(1500, 0)
    X.loc[:14, "text"], y = "N/A", np.where(np.arange(1500) < 15, 20, y)
    X = X.astype({"text": dtype})
    model = hb.HornbeamRegressor(**QUICK).fit(X, y)
    assert_allclose(model.predict(X[:15]), 20, atol=5)
    model.save_model("m.hbm")
    X[:15].to_csv("rows.csv", index=False)
    run("predict m.hbm rows.csv --output out.csv")
    assert_allclose(pd.read_csv("out.csv").iloc[:, -1], model.predict(X[:15]), rtol=1e-5)
