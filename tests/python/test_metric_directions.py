"""Early stopping finds out from a metric function whether higher is better."""

import numpy as np
import pytest
from environments import run_ranks
from sklearn import metrics

import hornbeam as hb
from hornbeam.callback import EarlyStopping

RNG = np.random.default_rng(0)
X = RNG.standard_normal((600, 3))
REAL = X[:, 0] * X[:, 1] + X[:, 2] + 0.3 * RNG.standard_normal(600)
RARE = REAL > 1.5
CLASSES = np.digitize(REAL, [-1, 1])
COUNTS = RNG.poisson(np.exp(REAL / 2))
TIMES = np.exp(REAL)


def squared_error(labels, margins):
    return margins - labels, np.ones_like(labels)


def logistic(labels, margins):
    chances = 1 / (1 + np.exp(-margins))
    return chances - labels, chances * (1 - chances)


def poisson(labels, margins):
    return np.exp(margins) - labels, 2 * np.exp(margins)


def pinball(labels, quantiles):
    return sum(map(lambda q, a: metrics.mean_pinball_loss(labels, q, alpha=a), quantiles.T, LEVELS))


def concordance(times, hazards):
    return np.mean(hazards[:, None] > hazards, where=times[:, None] < times)


LEVELS = [0.2, 0.8]
QUANTILES = {"objective": "reg:quantileerror", "quantile_alpha": LEVELS}
CASES = [
    (hb.XGBClassifier, {}, RARE, metrics.roc_auc_score, True),
    (hb.XGBClassifier, {}, RARE, metrics.log_loss, False),
    (hb.XGBClassifier, {}, RARE, lambda y, p: metrics.f1_score(y, p > 0.5), True),
    (hb.XGBClassifier, {"objective": logistic}, RARE, lambda y, m: np.mean(y == (m > 0)), True),
    (hb.XGBClassifier, {}, CLASSES, lambda y, p: np.mean(y != p.argmax(1)), False),
    (hb.XGBClassifier, {"objective": "multi:softmax"}, CLASSES, metrics.accuracy_score, True),
    (hb.XGBRegressor, {}, REAL, metrics.r2_score, True),
    (hb.XGBRegressor, {}, REAL, lambda y, p: np.corrcoef(y, p)[0, 1] ** 2, True),
    (hb.XGBRegressor, {}, np.column_stack([REAL, TIMES]), metrics.mean_absolute_error, False),
    (hb.XGBRegressor, {"base_score": 0}, REAL + 50, metrics.mean_absolute_percentage_error, False),
    (hb.XGBRegressor, {"objective": squared_error}, REAL, metrics.r2_score, True),
    (hb.XGBRegressor, {"objective": "count:poisson"}, COUNTS, metrics.mean_poisson_deviance, False),
    (
        hb.XGBRegressor,
        {"objective": poisson},
        COUNTS,
        lambda y, m: np.mean(np.exp(m) - y * m),
        False,
    ),
    (hb.XGBRegressor, QUANTILES, REAL, pinball, False),
    (hb.XGBRegressor, {"objective": "survival:cox"}, TIMES, concordance, True),
]


def assert_best_is_kept(model, scores, maximize):
    assert len(set(scores)) > 1
    assert model.best_score == (max if maximize else min)(scores)


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(("estimator", "params", "y", "function", "maximize"), CASES)
def test_an_estimator_follows_its_metric_function(estimator, params, y, function, maximize, sign):
    def precision(labels, predictions):
        return sign * function(labels, predictions)

    model = estimator(n_estimators=8, early_stopping_rounds=8, eval_metric=precision, **params)
    model.fit(X[:400], y[:400], eval_set=[(X[400:], y[400:])], verbose=False)
    scores = model.evals_result()["validation_0"]["precision"]
    assert_best_is_kept(model, scores, maximize == (sign > 0))


def test_a_ranker_follows_its_metric_function():
    def gain(labels, scores):
        return metrics.ndcg_score([labels], [scores])

    qid = np.arange(600) // 20
    model = hb.XGBRanker(n_estimators=5, early_stopping_rounds=5, eval_metric=gain)
    model.fit(X, CLASSES, qid=qid, eval_set=[(X, CLASSES)], eval_qid=[qid], verbose=False)
    assert_best_is_kept(model, model.evals_result()["validation_0"]["gain"], True)


def named_against_their_sense(predictions, data):
    error = metrics.mean_squared_error(data.get_label(), predictions)
    return [("auc", error), ("loss", -error)]


def train(metric=named_against_their_sense, rows=slice(None), **options):
    data = hb.DMatrix(X[rows], REAL[rows])
    return hb.train({}, data, 5, evals=[(data, "d")], custom_metric=metric, **options)


@pytest.mark.parametrize("name", ["auc", "loss", "rmse"])
def test_each_score_has_its_own_direction(name):
    assert train(callbacks=[EarlyStopping(rounds=2, metric_name=name)]).best_iteration == 4


def test_maximize_overrules_the_function():
    assert train(early_stopping_rounds=2, maximize=False).best_iteration == 0


def test_cv_follows_the_function():
    options = {"custom_metric": named_against_their_sense, "early_stopping_rounds": 2}
    assert len(hb.cv({}, hb.DMatrix(X, REAL), 5, **options)) == 5


def test_the_workers_of_a_job_follow_the_function():
    def work(rank):
        stopping = EarlyStopping(rounds=2)
        return train(rows=slice(rank * 300, rank * 300 + 300), callbacks=[stopping]).best_iteration

    assert run_ranks(2, work) == [4, 4]


def test_failure_times_follow_the_function():
    def closeness(times, data):
        return "closeness", -np.abs(np.log(times / data.get_float_info("label_lower_bound"))).mean()

    data = hb.DMatrix(X, label_lower_bound=TIMES, label_upper_bound=TIMES)
    options = {"evals": [(data, "d")], "custom_metric": closeness, "early_stopping_rounds": 2}
    assert hb.train({"objective": "survival:aft"}, data, 5, **options).best_iteration == 4


def test_a_function_without_a_direction_is_refused():
    with pytest.raises(ValueError, match=r"higher 'spread' is better.*maximize"):
        train(lambda predictions, data: ("spread", predictions.std()), early_stopping_rounds=2)


@pytest.mark.parametrize("name", ["precision_loss", "mapping_error", "accuracy"])
def test_a_name_that_only_resembles_a_built_in_one_has_no_direction(name):
    with pytest.raises(ValueError, match=f"higher '{name}' is better"):
        hb._native.StoppingRule(1, None, 0).after(None, 0, hb._native.Score("data", name, 1.0), 0)
