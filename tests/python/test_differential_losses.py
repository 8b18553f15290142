"""Objectives and metrics against XGBoost 3.5.

Columns have fewer distinct values than bins and nothing is sampled, so both grow the same trees.
"""

import json

import numpy as np
import pytest

import hornbeam

xgboost = pytest.importorskip("xgboost", minversion="3.5")

ROWS = 1200
RNG = np.random.default_rng(11)
X = RNG.integers(0, 24, (ROWS, 5)).astype(np.float32)
SIGNAL = np.sin(X[:, 0] / 4) + (X[:, 1] > 9) * X[:, 2] / 24 - 0.3
REAL = SIGNAL + 0.5 * RNG.standard_normal(ROWS)
SECOND = X[:, 3] / 12 - 1 + 0.5 * RNG.standard_normal(ROWS)
POSITIVE = np.exp(REAL)
COUNTS = RNG.poisson(np.exp(SIGNAL))
GRADES = np.digitize(REAL, [-0.5, 0.3, 1, 1.5])
CENSORING = RNG.integers(0, 4, ROWS)
GROUPS = [1, 2, 57, *[12, 48] * 19]
ROW_WEIGHTS = RNG.uniform(0.2, 3, ROWS)
QUERY_WEIGHTS = RNG.uniform(0.2, 3, len(GROUPS))
# Distinct starting scores, so that no two documents of a query tie.
JITTER = 0.3 * RNG.standard_normal(ROWS)

FIELDS = {
    "real": {"label": REAL},
    "two reals": {"label": np.column_stack([REAL, SECOND])},
    "positive": {"label": POSITIVE},
    "counts": {"label": COUNTS},
    "two counts": {"label": np.column_stack([COUNTS, GRADES])},
    "binary": {"label": REAL > 0.4},
    "shares": {"label": 1 / (1 + POSITIVE)},
    "two binaries": {"label": np.column_stack([REAL > 0.4, SECOND > 0])},
    "classes": {"label": GRADES},
    "times": {"label": np.where(CENSORING == 0, -1, 1) * np.ceil(20 / POSITIVE)},
    "intervals": {
        "label_lower_bound": np.where(CENSORING == 1, 0, POSITIVE),
        "label_upper_bound": POSITIVE * np.choose(CENSORING, [1, 1, 1.5, np.inf]),
    },
    "graded queries": {"label": GRADES, "group": GROUPS, "base_margin": JITTER},
    "binary queries": {"label": REAL > 0.9, "group": GROUPS, "base_margin": JITTER},
    "one query": {"label": GRADES, "base_margin": JITTER},
}

LEVELS = [0.1, 0.5, 0.85]
OBJECTIVES = [
    ("reg:squarederror", "real", {}),
    ("reg:squarederror", "two reals", {}),
    ("reg:normal", "real", {}),
    ("reg:normal", "real", {"multi_strategy": "multi_output_tree"}),
    ("reg:squaredlog1perror", "positive", {}),
    ("reg:quantileerror", "real", {"quantile_alpha": 0.3}),
    ("reg:quantileerror", "real", {"quantile_alpha": LEVELS}),
    ("reg:expectileerror", "real", {"expectile_alpha": 0.3}),
    ("reg:expectileerror", "real", {"expectile_alpha": [0.1, 0.5]}),
    ("reg:logistic", "shares", {}),
    ("reg:tweedie", "counts", {"tweedie_variance_power": 1.2}),
    ("count:poisson", "counts", {}),
    ("count:poisson", "two counts", {"max_delta_step": 0.2}),
    ("binary:logistic", "binary", {}),
    ("binary:logistic", "binary", {"scale_pos_weight": 2.5}),
    ("binary:logistic", "binary", {"base_score": 0.2}),
    ("binary:logistic", "two binaries", {}),
    ("binary:logitraw", "binary", {}),
    # From the estimated intercept every split of the first tree gains 0, but for rounding.
    ("binary:hinge", "binary", {"base_score": 0}),
    ("multi:softprob", "classes", {"num_class": 5}),
    ("multi:softmax", "classes", {"num_class": 5}),
    ("survival:cox", "times", {}),
    # XGBoost's metric sees the scale only when it is asked for by name.
    (
        "survival:aft",
        "intervals",
        {"aft_loss_distribution_scale": 2, "eval_metric": "aft-nloglik", "base_score": 0.5},
    ),
    ("rank:ndcg", "graded queries", {}),
    ("rank:ndcg", "graded queries", {"ndcg_exp_gain": False, "lambdarank_num_pair_per_sample": 5}),
    ("rank:ndcg", "graded queries", {"lambdarank_normalization": False}),
    ("rank:ndcg", "graded queries", {"lambdarank_score_normalization": False}),
    # XGBoost's "ndcg" forgets the weight of a query without relevant documents; "ndcg-" cannot.
    ("rank:ndcg", "binary queries", {"lambdarank_unbiased": True, "eval_metric": "ndcg-"}),
    ("rank:map", "binary queries", {}),
    ("rank:pairwise", "graded queries", {}),
    ("rank:pairwise", "graded queries", {"lambdarank_unbiased": True, "lambdarank_bias_norm": 2}),
]

# These take other steps than XGBoost's, which can overshoot or stall, towards the same minimum.
SAME_MINIMUM = [
    ("reg:squaredlogerror", "positive", {}),
    ("reg:pseudohubererror", "real", {"huber_slope": 2}),
    ("reg:pseudohubererror", "two reals", {}),
    ("reg:expectileerror", "real", {"expectile_alpha": LEVELS}),
    ("reg:gamma", "positive", {}),
    ("reg:tweedie", "counts", {"tweedie_variance_power": 1.8}),
    ("survival:aft", "intervals", {"aft_loss_distribution": "logistic"}),
    ("survival:aft", "intervals", {"aft_loss_distribution": "extreme"}),
]

POINTWISE = ["rmse", "rmsle", "mae", "mape", "mphe", "poisson-nloglik", "tweedie-nloglik@1.3"]
METRICS = [
    *[(name, "positive", 1, {}) for name in [*POINTWISE, "gamma-nloglik", "gamma-deviance"]],
    ("mphe", "real", 1, {"huber_slope": 0.3}),
    ("rmse", "two reals", 2, {}),
    ("normal-nloglik", "real", 2, {"objective": "reg:normal"}),
    ("quantile", "real", 3, {"objective": "reg:quantileerror", "quantile_alpha": LEVELS}),
    ("expectile", "real", 3, {"objective": "reg:expectileerror", "expectile_alpha": LEVELS}),
    *[(name, "binary", 1, {}) for name in ["error", "error@0.70", "ams@0", "ams@0.15"]],
    *[
        (name, kind, outputs, {})
        for name in ["logloss", "auc", "aucpr"]
        for kind, outputs in [("binary", 1), ("shares", 1), ("two binaries", 2)]
    ],
    *[
        (name, "classes", 5, {"objective": "multi:softmax", "num_class": 5})
        for name in ["mlogloss", "merror", "auc", "aucpr"]
    ],
    ("cox-nloglik", "times", 1, {}),
    ("interval-regression-accuracy", "intervals", 1, {"objective": "survival:aft"}),
    *[
        (
            "aft-nloglik",
            "intervals",
            1,
            {"objective": "survival:aft", "aft_loss_distribution": name},
        )
        for name in ["normal", "logistic", "extreme"]
    ],
    *[(name, "graded queries", 1, {}) for name in ["ndcg", "ndcg-", "ndcg@5", "ndcg@99-"]],
    ("ndcg@5", "graded queries", 1, {"ndcg_exp_gain": False}),
    *[
        (name, "binary queries", 1, {})
        for name in ["map", "map-", "map@3", "map@3-", "pre", "pre@4", "aucpr"]
    ],
]


def matrix(library, kind, weighted=False, **replaced):
    weight = QUERY_WEIGHTS if "group" in FIELDS[kind] else ROW_WEIGHTS
    return library.DMatrix(X, **{**FIELDS[kind], **replaced}, weight=weight if weighted else None)


def train(library, params, data, rounds=6):
    history = {}
    settings = {"max_depth": 3, "nthread": 1, **params}
    model = library.train(
        settings, data, rounds, evals=[(data, "train")], evals_result=history, verbose_eval=False
    )
    return model, history["train"]


def learner_of(model):
    return json.loads(model.save_raw("json"))["learner"]


def base_score_of(model):
    return json.loads(learner_of(model)["learner_model_param"]["base_score"])


def assert_close(ours, theirs):
    assert np.shape(ours) == np.shape(theirs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("objective", "kind", "extra"), OBJECTIVES, ids=str)
def test_objective_trains_the_same_model(objective, kind, extra, weighted, device):
    params = {"objective": objective, **extra}
    our_data, their_data = matrix(hornbeam, kind, weighted), matrix(xgboost, kind, weighted)
    ours, our_history = train(hornbeam, {**params, "device": device}, our_data)
    theirs, their_history = train(xgboost, params, their_data)

    assert_close(base_score_of(ours), base_score_of(theirs))
    for margin in (True, False):
        assert_close(
            ours.predict(our_data, output_margin=margin),
            theirs.predict(their_data, output_margin=margin),
        )
    assert list(our_history) == list(their_history)
    if objective != "binary:logitraw":  # XGBoost's logloss takes raw margins for probabilities
        assert_close(*our_history.values(), *their_history.values())
    for key in ("ti+", "tj-") if extra.get("lambdarank_unbiased") else ():
        assert_close(learner_of(ours)["objective"][key], learner_of(theirs)["objective"][key])


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("objective", "kind", "extra"), SAME_MINIMUM, ids=str)
def test_objective_has_the_same_minimum(objective, kind, extra, weighted, device):
    params = {"objective": objective, **extra}
    quarters = X[:, :1] // 6
    fields = {**FIELDS[kind], "weight": ROW_WEIGHTS if weighted else None}
    ours, theirs = (
        train(library, settings, library.DMatrix(quarters, **fields), 80)[0]
        for library, settings in [(hornbeam, {**params, "device": device}), (xgboost, params)]
    )
    np.testing.assert_allclose(
        ours.inplace_predict(quarters), theirs.inplace_predict(quarters), atol=1e-3
    )


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("objective", "kind"),
    [("binary:hinge", "two binaries"), ("reg:absoluteerror", "real"), ("reg:gamma", "positive")],
)
def test_objective_has_the_same_intercept(objective, kind, weighted):
    models = [
        train(each, {"objective": objective}, matrix(each, kind, weighted), 1)[0]
        for each in (hornbeam, xgboost)
    ]
    assert_close(*map(base_score_of, models))


@pytest.mark.parametrize("base_margin", [None, JITTER], ids=["tied", "distinct"])
def test_rows_without_groups_are_one_query(base_margin, device):
    params = {"objective": "rank:ndcg", "min_child_weight": 0.01}
    ours, theirs = (
        train(library, settings, matrix(library, "one query", base_margin=base_margin), 1)[0]
        for library, settings in [(hornbeam, {**params, "device": device}), (xgboost, params)]
    )
    assert_close(ours.inplace_predict(X), theirs.inplace_predict(X))


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_drawn_pairs_agree_on_average(objective, device):
    params = {
        "objective": objective,
        "lambdarank_pair_method": "mean",
        "lambdarank_num_pair_per_sample": 200,
        "max_depth": 1,
    }
    ours, our_history = train(
        hornbeam, {**params, "device": device}, matrix(hornbeam, "binary queries"), 1
    )
    theirs, their_history = train(xgboost, params, matrix(xgboost, "binary queries"), 1)
    np.testing.assert_allclose(ours.inplace_predict(X), theirs.inplace_predict(X), rtol=0.05)
    assert list(our_history) == list(their_history)
    np.testing.assert_allclose(*our_history.values(), *their_history.values(), atol=3e-3)


@pytest.mark.parametrize("weighted", [False, True], ids=["plain", "weighted"])
@pytest.mark.parametrize(("metric", "kind", "outputs", "extra"), METRICS, ids=str)
def test_metric_has_the_same_value(metric, kind, outputs, extra, weighted, device):
    # With eta 0 these margins are what the metric sees. They tie, except where the result would
    # hang on the order of ties, for which XGBoost gives credit.
    steps = 10**6 if metric.startswith(("ams@0.15", "ndcg", "map", "pre")) else 200
    margins = np.random.default_rng(3).integers(1, steps, (ROWS, outputs)) / steps
    params = {"eval_metric": metric, "eta": 0, "base_score": 0.5, **extra}
    if "group" in FIELDS[kind]:
        params["objective"] = "rank:pairwise"
    ours, theirs = (
        train(library, settings, scored, 1)[1]
        for library, settings in [(hornbeam, {**params, "device": device}), (xgboost, params)]
        for scored in [matrix(library, kind, weighted, base_margin=margins)]
    )
    assert list(ours) == list(theirs)
    tolerance = 1e-4 if metric == "gamma-deviance" else 2e-6  # XGBoost adds 1e-6 to its inputs
    np.testing.assert_allclose(*ours.values(), *theirs.values(), rtol=tolerance)
