"""Self-tuning validates on rows that are as new as those to come."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    PredefinedSplit,
    TimeSeriesSplit,
    cross_validate,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hornbeam as hb

QUICK = {"effort": 0.1}
UNPRUNED = {**QUICK, "n_estimators": 200, "early_stopping_rounds": 20}


def rmse(a, b):
    return float(np.sqrt(np.mean((np.asarray(a) - np.asarray(b)) ** 2)))


def patients(count=40, each=50, seed=0):
    """A patient's level follows from nothing, but the age gives the patient away."""
    rng = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), each)
    X = pd.DataFrame({"age": rng.random(count)[groups], "dose": rng.normal(size=len(groups))})
    y = 2 * rng.normal(size=count)[groups] + 4 * X["dose"].to_numpy()
    return X, y + 0.1 * rng.normal(size=len(y)), groups


def independent(rows=1200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, X[:, 0] + np.abs(X[:, 1]) + 0.3 * rng.normal(size=rows)


def model_bytes(model):
    return bytes(model.get_booster().save_raw())


def test_groups_give_the_score_of_new_groups():
    X, y, groups = patients(100, 30)
    new_X, new_y, _ = patients(500, 2, seed=1)
    order = np.random.default_rng(0).permutation(len(y))
    X, y, groups = X.iloc[order], y[order], groups[order]
    model = hb.HornbeamRegressor(**QUICK).fit(X, y, groups=groups)
    assert model.validation_ == "groups"
    assert model.validation_score_ == pytest.approx(rmse(model.predict(new_X), new_y), rel=0.3)
    assert (
        hb.HornbeamRegressor(**QUICK).fit(X, y).validation_score_ < 0.75 * model.validation_score_
    )


def test_groups_may_be_of_any_type_or_a_column():
    X, y, groups = patients(12, 20)
    expected = model_bytes(hb.HornbeamRegressor(**QUICK).fit(X, y, groups=groups))
    names = [f"p{each}" for each in groups]
    days = pd.to_datetime(groups, unit="D")
    for given in (names, pd.Series(names, dtype="category"), groups / 2, days, 2**60 + groups):
        assert model_bytes(hb.HornbeamRegressor(**QUICK).fit(X, y, groups=given)) == expected
    named = hb.HornbeamRegressor(**QUICK).fit(X.assign(who=names), y, groups="who")
    assert model_bytes(named) == expected
    assert_array_equal(named.predict(X.assign(who="new")), named.predict(X))


def test_a_column_that_only_names_the_group_is_not_learnt():
    X, y, groups = patients()
    X["who"] = [f"p{each}" for each in groups]
    model = hb.HornbeamRegressor(**QUICK).fit(X, y, groups=groups)
    assert model.feature_importances_[2] == 0


def test_groups_that_share_nothing_get_the_mean():
    X, y, groups = patients(24, 40)
    y = y - 4 * X["dose"].to_numpy()
    model = hb.HornbeamRegressor(**QUICK).fit(X, y, groups=groups)
    assert model.predict(X).std() < 0.1 * y.std()


def test_rows_in_order_of_entity_are_validated_in_stretches():
    X, y, _ = patients()
    with pytest.warns(UserWarning, match="consecutive folds choose and score"):
        model = hb.HornbeamRegressor(**QUICK).fit(X, y)
    assert model.validation_ == "consecutive"
    assert model.validation_score_ > 1.5
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        told = hb.HornbeamRegressor(shuffle=False, **QUICK).fit(X, y)
        assert hb.HornbeamRegressor(shuffle=True, **QUICK).fit(X, y).validation_score_ < 1
    assert model_bytes(told) == model_bytes(model)


@pytest.mark.parametrize("kind", ["shuffled", "by label", "by class", "numbered"])
def test_a_harmless_order_keeps_random_folds(kind):
    X, y = independent()
    order = np.argsort(y if kind == "by label" else y > 1, kind="stable")
    if kind.startswith("by"):
        X, y = X[order], y[order]
    elif kind == "numbered":
        X = np.column_stack([np.arange(len(y)), X])
    model = (hb.HornbeamClassifier if kind == "by class" else hb.HornbeamRegressor)(**QUICK)
    assert model.fit(X, y > 1 if kind == "by class" else y).validation_ == "random"


def drifting(rows=2000):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(rows) // 4, "x": rng.normal(size=rows)})
    return X, 3 * X["x"].to_numpy() + np.cumsum(rng.normal(size=rows)) / 5


def test_time_validates_on_later_rows_and_trains_on_all():
    X, y = drifting()
    order = np.random.default_rng(0).permutation(len(y))
    X, y = X.iloc[order], y[order]
    model = hb.HornbeamRegressor(**UNPRUNED).fit(X, y, time="day")
    assert model.validation_ == "time"
    assert not hasattr(model, "oof_prediction_")
    assert model.validation_score_ > 2 * hb.HornbeamRegressor(**QUICK).fit(X, y).validation_score_
    again = hb.HornbeamRegressor(**model.chosen_params_).fit(X, y)
    assert_array_equal(model.predict(X), again.predict(X))
    dates = pd.to_datetime(X["day"], unit="D")
    for given in (X["day"].to_numpy(), dates, dates.dt.strftime("%d %b %Y"), pd.Index(dates)):
        assert model_bytes(hb.HornbeamRegressor(**UNPRUNED).fit(X, y, time=given)) == model_bytes(
            model
        )


@pytest.mark.parametrize("cv", [3, KFold(3, shuffle=True, random_state=0)])
def test_out_of_fold_predictions_follow_the_rows(cv, device):
    X, y = independent()
    y = y + 1e9
    weights = np.where(np.arange(len(y)) % 10 == 0, 0, 1)
    model = hb.HornbeamRegressor(cv=cv, device=device, **QUICK).fit(X, y, weights)
    assert model.chosen_params_["n_models"] == 3
    counted = weights > 0
    error = rmse(model.oof_prediction_[counted], y[counted])
    assert error == pytest.approx(model.validation_score_, rel=0.01)
    assert rmse(model.predict(X[counted]), y[counted]) < error < 0.45
    assert_allclose(model.oof_prediction_[~counted], model.predict(X[~counted]), rtol=0, atol=1e-5)
    in_fit = hb.HornbeamRegressor(**QUICK).fit(X, y, weights, cv=cv)
    assert model_bytes(in_fit) == model_bytes(model)
    assert_array_equal(pickle.loads(pickle.dumps(model)).oof_prediction_, model.oof_prediction_)


def test_a_rows_own_label_does_not_reach_its_out_of_fold_prediction():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"shop": rng.integers(300, size=900).astype(str), "x": rng.normal(size=900)})
    X["shop"], y = "s" + X["shop"], rng.integers(3, size=900)
    model = hb.HornbeamClassifier(cv=KFold(3), n_estimators=60, learning_rate=0.3).fit(X, y)
    assert model.oof_prediction_.shape == (900, 3)
    assert_allclose(model.oof_prediction_.sum(axis=1), 1, atol=1e-6)
    assert np.mean(model.oof_prediction_.argmax(axis=1) == y) < 0.4


def test_copies_share_their_out_of_fold_prediction():
    X, y = independent(300)
    model = hb.HornbeamRegressor(cv=4, **QUICK).fit(np.tile(X, (2, 1)), np.tile(y, 2))
    assert_array_equal(model.oof_prediction_[:300], model.oof_prediction_[300:])


@pytest.mark.parametrize("cv", [TimeSeriesSplit(3), PredefinedSplit([-1] * 900 + [0] * 300)])
def test_folds_that_leave_rows_out_are_followed_by_training_on_all(cv):
    X, y = independent()
    model = hb.HornbeamRegressor(cv=cv, **UNPRUNED).fit(X, y)
    assert model.validation_ == "given"
    assert not hasattr(model, "oof_prediction_")
    again = hb.HornbeamRegressor(**model.chosen_params_).fit(X, y)
    assert_array_equal(model.predict(X), again.predict(X))


def test_groups_are_routed_through_scikit_learn():
    X, y, groups = patients(20, 20)
    with sklearn.config_context(enable_metadata_routing=True):
        steps = make_pipeline(StandardScaler(), hb.HornbeamRegressor(cv=GroupKFold(3), **QUICK))
        found = cross_validate(
            steps, X, y, cv=GroupKFold(2), params={"groups": groups}, return_estimator=True
        )
        timed = make_pipeline(hb.HornbeamRegressor(**QUICK).set_fit_request(time=True))
        assert timed.fit(X, y, time=np.arange(len(y)))[-1].validation_ == "time"
    assert all(each[-1].validation_score_ > 1 for each in found["estimator"])


def test_refit_learns_from_the_evaluation_set_too():
    X, y = independent()
    frame = pd.DataFrame(X).assign(kind=np.where(np.arange(1200) % 2, "a", "b"))
    frame.loc[1000:, "kind"], y[1000:] = "new", y[1000:] + 3
    parts = (frame[:800], y[:800]), {"eval_set": [(frame[800:], y[800:])]}
    plain = hb.HornbeamRegressor(**QUICK).fit(*parts[0], **parts[1])
    both = hb.HornbeamRegressor(refit=True, **QUICK).fit(*parts[0], **parts[1])
    assert rmse(plain.predict(frame[1000:]), y[1000:]) > 2
    assert rmse(both.predict(frame[1000:]), y[1000:]) < 0.7
    assert both.validation_score_ == pytest.approx(plain.validation_score_, rel=0.05)
    assert both.predict_interval(frame).shape == (1200, 2)


@pytest.mark.parametrize(
    ("arguments", "given", "cause"),
    [
        ({}, {"groups": np.zeros(100)}, "at least two groups"),
        ({}, {"time": np.zeros(100)}, "at least two groups or times"),
        ({}, {"groups": np.arange(99)}, "groups has 99 values"),
        ({}, {"groups": [None] + ["a"] * 99}, "groups is missing in row 0"),
        ({}, {"time": [1.0, np.nan] * 50}, "time is missing in row 1"),
        ({}, {"time": ["soon", "late"] * 50}, "time"),
        ({}, {"time": "when"}, "no column of that name"),
        ({"cv": 1}, {}, "from 2 to"),
        ({"cv": 0}, {}, "from 2 to"),
        ({"cv": 5}, {"groups": np.arange(100) % 3}, "too few rows, groups or times for 5"),
        ({"cv": [([0, 1, 2], [2, 3])]}, {}, "both trains on row 2"),
        ({"cv": [([0, 1], [100])]}, {}, "has row 100"),
        ({"cv": [([0, 1], [])]}, {}, "each fold needs"),
        ({"cv": 3}, {"eval_set": [independent(50)]}, "either folds or an evaluation set"),
        ({"refit": True}, {}, "refit needs an evaluation set"),
        ({"time_limit": 0}, {}, "time_limit must be above 0"),
        ({"plan": "{}", "n_models": 1, "n_estimators": 1}, {}, "not one that a fit gave"),
    ],
)
def test_faults_name_their_cause(arguments, given, cause):
    with pytest.raises(ValueError, match=cause):
        hb.HornbeamRegressor(**arguments, **QUICK).fit(*independent(100), **given)


def trend(rows=1500):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"day": np.arange(rows), "x": rng.normal(size=rows)})
    return X, (10 * X["day"] / rows + X["x"] + 0.3 * rng.normal(size=rows)).to_numpy()


@pytest.mark.filterwarnings("ignore:neighbouring rows")
def test_sorting_by_a_feature_costs_no_accuracy():
    X, y = trend()
    model = hb.HornbeamRegressor(**QUICK).fit(X[::2], y[::2])
    assert model.validation_ == "consecutive"
    assert rmse(model.predict(X[1::2]), y[1::2]) < 0.42


def test_later_rows_are_scored_without_the_trend_that_the_model_lacks():
    X, y = trend()
    model = hb.HornbeamRegressor(effort=0.3).fit(X[:1350], y[:1350], time="day")
    error = rmse(model.predict(X[1350:]), y[1350:])
    assert model.validation_score_ == pytest.approx(error, rel=0.25)


@pytest.mark.parametrize("seed", [0, 8, 13])
def test_groups_whose_counts_differ_in_size_cast_no_doubt_on_a_large_gain(seed):
    rng = np.random.default_rng(seed)
    X, exposure = rng.normal(size=(900, 2)), rng.normal(size=900)
    y = rng.poisson(np.exp(X[:, 0] + (X[:, 1] > 0.7) + exposure))
    model = hb.HornbeamRegressor(objective="count:poisson", **QUICK)
    model.fit(X, y, base_margin=exposure, groups=rng.integers(40, size=900))
    assert rmse(np.log(model.predict(X)), X[:, 0] + (X[:, 1] > 0.7)) < 0.45
