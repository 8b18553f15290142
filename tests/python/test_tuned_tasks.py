"""Self-tuning for ranking, survival, many rows and paged data."""

import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy.stats import spearmanr
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupKFold, cross_validate

import hornbeam as hb

QUICK = {"effort": 0.1}


def documents(queries=80, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(queries * 15, 4)), columns=list("abcd"))
    y = np.digitize(X["a"] + X["b"].abs() + 0.3 * rng.normal(size=len(X)), [0.5, 1.5, 2.5])
    return X, y, np.repeat(np.arange(queries), 15)


def raw(model):
    return model.get_booster().save_raw()


def test_queries_may_come_in_any_order_and_be_of_any_type(device):
    X, y, qid = documents()
    model = hb.HornbeamRanker(device=device, **QUICK).fit(X, y, qid=qid)
    assert model.validation_ == "groups"
    order = np.argsort(np.arange(len(y)) % 15, kind="stable")
    mixed, names = X.iloc[order], np.array([f"q{99 - each}" for each in qid])[order]
    for rows, given in [
        (mixed, {"qid": names}),
        (mixed, {"groups": names}),
        (mixed.assign(qid=names), {}),
        (mixed.assign(search=names), {"qid": "search"}),
    ]:
        other = hb.HornbeamRanker(**QUICK).fit(rows, y[order], **given)
        assert raw(other) == raw(model)
        assert_array_equal(other.oof_prediction_, model.oof_prediction_[order])
        assert_array_equal(other.predict(rows), model.predict(mixed))
    assert raw(hb.HornbeamRanker(**QUICK).fit(X, y, group=[15] * 80)) == raw(model)


def test_a_ranker_is_scored_on_new_queries():
    (X, y, qid), (new_X, new_y, new_qid) = documents(), documents(seed=1)
    model = hb.HornbeamRanker(eval_metric="ndcg@5", **QUICK)
    model.fit(X, y, qid=qid, eval_set=[(new_X[::-1], new_y[::-1])], eval_qid=[new_qid[::-1]])
    expected = ndcg_score(
        2.0 ** new_y.reshape(-1, 15) - 1, model.predict(new_X).reshape(-1, 15), k=5
    )
    assert expected > 0.9
    assert model.validation_score_ == pytest.approx(expected, abs=1e-5)
    assert pickle.loads(pickle.dumps(model)).score(new_X, new_y, new_qid) == pytest.approx(expected)


def test_a_querys_weight_may_be_given_for_each_of_its_rows():
    X, y, qid = documents()
    weights = np.arange(80) % 3
    by_query, by_row = (
        hb.HornbeamRanker(**QUICK).fit(X, y, qid=qid, sample_weight=own)
        for own in (weights, weights[qid])
    )
    assert raw(by_query) == raw(by_row) != raw(hb.HornbeamRanker(**QUICK).fit(X, y, qid=qid))
    for given, cause in [
        ({"qid": qid, "sample_weight": np.arange(len(y))}, "one weight"),
        ({"qid": qid[1:]}, "the queries have 1199 rows"),
        ({"qid": 0 * qid}, "at least two queries"),
        ({}, "needs group, qid"),
    ]:
        with pytest.raises(ValueError, match=cause):
            hb.HornbeamRanker(**QUICK).fit(X, y, **given)


@pytest.mark.parametrize("objective", ["survival:cox", "survival:aft"])
def test_survival_times_are_ranked_despite_censoring(objective, device):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.normal(size=3000), "ward": [f"w{at}" for at in rng.integers(99, size=3000)]}
    )
    risk = X["x"].to_numpy() + pd.factorize(X["ward"])[0] % 2
    times, ends = rng.exponential(np.exp(-risk)), rng.exponential(2, 3000)
    y = np.where(times < ends, times, -ends)
    model = hb.HornbeamRegressor(objective=objective, device=device, **QUICK).fit(
        X[:2000], y[:2000]
    )
    sign = 1 if objective == "survival:cox" else -1
    assert sign * spearmanr(model.predict(X[2000:]), risk[2000:]).statistic > 0.9
    if objective == "survival:aft":
        y = np.column_stack([np.abs(y), np.where(y < 0, np.inf, y)])
    assert raw(hb.HornbeamRegressor(objective=objective, **QUICK).fit(X[:2000], y[:2000])) == raw(
        model
    )


def test_many_rows_get_one_model_on_sampled_rows(device):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(320_000, 3)).astype(np.float32)
    y = X[:, 0] * X[:, 1] + rng.logistic(size=len(X)) / 4 > 0
    model = hb.HornbeamClassifier(effort=0.03, device=device).fit(X, y)
    assert model.chosen_params_["n_models"] == 1
    assert model.chosen_params_["sampling_method"] == "gradient_based"
    assert model.score(X, y) > 0.73
    assert raw(hb.HornbeamClassifier(effort=0.03, n_jobs=1).fit(X, y)) == raw(model)


class Batches(hb.DataIter):
    def __init__(self, X, y, size):
        super().__init__()
        self.X, self.y, self.size, self.first = X, y, size, 0

    def next(self, input_data):
        rows = slice(self.first, self.first + self.size)
        self.first += self.size
        if rows.start < len(self.y):
            input_data(data=self.X[rows], label=self.y[rows])
        return rows.start < len(self.y)

    def reset(self):
        self.first = 0


def test_paged_rows_give_one_model_under_any_limit(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60_000, 5)).astype(np.float32)
    y = np.digitize(X[:, 0] * X[:, 1], [-0.3, 0.3])
    models = []
    for size, limit in ((7000, "64MB"), (50_000, "1GB")):
        batches = Batches(X[:50_000], y[:50_000], size)
        rows = hb.ExtMemQuantileDMatrix(batches, memory_limit=limit, cache_dir=tmp_path)
        later = hb.ExtMemQuantileDMatrix(Batches(X[50_000:], y[50_000:], size), ref=rows)
        models.append(hb.HornbeamClassifier(effort=0.03).fit(rows, eval_set=[later]))
    assert raw(models[0]) == raw(models[1])
    assert models[0].score(X[50_000:], y[50_000:]) > 0.95
    assert hb.HornbeamClassifier(effort=0.03).fit(rows).score(X[50_000:], y[50_000:]) > 0.95
    for arguments, given in (({"n_models": 2}, {}), ({"cv": 3}, {}), ({}, {"groups": y})):
        with pytest.raises(ValueError, match="matrix"):
            hb.HornbeamClassifier(**arguments).fit(rows, **given)


def test_routed_groups_reach_a_rankers_score():
    X, y, qid = documents(30)
    with sklearn.config_context(enable_metadata_routing=True):
        ranker, params = hb.HornbeamRanker(**QUICK), {"groups": qid}
        scores = cross_validate(ranker, X, y, cv=GroupKFold(2), params=params, error_score="raise")
    assert all(scores["test_score"] > 0.8)
    assert ranker.fit(X, y, qid=qid, groups=qid).score(X, y, groups=qid) > 0.8
