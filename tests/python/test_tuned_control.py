"""Time limits, progress, callbacks, functions and scikit-learn's metrics in self-tuning."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics

import hornbeam as hb

QUICK = {"effort": 0.05}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 4))
SCORE = X[:, 0] + np.abs(X[:, 1]) + 0.5 * RNG.normal(size=len(X))
WEIGHTS = RNG.random(len(X))
LABELS = {"number": np.exp(SCORE / 2), "binary": SCORE > 2, "classes": np.digitize(SCORE, [0, 2])}


def estimator(kind, **arguments):
    return (hb.HornbeamRegressor if kind == "number" else hb.HornbeamClassifier)(
        **QUICK | arguments
    )


@pytest.mark.parametrize("seconds", [1e-6, 0.05, 1000])
@pytest.mark.parametrize("case", ["plain", "time", "eval_set", "one model", "targets", "classes"])
def test_the_chosen_parameters_repeat_a_limited_fit(case, seconds):
    frame = pd.DataFrame(X).assign(shop=[f"s{at % 200}" for at in RNG.permutation(len(X))])
    y = {"targets": np.column_stack([SCORE, 100 * X[:, 2]]), "classes": LABELS["classes"]}
    y, kind = y.get(case, SCORE), "classes" if case == "classes" else "number"
    given = {"time": {"time": np.arange(len(X))}, "eval_set": {"eval_set": [(frame * 1, y[::-1])]}}
    model = estimator(kind, time_limit=seconds, n_models=1 if case == "one model" else None)
    model.fit(frame, y, **given.get(case, {}))
    again = type(model)(**model.chosen_params_).fit(frame, y, **given.get(case, {}))
    assert again.get_booster().save_raw() == model.get_booster().save_raw()
    assert seconds > 1e-6 or model.chosen_params_["n_estimators"] <= 5


def test_a_limit_that_is_not_reached_changes_nothing():
    limited, free = (estimator("number", time_limit=own).fit(X, SCORE) for own in (1000, None))
    assert limited.get_booster().save_raw() == free.get_booster().save_raw()
    assert "plan" not in estimator("number", n_models=2).fit(X, SCORE).chosen_params_


def test_progress_shows_trials_and_the_time_left(capsys):
    estimator("number").fit(X, SCORE, verbose=True)
    *bars, summary = capsys.readouterr().out.splitlines()
    assert "trial 1, rmse" in bars[0] and "round" in bars[-1]
    assert all(line.startswith("[") and line.endswith("s left") for line in bars)
    assert summary.startswith("n_estimators=")


NAMES = {
    "number": "r2 neg_mean_squared_error neg_root_mean_squared_error neg_mean_absolute_error "
    "neg_mean_poisson_deviance neg_mean_gamma_deviance neg_mean_absolute_percentage_error",
    "binary": "f1 accuracy balanced_accuracy precision recall roc_auc neg_log_loss "
    "neg_brier_score matthews_corrcoef",
    "classes": "f1_macro f1_micro f1_weighted accuracy balanced_accuracy precision_macro "
    "recall_macro neg_log_loss matthews_corrcoef",
}


@pytest.mark.parametrize("kind", list(NAMES))
def test_named_metrics_equal_scikit_learns(kind):
    names, y = NAMES[kind].split(), LABELS[kind]
    model = estimator(
        kind, eval_metric=names, **{"objective": "reg:gamma"} if kind == "number" else {}
    )
    sets = {"eval_set": [(X[1000:], y[1000:])], "sample_weight_eval_set": [WEIGHTS[1000:]]}
    model.fit(X[:1000], y[:1000], **sets)
    for name in names:
        expected = metrics.get_scorer(name)(model, X[1000:], y[1000:], sample_weight=WEIGHTS[1000:])
        assert model.evals_result_["validation_0"][name][-1] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("metric", ["f1", metrics.f1_score])
def test_a_metric_that_starts_flat_still_trains(metric):
    model = estimator("binary", eval_metric=metric, learning_rate=0.01).fit(X, LABELS["binary"])
    assert model.validation_score_ > 0.5


@pytest.mark.parametrize(
    ("kind", "function", "name"),
    [
        ("number", metrics.r2_score, "r2"),
        ("number", metrics.mean_absolute_error, "mean_absolute_error"),
        ("binary", metrics.roc_auc_score, "roc_auc"),
        ("classes", metrics.accuracy_score, "accuracy"),
    ],
)
def test_a_function_guides_as_its_name_does(kind, function, name):
    given = {"max_depth": 3, "random_thresholds": 0, "colsample_bynode": 1, "learning_rate": 0.2}
    scores = [
        estimator(kind, eval_metric=metric, n_models=2, **given).fit(X, LABELS[kind], WEIGHTS)
        for metric in (function, name)
    ]
    assert scores[0].validation_score_ == pytest.approx(scores[1].validation_score_, rel=0.01)


def test_an_objective_function_trains_like_its_built_in_twin(device):
    def poisson(y, margins):
        return np.exp(margins) - y, np.exp(margins)

    def deviance(y, margins):
        return metrics.mean_poisson_deviance(y, np.exp(margins))

    y = RNG.poisson(100 * LABELS["number"])
    own = estimator("number", objective=poisson, eval_metric=deviance, device=device).fit(X, y)
    built_in = estimator("number", objective="count:poisson", eval_metric="mean_poisson_deviance")
    assert own.validation_score_ == pytest.approx(built_in.fit(X, y).validation_score_, rel=0.1)
    assert_allclose(np.exp(own.predict(X)).mean(), y.mean(), rtol=0.05)


def test_an_objective_function_may_have_several_outputs():
    def softmax(y, margins):
        chances = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
        return chances - (y[:, None] == np.arange(3)), 2 * chances * (1 - chances)

    model = estimator("classes", objective=softmax).fit(X, LABELS["classes"])
    assert model.score(X, LABELS["classes"]) > 0.75


def test_callbacks_see_the_final_rounds_and_may_stop_them():
    class Stop(hb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            self.scores = evals_log["validation_0"]["rmse"]
            return model.num_boosted_rounds() == 7

    stop = Stop()
    model = estimator("number", callbacks=[stop]).fit(X, SCORE)
    assert model.get_booster().num_boosted_rounds() == len(stop.scores) == 7
    assert stop.scores[-1] == model.validation_score_
    early = hb.callback.EarlyStopping(rounds=2, min_delta=0.05, save_best=True)
    stopped = estimator("number", eval_metric="r2", callbacks=[early]).fit(X, SCORE)
    assert stopped.best_iteration + 1 == stopped.chosen_params_["n_estimators"] < 30


@pytest.mark.parametrize("models", [1, 2])
def test_a_schedule_of_rates_reaches_the_model(models):
    rates = hb.callback.LearningRateScheduler(lambda epoch: 0.5 if epoch < 3 else 0.0)
    model = estimator("number", callbacks=[rates], n_models=models).fit(X, SCORE)
    assert_allclose(model.predict(X), model.predict(X, iteration_range=(0, 3)))
    assert model.score(X, SCORE) > 0.5


def test_faults_name_their_cause(tmp_path):
    def broken(y, predictions):
        raise KeyError("mine")

    for arguments, error, cause in [
        ({"eval_metric": "f1"}, ValueError, "is for classes"),
        ({"eval_metric": "f2"}, ValueError, "unknown eval_metric 'f2'.*balanced_accuracy"),
        ({"eval_metric": broken}, KeyError, "mine"),
        ({"objective": broken}, KeyError, "mine"),
        ({"objective": lambda y, margins: (y[1:], y[1:])}, ValueError, "for each margin"),
        ({"callbacks": [hb.callback.TrainingCheckPoint(tmp_path)]}, ValueError, "self-tuning"),
    ]:
        with pytest.raises(error, match=cause):
            estimator("number", **arguments).fit(X, SCORE)
    with pytest.raises(ValueError, match="use f1_macro"):
        estimator("classes", eval_metric="f1").fit(X, LABELS["classes"])
