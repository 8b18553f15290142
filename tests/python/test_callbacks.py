import os
import pickle

import numpy as np
import pytest
import xgboost
from environments import run_ranks
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import COARSE, X, Y

import hornbeam as hb
from hornbeam.callback import (
    EarlyStopping,
    EvaluationMonitor,
    LearningRateScheduler,
    TrainingCallback,
    TrainingCheckPoint,
)


def train(callbacks, rounds=10, library=hb, params=None, **options):
    data = library.DMatrix(COARSE[:200], Y[:200])
    return library.train(
        {"max_depth": 2, "nthread": 1, **(params or {})},
        data,
        rounds,
        evals=[(data, "first"), (data, "last")],
        verbose_eval=False,
        callbacks=callbacks,
        **options,
    )


def train_on_scores(scores, callback, name="score", library=hb, **options):
    twice = iter(np.repeat(scores, 2).tolist())
    options["custom_metric"] = lambda predictions, data: (name, next(twice))
    return train([callback], len(scores), library, **options)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    scores=st.lists(st.integers(0, 6), min_size=1, max_size=10),
    options=st.fixed_dictionaries(
        {
            "rounds": st.integers(1, 3),
            "maximize": st.booleans(),
            "min_delta": st.sampled_from([0, 1]),
            "save_best": st.booleans(),
        }
    ),
)
def test_early_stopping_decides_as_xgboost_does(scores, options):
    def outcome(library):
        model = train_on_scores(scores, library.callback.EarlyStopping(**options), library=library)
        return model.best_iteration, model.best_score, model.num_boosted_rounds()

    assert outcome(hb) == outcome(xgboost)


@pytest.mark.parametrize(
    ("names", "maximized"),
    [
        (["auc", "aucpr", "map@3", "ndcg-", "pre", "ams@0.15", "interval-regression-accuracy"], 1),
        (["rmse", "mape", "error@0.7", "tweedie-nloglik@1.5", "quantile"], 0),
    ],
)
def test_early_stopping_knows_the_built_in_metrics(names, maximized):
    for name in names:
        best, *_ = hb._native.StoppingRule(5, None, 0).after(
            0.0, 0, hb._native.Score("data", name, 1.0), 1
        )
        assert best == maximized, name


def test_early_stopping_watches_what_it_is_told_to():
    stopping = EarlyStopping(rounds=1, data_name="first", metric_name="rmse")
    assert (
        train([stopping], 4, custom_metric=lambda predictions, data: ("flat", 1)).best_iteration
        == 3
    )
    assert list(stopping.stopping_history) == ["first"]
    for argument in ("data_name", "metric_name"):
        with pytest.raises(ValueError, match=f"{argument}='other'"):
            train([EarlyStopping(rounds=1, **{argument: "other"})])


def test_early_stopping_can_be_reused_and_counts_earlier_rounds():
    stopping = EarlyStopping(rounds=2, maximize=False)
    first = train_on_scores([1, 2, 3, 4], stopping)
    second = train_on_scores([9, 8, 9, 9, 1], stopping, xgb_model=first)
    assert (second.best_iteration, second.best_score, second.num_boosted_rounds()) == (4, 8, 7)


@pytest.mark.parametrize("scores", [[np.nan], [2, 1, np.nan]])
def test_nan_in_the_watched_metric_is_an_error(scores):
    with pytest.raises(ValueError, match=f"'f1' is NaN on 'last' in round {len(scores) - 1}"):
        train_on_scores(scores, EarlyStopping(rounds=5, maximize=True), "f1")


def test_nan_in_another_metric_is_reported_once():
    with pytest.warns(UserWarning) as caught:
        train_on_scores(
            [1, np.nan, np.nan], EarlyStopping(rounds=5, metric_name="rmse", maximize=False)
        )
    assert [str(warning.message) for warning in caught] == [
        f"metric 'score' is NaN on '{name}' in round 1" for name in ("first", "last")
    ]


def test_auc_of_a_single_class_cannot_guide_early_stopping():
    data = hb.DMatrix(X, np.zeros(len(X)))
    params = {"objective": "binary:logistic", "eval_metric": "auc", "verbosity": 0}
    with pytest.raises(ValueError, match="'auc' is NaN on 'valid'"):
        hb.train(params, data, evals=[(data, "valid")], early_stopping_rounds=2)


@pytest.mark.parametrize("rates", [[0.5**n for n in range(4)], lambda epoch: 0.5**epoch])
def test_a_scheduled_rate_applies_in_its_own_round(rates):
    data = hb.DMatrix(COARSE[:200], COARSE[:200].sum(axis=1))
    stepwise = None
    for epoch in range(4):
        stepwise = hb.train({"eta": 0.5**epoch}, data, 1, xgb_model=stepwise)
    scheduled = hb.train({}, data, 4, callbacks=[LearningRateScheduler(rates)])
    np.testing.assert_array_equal(scheduled.predict(data), stepwise.predict(data))


def test_xgboosts_own_callbacks_are_accepted():
    ours, theirs = (
        train([library.callback.EarlyStopping(rounds=1, maximize=True)], 9)
        for library in (hb, xgboost)
    )
    assert ours.num_boosted_rounds() == theirs.num_boosted_rounds() < 9


@pytest.mark.parametrize(
    ("callback", "message"), [(print, "lacks before_training"), (EarlyStopping, "is a class")]
)
def test_what_is_no_callback_is_refused(callback, message):
    with pytest.raises(TypeError, match=message):
        train([callback])


def test_short_rate_schedule_is_named():
    with pytest.raises(ValueError, match="learning_rates has 2 values"):
        train([LearningRateScheduler([0.1, 0.1])])


def test_monitor_writes_to_its_logger():
    lines = []
    train_on_scores([5, 6, 7, 8], EvaluationMonitor(period=2, logger=lines.append))
    assert [(line[:3], line.split("\t")[-1]) for line in lines] == [
        ("[0]", "last-score:5.00000\n"),
        ("[2]", "last-score:7.00000\n"),
        ("[3]", "last-score:8.00000\n"),
    ]


@pytest.mark.parametrize("as_pickle", [False, True])
def test_training_resumes_from_a_checkpoint_to_the_same_bytes(tmp_path, as_pickle, device):
    params = {"subsample": 0.6, "device": device}
    checkpoints = TrainingCheckPoint(tmp_path / "new", "m", as_pickle, interval=3)
    whole = train([checkpoints], 8, params=params)
    suffix = "pkl" if as_pickle else "ubj"
    assert sorted(os.listdir(tmp_path / "new")) == [f"m_3.{suffix}", f"m_6.{suffix}"]

    path = tmp_path / "new" / f"m_3.{suffix}"
    start = pickle.loads(path.read_bytes()) if as_pickle else path
    assert train([checkpoints], 4, params=params, xgb_model=start).save_raw() == whole.save_raw()
    assert (tmp_path / "new" / f"m_7.{suffix}").exists()


@pytest.mark.parametrize("as_pickle", [False, True])
def test_checkpoint_that_cannot_be_written_leaves_nothing_behind(tmp_path, as_pickle):
    obstacle = tmp_path / ("model_1.pkl" if as_pickle else "model_1.ubj")
    (obstacle / "inside").mkdir(parents=True)
    with pytest.raises(OSError, match="model_1"):
        train([TrainingCheckPoint(tmp_path, as_pickle=as_pickle, interval=1)])
    assert list(tmp_path.iterdir()) == [obstacle]


@pytest.mark.parametrize(("hook", "rounds"), [("before_iteration", 2), ("after_iteration", 3)])
def test_a_callback_can_stop_training(hook, rounds):
    stop = type("Stop", (TrainingCallback,), {hook: lambda self, model, epoch, log: epoch == 2})
    assert train([stop()]).num_boosted_rounds() == rounds


@pytest.mark.parametrize("hook", ["before_training", "after_training"])
def test_a_callback_that_drops_the_model_is_named(hook):
    forgetful = type("Forgetful", (TrainingCallback,), {hook: lambda self, model: None})
    with pytest.raises(TypeError, match=f"Forgetful.{hook}"):
        train([forgetful()])


def test_one_rank_of_a_group_logs_and_saves(tmp_path):
    def fit(rank):
        lines, rows = [], hb.DMatrix(X[rank::2], Y[rank::2])
        callbacks = [
            hb.callback.EvaluationMonitor(rank=1, logger=lines.append),
            hb.callback.TrainingCheckPoint(tmp_path / str(rank), interval=1),
        ]
        hb.train({}, rows, 2, evals=[(rows, "all")], verbose_eval=False, callbacks=callbacks)
        return len(lines)

    assert run_ranks(2, fit) == [0, 2]
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "0", tmp_path / "0" / "model_1.ubj"]
