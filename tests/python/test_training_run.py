"""What `train`, `cv` and a cluster's jobs get from the engine's one training run and splitter."""

import gc
import weakref

import numpy as np
import pytest
from environments import run_ranks
from sklearn.model_selection import StratifiedKFold

import hornbeam as hb
from hornbeam import _native
from hornbeam._base.environment import current_environment
from hornbeam.callback import CallbackContainer, TrainingCallback

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(300, 3))
Y = X[:, 0] + RANDOM.normal(size=len(X))


@pytest.mark.parametrize(("hook", "rounds"), [("before_iteration", 2), ("after_iteration", 3)])
def test_all_ranks_stop_when_one_asks(hook, rounds):
    def work(rank):
        asks = {hook: lambda self, model, epoch, log: rank == 1 and epoch == 2}
        callback = type("Stop", (TrainingCallback,), asks)()
        data = hb.DMatrix(X[rank::2], Y[rank::2])
        return hb.train({}, data, 9, callbacks=[callback]).num_boosted_rounds()

    assert run_ranks(2, work) == [rounds, rounds]


def test_a_loop_of_the_users_own_scores_as_train_does():
    data, history = hb.DMatrix(X, Y), {}
    evals = [(data, "a-1:\tb")]

    def metric(predictions, matrix):
        return "m:2\t0-x", predictions.mean()

    hb.train({}, data, 3, evals=evals, evals_result=history, custom_metric=metric)
    hooks = CallbackContainer([], metric, output_margin=False)
    booster = hooks.before_training(hb.Booster({}, [data]))
    for epoch in range(3):
        booster.update(data, epoch)
        hooks.after_iteration(booster, epoch, data, evals)
    assert hooks.history == history
    assert list(history["a-1:\tb"]) == ["rmse", "m:2\t0-x"]


def test_a_run_keeps_nothing_alive():
    gc.disable()
    try:
        data = hb.DMatrix(X, Y)
        functions = {
            "obj": lambda p, d: (p - Y, np.ones(len(Y))),
            "custom_metric": lambda p, d: ("m", 0),
        }
        model = hb.train({}, data, 2, evals=[(data, "all")], **functions)
        watched = weakref.ref(data), weakref.ref(model)
        del data, model
        assert [each() for each in watched] == [None, None]
    finally:
        gc.enable()


@pytest.mark.parametrize("seed", [None, 0, 1, 2**32 - 1])
@pytest.mark.parametrize("folds", [2, 7])
def test_folds_are_those_of_numpy_and_scikit_learn(seed, folds):
    labels = np.random.default_rng(folds).choice([5, -1, 2], len(X), p=[0.7, 0.25, 0.05])
    data = hb.DMatrix(X, labels)._matrix
    order = np.arange(len(X)) if seed is None else np.random.RandomState(seed).permutation(len(X))
    parts = np.array_split(order, folds)
    at_random = [(np.concatenate(parts[:at] + parts[at + 1 :]), parts[at]) for at in range(folds)]
    by_class = StratifiedKFold(folds, shuffle=seed is not None, random_state=seed).split(X, labels)
    for stratified, expected in ((False, at_random), (True, by_class)):
        splitter = _native.Splitter(data, stratified, seed, current_environment())
        for number, sides in enumerate(expected):
            assert all(map(np.array_equal, splitter.fold(number, folds), sides))


def test_cv_gives_the_mean_and_the_deviation_of_its_folds():
    result = hb.cv({}, hb.DMatrix(X, Y), 2, nfold=5, return_folds=True)
    errors = [
        np.sqrt(np.mean((result.predictions[rows] - Y[rows]) ** 2)) for rows in result.test_rows
    ]
    last = result.scores.iloc[-1]
    assert [last["test-rmse-mean"], last["test-rmse-std"]] == pytest.approx(
        [np.mean(errors), np.std(errors)], rel=1e-4
    )


def test_a_model_describes_itself():
    model = hb.XGBClassifier(n_estimators=1, missing=-1, objective="multi:softmax")
    booster = model.fit(X, np.digitize(Y, [0, 1])).get_booster()
    info = booster._engine.info()
    assert (info.columns, info.outputs, info.classes, info.missing) == (3, 3, 3, -1)
    assert (info.objective.task, info.objective.link) == (
        _native.Task.MULTICLASS,
        _native.Link.ARGMAX,
    )
    assert info.why_not_portable is None
    booster.feature_names = ["a", "b", "c"]
    booster.set_param("objective", "multi:softprob")
    now = booster._engine.info()
    assert (now.feature_names, now.objective.link) == (["a", "b", "c"], _native.Link.SOFTMAX)
    assert info.feature_names == []
