"""What objectives and metrics promise beyond agreeing with XGBoost."""

import numpy as np
import pytest
from scipy.stats import poisson

import hornbeam as xgb

RNG = np.random.default_rng(5)
X = RNG.standard_normal((600, 4)).astype(np.float32)
Y = X[:, 0] + 0.5 * RNG.standard_normal(600)


def clicks(**fields):
    return xgb.DMatrix(X, Y > 0.8, group=[15] * 40, **fields)


@pytest.mark.parametrize("pairs", ["topk", "mean"])
@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_unbiased_ranking_resumes_exactly(pairs, suffix, device, tmp_path):
    params = {
        "objective": "rank:ndcg",
        "lambdarank_unbiased": True,
        "lambdarank_pair_method": pairs,
        "device": device,
    }
    path = tmp_path / f"model.{suffix}"
    xgb.train(params, clicks(), 3).save_model(path)
    resumed = xgb.train(params, clicks(), 3, xgb_model=path)
    assert resumed.save_raw("ubj") == xgb.train(params, clicks(), 6).save_raw("ubj")


def test_only_the_ratios_of_query_weights_matter(device):
    weights = np.arange(40) % 3 + 1.0
    results = []
    for scale in (1, 2.0**-30, 2.0**40):
        data, history = clicks(weight=weights * scale), {}
        params = {"objective": "rank:ndcg", "device": device}
        model = xgb.train(params, data, 3, evals=[(data, "d")], evals_result=history)
        results.append((model.save_raw("ubj"), history))
    assert results[0] == results[1] == results[2]


def test_a_new_label_replaces_what_was_cached_for_the_old(device):
    params = {"objective": "rank:ndcg", "eval_metric": ["ndcg@5", "auc"], "device": device}
    data = clicks()
    model = xgb.train(params, data, 2, evals=[(data, "d")])
    data.set_label(Y < 0)
    assert model.eval(data) == model.eval(xgb.DMatrix(X, Y < 0, group=[15] * 40))


def test_a_nan_metric_is_named():
    data = xgb.DMatrix(X, np.ones(600))
    with pytest.warns(UserWarning, match="metric auc is NaN because the data lacks"):
        xgb.train({"objective": "binary:logistic", "eval_metric": "auc"}, data, 1).eval(data)


def last_scores(params, labels):
    data, history = xgb.DMatrix(X, labels), {}
    model = xgb.train(params, data, 3, evals=[(data, "d")], evals_result=history)
    return model.predict(data), [scores[-1] for scores in history["d"].values()]


def test_tweedie_at_power_one_is_scored_as_poisson():
    params = {"objective": "reg:tweedie", "tweedie_variance_power": 1}
    means, scores = last_scores(params, counts := np.floor(np.exp(Y)))
    assert scores == pytest.approx([-poisson.logpmf(counts, means).mean()])


def test_rmsle_is_large_but_finite_for_a_prediction_below_minus_one():
    _, scores = last_scores({"eval_metric": "rmsle", "base_score": -5, "eta": 0}, np.zeros(600))
    assert scores == pytest.approx([-np.log(1e-6)], rel=0.01)


def test_log_odds_are_scored_as_their_probabilities():
    params = {"eval_metric": ["logloss", "error"]}
    _, raw = last_scores({**params, "objective": "binary:logitraw", "base_score": 0}, Y > 0)
    _, plain = last_scores({**params, "objective": "binary:logistic", "base_score": 0.5}, Y > 0)
    assert raw == pytest.approx(plain)


@pytest.mark.parametrize("objective", ["count:poisson", "reg:tweedie"])
def test_labels_that_are_all_zero_predict_about_zero(objective):
    model = xgb.train({"objective": objective}, xgb.DMatrix(X, np.zeros(600)), 3)
    np.testing.assert_allclose(model.inplace_predict(X), 0, atol=2e-6)


def with_label(value):
    return {"label": np.where(np.arange(600) == 321, value, 1.0)}


@pytest.mark.parametrize(
    ("params", "fields", "message"),
    [
        ({"objective": "binary:logistic"}, with_label(2), "row 321 is 2.* from 0 to 1"),
        ({"objective": "reg:gamma"}, with_label(0), "row 321 is 0.* above 0"),
        ({"objective": "count:poisson"}, with_label(-1), "row 321 is -1.* not negative"),
        ({"objective": "reg:squaredlogerror"}, with_label(-1), "row 321 is -1.* above -1"),
        ({"objective": "multi:softmax", "num_class": 3}, with_label(3), "row 321.*num_class is 3"),
        ({"objective": "multi:softmax"}, with_label(0), "needs the parameter num_class"),
        ({"objective": "rank:ndcg"}, with_label(32), "row 321.*ndcg_exp_gain"),
        ({"objective": "rank:map"}, with_label(2), "row 321.* 0 or 1"),
        ({"objective": "rank:map"}, {**with_label(0), "weight": np.ones(600)}, "weight per query"),
        ({}, {"label": Y, "group": [300, 300], "weight": [1, 2]}, "weight per row"),
        ({"objective": "reg:quantileerror"}, {"label": Y}, "needs the parameter quantile_alpha"),
        (
            {"objective": "reg:expectileerror", "expectile_alpha": [0.6, 0.2]},
            {"label": Y},
            "ascend",
        ),
        ({"objective": "survival:cox"}, {"label": X[:, :2]}, "one label column"),
        ({"objective": "survival:aft"}, {"label": Y}, "needs a label_lower_bound"),
        (
            {"objective": "survival:aft"},
            {"label_lower_bound": with_label(2)["label"], "label_upper_bound": np.ones(600)},
            "label_upper_bound minus label_lower_bound in row 321",
        ),
        ({"objective": "reg:gamma", "base_score": 0}, with_label(2), "base_score is 0.* positive"),
        ({"eval_metric": "auc"}, with_label(2), "row 321 is 2, but for the metric auc"),
        ({"eval_metric": "merror"}, with_label(0), "needs a prediction per class"),
        (
            {"objective": "multi:softprob", "num_class": 3, "eval_metric": "logloss"},
            with_label(0),
            "use mlogloss",
        ),
    ],
)
def test_unusable_input_is_explained(params, fields, message, device):
    data = xgb.DMatrix(X, **fields)
    with pytest.raises(ValueError, match=message):
        xgb.train({**params, "device": device}, data, 1, evals=[(data, "d")])
