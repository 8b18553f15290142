import numpy as np
import pandas as pd
import pytest
import xgboost
from samples import BINARY, COARSE, THREE_CLASSES, X, Y
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold

import hornbeam as hb

SHALLOW = {"max_depth": 3}


def halves(library=hb, y=Y):
    return library.DMatrix(COARSE[:1500], y[:1500]), library.DMatrix(COARSE[1500:], y[1500:])


def squared_error(margins, data):
    return margins - data.get_label(), np.ones_like(margins)


def largest_error(predictions, data):
    return "largest", float(np.abs(predictions - data.get_label()).max())


class Keep(hb.callback.TrainingCallback):
    def after_training(self, model):
        self.model = model
        return model


def test_history_and_log_agree_with_xgboost(capsys):
    def run(library):
        train, test = halves(library)
        history = {}
        library.train(
            {**SHALLOW, "eval_metric": ["mae", "rmse"]},
            train,
            8,
            evals=[(train, "train"), (test, "test")],
            evals_result=history,
            verbose_eval=3,
        )
        lines = capsys.readouterr().out.splitlines()
        return history, [[cell.split(":")[0] for cell in line.split("\t")] for line in lines]

    (ours, our_log), (theirs, their_log) = run(hb), run(xgboost)
    assert our_log == their_log
    assert [line[0] for line in our_log] == ["[0]", "[3]", "[6]", "[7]"]
    for name in ("train", "test"):
        for metric in ("mae", "rmse"):
            np.testing.assert_allclose(ours[name][metric], theirs[name][metric], rtol=1e-4)


@pytest.mark.parametrize("name", ["hold-out", "a:b", "tab\t-bed", "検証", ""])
def test_sets_and_metrics_may_have_any_name(name):
    train, test = halves()
    history = {}
    hb.train(
        {},
        train,
        2,
        evals=[(test, name)],
        custom_metric=lambda predictions, data: (name, 1 / 3e9),
        evals_result=history,
    )
    assert list(history) == [name]
    assert list(history[name]) == ["rmse", name]
    assert history[name][name] == [1 / 3e9] * 2


def test_custom_objective_equals_the_built_in_one(device):
    train, _ = halves()
    params = {"base_score": 0.5, "device": device}
    custom = hb.train(params, train, 5, obj=squared_error)
    np.testing.assert_array_equal(custom.predict(train), hb.train(params, train, 5).predict(train))


@pytest.mark.parametrize("obj", [None, squared_error])
def test_custom_metric_gets_margins_only_with_a_custom_objective(obj):
    train, _ = halves(y=BINARY)
    seen = []
    model = hb.train(
        {"objective": "binary:logistic"},
        train,
        3,
        evals=[(train, "train")],
        obj=obj,
        custom_metric=lambda predictions, data: seen.append(predictions.copy()) or ("zero", 0),
    )
    np.testing.assert_array_equal(seen[-1], model.predict(train, output_margin=obj is not None))


def test_evals_may_be_passed_by_position():
    train, test = halves()
    history = {}
    with pytest.warns(FutureWarning, match="evals"):
        hb.train({}, train, 2, [(test, "test")], evals_result=history)
    assert len(history["test"]["rmse"]) == 2


def test_continuing_leaves_the_source_alone_and_forgets_its_best_round():
    train, test = halves()
    first = hb.train({}, train, 3, evals=[(test, "test")], early_stopping_rounds=9)
    before = first.save_raw()
    second = hb.train({}, train, 2, xgb_model=first)
    assert first.save_raw() == before
    assert second.save_raw() == hb.train({}, train, 5).save_raw()


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (lambda a, b: {"dtrain": X}, TypeError, "dtrain"),
        (lambda a, b: {"num_boost_round": -1}, ValueError, "num_boost_round"),
        (lambda a, b: {"evals": [a]}, TypeError, "pairs"),
        (lambda a, b: {"evals": [(X, Y)]}, TypeError, "pairs"),
        (lambda a, b: {"evals": [(a, "x"), (b, "x")]}, ValueError, "two matrices named 'x'"),
        (lambda a, b: {"custom_metric": "auc"}, TypeError, "eval_metric"),
        (lambda a, b: {"callbacks": [print]}, TypeError, "TrainingCallback"),
        (lambda a, b: {"early_stopping_rounds": 2}, ValueError, "validation dataset"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    train, test = halves()
    with pytest.raises(error, match=message):
        hb.train(**{"params": {}, "dtrain": train, **arguments(train, test)})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"nfold": 4, "seed": 5},
        {"shuffle": False},
        {"metrics": ["mae", "rmse"]},
        {"folds": KFold(2)},
        {"folds": [(np.arange(2000), np.arange(2000, 3000))]},
        {"stratified": True, "seed": 2},
        {"obj": squared_error, "custom_metric": largest_error},
    ],
    ids=lambda options: "+".join(options) or "default",
)
def test_cv_agrees_with_xgboost(options):
    params = {**SHALLOW, "base_score": 0.5}
    y = THREE_CLASSES if "stratified" in options else Y
    ours, theirs = (
        library.cv(params, library.DMatrix(COARSE, y), 4, **options) for library in (hb, xgboost)
    )
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)


def test_cv_is_the_same_on_every_device(device):
    params = {"subsample": 0.7}
    on_device = hb.cv({**params, "device": device}, hb.DMatrix(X, Y), 3, as_pandas=False)
    assert on_device == hb.cv({**params, "nthread": 1}, hb.DMatrix(X, Y), 3, as_pandas=False)


def test_cv_ends_at_the_best_round():
    data = hb.DMatrix(X[:300], Y[:300] + X[300:600, 0])
    whole = hb.cv({}, data, 30)
    stopped = hb.cv({}, data, 30, early_stopping_rounds=10)
    best = whole["test-rmse-mean"].idxmin()
    assert 0 < best < 20
    pd.testing.assert_frame_equal(stopped, whole[: best + 1])

    keep = Keep()
    hb.cv({}, data, 30, callbacks=[hb.callback.EarlyStopping(rounds=10, save_best=True), keep])
    assert [fold.bst.num_boosted_rounds() for fold in keep.model.cvfolds] == [best + 1] * 3


@pytest.mark.parametrize("params", [{}, {"max_bin": 16}, {"booster": "dart", "max_bin": 300}])
def test_cv_shares_one_set_of_bins(params):
    keep = Keep()
    binned = hb.QuantileDMatrix(X, Y, max_bin=params.get("max_bin"))
    scores = hb.cv(params, hb.DMatrix(X, Y), 3, callbacks=[keep])
    pd.testing.assert_frame_equal(scores, hb.cv(params, binned, 3), check_exact=True)
    for fold in keep.model.cvfolds:
        for part in (fold.dtrain, fold.dtest):
            np.testing.assert_array_equal(part.get_quantile_cut()[1], binned.get_quantile_cut()[1])


@pytest.mark.parametrize(
    ("params", "y"),
    [
        ({}, Y),
        ({"tree_method": "exact"}, Y),
        ({"objective": "multi:softprob", "num_class": 3}, THREE_CLASSES),
        ({"objective": "multi:softmax", "num_class": 3}, THREE_CLASSES),
    ],
)
def test_cv_returns_models_and_their_predictions_for_unseen_rows(params, y):
    data = hb.DMatrix(X[:300], y[:300])
    params = {**params, "eta": 1}
    result = hb.cv(params, data, 60, early_stopping_rounds=3, return_folds=True)
    pd.testing.assert_frame_equal(result.scores, hb.cv(params, data, 60, early_stopping_rounds=3))
    assert sorted(np.concatenate(result.test_rows)) == list(range(300))
    scores = []
    for model, rows in zip(result.models, result.test_rows, strict=True):
        assert model.num_boosted_rounds() == len(result.scores) < 57
        np.testing.assert_array_equal(result.predictions[rows], model.inplace_predict(X[rows]))
        scores.append(float(model.eval(data.slice(rows)).split(":")[-1]))
    assert np.mean(scores) == pytest.approx(result.scores.iloc[-1, 2])


def test_cv_predictions_where_folds_overlap_or_leave_gaps():
    folds = [(np.arange(100), np.arange(100, 300)), (np.arange(200), np.arange(200, 300))]
    result = hb.cv({}, hb.DMatrix(X[:300], Y[:300]), 2, folds=folds, return_folds=True)
    first, second = (model.inplace_predict(X[:300]) for model in result.models)
    expected = np.r_[np.full(100, np.nan), first[100:200], (first + second)[200:] / 2]
    np.testing.assert_allclose(result.predictions, expected, rtol=1e-6)


def test_cv_refuses_predictions_that_it_cannot_put_together():
    data = hb.DMatrix(X, THREE_CLASSES)
    classes = {"objective": "multi:softmax", "num_class": 3}
    with pytest.raises(ValueError, match="multi:softprob"):
        hb.cv(classes, data, folds=RepeatedKFold(n_repeats=2), return_folds=True)
    with pytest.raises(ValueError, match="keeps every row"):
        hb.cv({}, data, fpreproc=lambda a, b, p: (a, b.slice([0]), p), return_folds=True)


def test_cv_prints_deviations_on_request(capsys):
    for show_stdv in (True, False):
        result = hb.cv({}, hb.DMatrix(X, Y), 1, verbose_eval=True, show_stdv=show_stdv)
        mean, deviation = result.iloc[0, 2:]
        expected = f"test-rmse:{mean:.5f}" + f"+{deviation:.5f}" * show_stdv + "\n"
        assert capsys.readouterr().out.endswith(expected)


def test_cv_leaves_the_callers_state_alone():
    params = {"eval_metric": "mae"}

    def fpreproc(train, test, fold_params):
        assert "eta" not in fold_params
        fold_params["eta"] = 0
        return train, test, fold_params

    np.random.seed(1)
    result = hb.cv(params, hb.DMatrix(X, Y), 2, metrics="rmse", fpreproc=fpreproc)
    assert np.random.random() == np.random.RandomState(1).random()
    assert params == {"eval_metric": "mae"}
    assert result["test-rmse-mean"].nunique() == 1


def test_cv_takes_parameters_as_pairs():
    pairs = [("eval_metric", "mae"), ("eval_metric", "rmse"), ("max_depth", 2)]
    assert list(hb.cv(pairs, hb.DMatrix(X, Y), 1))[:4:2] == ["train-mae-mean", "train-rmse-mean"]


@pytest.mark.parametrize("folds", [None, GroupKFold(3)], ids=["dealt", "splitter"])
def test_cv_keeps_queries_whole_with_their_weights(folds):
    sizes = np.arange(2, 14)
    rows = sizes.sum()
    # Each row's base margin, and each query's weight, is the size of the query.
    data = hb.DMatrix(
        X[:rows], BINARY[:rows], group=sizes, weight=sizes, base_margin=np.repeat(sizes, sizes)
    )
    keep = Keep()
    hb.cv({"objective": "rank:ndcg"}, data, 1, folds=folds, callbacks=[keep])
    held_out = [fold.dtest.get_group() for fold in keep.model.cvfolds]
    np.testing.assert_array_equal(np.sort(np.concatenate(held_out)), sizes)
    for fold in keep.model.cvfolds:
        for part in (fold.dtrain, fold.dtest):
            group = part.get_group()
            np.testing.assert_array_equal(part.get_weight(), group)
            np.testing.assert_array_equal(part.get_base_margin(), np.repeat(group, group))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"nfold": 1}, "nfold"),
        ({"nfold": 3001}, "3000 rows"),
        ({"folds": []}, "folds is empty"),
        ({"folds": [([0, 1], [])]}, "fold 0"),
        ({"folds": [[0, 1]]}, "fold 0"),
    ],
)
def test_cv_refuses_impossible_folds(options, message):
    with pytest.raises(ValueError, match=message):
        hb.cv({}, hb.DMatrix(X, Y), 1, **options)
