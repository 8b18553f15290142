"""XGBoost, Treelite, Optuna and scikit-learn's inspection, each with our models."""

import json
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xgboost
from environments import run_ranks
from model_kinds import FRAME, GRADE, KINDS, SIGNAL, YES, coded, model_of
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, THREE_CLASSES, X, Y
from sklearn.base import clone
from sklearn.inspection import partial_dependence, permutation_importance

import hornbeam as hb

optuna = pytest.importorskip("optuna")
treelite = pytest.importorskip("treelite")

pytestmark = pytest.mark.filterwarnings("ignore:.*deprecated")

IS_OLD_XGBOOST = xgboost.__version__.startswith(("3.2.", "3.3."))
CLOSE = {"rtol": 1e-5, "atol": 1e-5}


def tree_settings(booster):
    ensemble = json.loads(booster.save_config())["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["tree_train_param"]


@pytest.mark.parametrize("kind", KINDS)
def test_boosters_go_to_xgboost_and_back(kind):
    ours = model_of(kind)
    if xgboost.__version__.startswith("3.2.") and (lacked := re.search("expectile|vector", kind)):
        with pytest.raises(ValueError, match=lacked[0]):
            ours.to_xgboost()
        return
    if IS_OLD_XGBOOST and kind == "reg:quantileerror":
        with pytest.raises(ValueError, match="does not sort"):
            ours.to_xgboost()
        return
    theirs = ours.to_xgboost()
    assert type(theirs) is xgboost.Booster
    assert_allclose(theirs.inplace_predict(FRAME), ours.inplace_predict(FRAME), **CLOSE)
    back = hb.from_xgboost(theirs)
    assert tree_settings(back)["max_depth"] == tree_settings(ours)["max_depth"]
    assert_array_equal(back.inplace_predict(FRAME), ours.inplace_predict(FRAME))
    assert back.get_dump(with_stats=True) == ours.get_dump(with_stats=True)


def test_training_goes_on_with_the_same_parameters_on_either_side():
    params = {"max_depth": 2, "eta": 0.125, "eval_metric": "mae"}
    ours = hb.train(params, hb.DMatrix(X, Y), 2)
    ours.set_attr(note="kept")
    theirs = ours.to_xgboost()
    theirs.update(xgboost.DMatrix(X, Y), 2)
    back = hb.Booster.from_xgboost(theirs)
    back.update(hb.DMatrix(X, Y), 3)
    assert [tree.count("leaf") for tree in back.get_dump()] == [4] * 4
    assert float(tree_settings(back)["eta"]) == 0.125 and back.attr("note") == "kept"
    assert "mae" in back.eval(hb.DMatrix(X, Y)) and ours.num_boosted_rounds() == 2


ESTIMATORS = [
    ("XGBRegressor", SIGNAL, {"missing": 2}),
    ("XGBClassifier", YES, {}),
    ("XGBClassifier", GRADE, {}),
    ("XGBClassifier", GRADE, {"objective": "multi:softmax"}),
    ("XGBClassifier", np.column_stack([YES, GRADE > 0]), {}),
    ("XGBRanker", GRADE, {}),
    ("XGBRFRegressor", SIGNAL, {"n_estimators": 3}),
    ("XGBRFClassifier", GRADE, {"n_estimators": 3}),
]


def fitted(library, name, labels, arguments):
    data = np.nan_to_num(coded()) if "missing" in arguments else FRAME
    options = {"eval_set": [(data[400:], labels[400:])], "verbose": False}
    if name == "XGBRanker":
        options |= {"group": [20] * 20, "eval_group": [[20] * 10]}
    if "RF" not in name:
        arguments = {"learning_rate": 1, "early_stopping_rounds": 2, **arguments}
    model = getattr(library, name)(max_depth=3, enable_categorical=True, **arguments)
    return model.fit(data[:400], labels[:400], **options), data


@pytest.mark.parametrize(("name", "labels", "arguments"), ESTIMATORS)
@pytest.mark.parametrize("source", [hb, xgboost], ids=["to", "from"])
def test_estimators_cross_over(source, name, labels, arguments):
    model, data = fitted(source, name, labels, arguments)
    copy = model.to_xgboost() if source is hb else hb.from_xgboost(model)
    assert type(copy) is getattr(xgboost if source is hb else hb, name)
    assert_allclose(copy.predict(data), model.predict(data), **CLOSE)
    if "Classifier" in name:
        assert_allclose(copy.predict_proba(data), model.predict_proba(data), **CLOSE)
    if "RF" not in name:
        assert copy.best_iteration + 1 < copy.get_booster().num_boosted_rounds()
    assert copy.evals_result() == model.evals_result() and clone(copy).max_depth == 3


def test_unfitted_estimators_and_bare_boosters_cross_over():
    theirs = hb.XGBRegressor(
        n_estimators=2, objective="reg:pseudohubererror", huber_slope=3
    ).to_xgboost()
    assert theirs.fit(X, Y).get_booster().num_boosted_rounds() == 2
    assert hb.from_xgboost(clone(theirs)).get_params()["huber_slope"] == 3
    booster = model_of("multi:softmax")
    classifier = hb.XGBClassifier.from_xgboost(booster.to_xgboost())
    assert_array_equal(classifier.predict(FRAME), booster.inplace_predict(FRAME))
    assert hb.Booster.from_xgboost(theirs).num_boosted_rounds() == 2


def test_what_does_not_cross_over_is_told():
    labels = np.array(["a", "b", "c"])[GRADE]
    callbacks = [hb.callback.LearningRateScheduler([0.1] * 2)]
    model = hb.XGBClassifier(n_estimators=2, min_samples_leaf=5, callbacks=callbacks)
    with pytest.warns(UserWarning) as told:
        theirs = model.fit(FRAME, labels).to_xgboost(class_positions=True)
    for subject in ("callbacks", "min_samples_leaf"):
        assert any(subject in str(each.message) for each in told)
    assert_array_equal(model.classes_[theirs.predict(FRAME)], model.predict(FRAME))
    assert_array_equal(hb.from_xgboost(theirs).predict(FRAME), model.predict(FRAME))
    with pytest.raises(TypeError, match="XGBRegressor cannot stand for XGBoost's XGBClassifier"):
        hb.XGBRegressor.from_xgboost(theirs)
    with pytest.raises(TypeError, match="Booster or an estimator of XGBoost's"):
        hb.from_xgboost(model)


@pytest.mark.parametrize("labels", [[1, 2], [-1, 1], ["no", "yes"]])
def test_class_labels_are_not_lost_unasked(labels):
    model = hb.XGBClassifier(n_estimators=2).fit(FRAME, np.array(labels)[YES.astype(int)])
    with pytest.raises(ValueError, match="class_positions=True"):
        model.to_xgboost()


@pytest.mark.parametrize("source", [hb, xgboost], ids=["to", "from"])
def test_a_missing_marker_that_is_also_a_code_does_not_cross_over(source):
    def crossed(marker):
        model = source.XGBRegressor(n_estimators=2, missing=marker, enable_categorical=True)
        model.fit(FRAME, SIGNAL)
        return model, model.to_xgboost() if source is hb else hb.from_xgboost(model)

    with pytest.raises(ValueError, match="missing=0 is also the code of a category"):
        crossed(0)
    model, copy = crossed(-999)
    assert_allclose(copy.predict(FRAME), model.predict(FRAME), **CLOSE)


def test_categories_outside_ascii_are_kept_or_refused():
    frame = pd.DataFrame({"town": pd.Categorical(np.array(["Århus", "東京", "Ås"])[GRADE])})
    ours = hb.train({}, hb.DMatrix(frame, SIGNAL), 2)
    if IS_OLD_XGBOOST:
        with pytest.raises(ValueError, match="'town' has categories outside ASCII"):
            ours.to_xgboost()
    else:
        expected = ours.inplace_predict(frame)
        assert_allclose(ours.to_xgboost().inplace_predict(frame), expected, **CLOSE)


def treelite_scores(model, rows, **options):
    return treelite.gtil.predict(model, rows, nthread=1, **options).reshape(len(rows), -1)


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
@pytest.mark.parametrize("params", [{}, {"booster": "dart", "rate_drop": 0.5}])
def test_treelite_loads_our_files(params, name, tmp_path):
    rows = hb.DMatrix(coded(), GRADE, feature_types=[*"qcqcqc"])
    booster = hb.train({"objective": "multi:softprob", "num_class": 3, **params}, rows, 3)
    booster.save_model(tmp_path / name)
    theirs = treelite.frontend.load_xgboost_model(tmp_path / name)
    assert_allclose(treelite_scores(theirs, coded()), booster.predict(rows), **CLOSE)


@pytest.mark.parametrize("kind", sorted(set(KINDS) - {"reg:expectileerror", "reg:quantileerror"}))
def test_treelite_scores_every_kind_of_model(kind):
    booster = model_of(kind)
    if kind == "reg:squaredlog1perror":
        with pytest.raises(ValueError, match="cannot express"):
            booster.to_treelite()
        return
    theirs = booster.to_treelite()
    margins = booster.inplace_predict(FRAME, predict_type="margin", strict_shape=True)
    assert_allclose(treelite_scores(theirs, coded(), pred_margin=True), margins, **CLOSE)
    scores = treelite_scores(theirs, coded())
    if kind == "multi:softmax":
        scores = scores.argmax(axis=1, keepdims=True)
    assert_allclose(scores, booster.inplace_predict(FRAME, strict_shape=True), **CLOSE)


def test_treelite_gets_the_best_rounds_and_its_limits_are_told():
    model, data = fitted(hb, *ESTIMATORS[0])
    expected = model.predict(data)
    with pytest.raises(ValueError, match="would read the missing marker 2 as a number"):
        model.to_treelite()
    theirs = model.set_params(missing=np.nan).to_treelite()
    scores = treelite_scores(theirs, np.where(data == 2, np.nan, data))
    assert_allclose(scores[:, 0], expected, **CLOSE)
    with pytest.raises(ValueError, match="cannot express reg:expectileerror"):
        model_of("reg:expectileerror").to_treelite()


def test_treelite_takes_one_quantile_and_the_margins_of_several():
    params = {"objective": "reg:quantileerror", "quantile_alpha": 0.3}
    one = hb.train(params, hb.DMatrix(X, Y), 2)
    assert_allclose(treelite_scores(one.to_treelite(), X)[:, 0], one.inplace_predict(X), **CLOSE)
    several = model_of("reg:quantileerror").copy()
    expected = several.inplace_predict(FRAME)
    with pytest.raises(ValueError, match="does not sort"):
        several.to_treelite()
    several.set_param("objective", "reg:squarederror")
    assert_allclose(np.sort(treelite_scores(several.to_treelite(), coded())), expected, **CLOSE)


def train_with(callback, rate):
    evals = [(hb.DMatrix(X[2000:], Y[2000:]), "held-out")]
    rows, scores = hb.DMatrix(X[:2000], Y[:2000]), {}
    options = {"evals": evals, "evals_result": scores, "verbose_eval": False}
    hb.train({"eta": rate}, rows, 5, callbacks=[callback], **options)
    return scores["held-out"]["rmse"]


def cv_with(callback, rate):
    scores = hb.cv({"eta": rate}, hb.DMatrix(X, Y), 5, callbacks=[callback], nfold=2)
    return scores["test-rmse-mean"].tolist()


def fit_with(callback, rate):
    model = clone(hb.XGBRegressor(n_estimators=5, learning_rate=rate, callbacks=[callback]))
    model.fit(X[:2000], Y[:2000], eval_set=[(X[2000:], Y[2000:])], verbose=False)
    return model.evals_result()["validation_0"]["rmse"]


@pytest.mark.parametrize(
    ("run", "key"),
    [(train_with, "held-out-rmse"), (cv_with, "test-rmse"), (cv_with, None), (fit_with, None)],
)
def test_optuna_prunes_the_poor_trial(run, key):
    def objective(trial):
        scores = run(hb.optuna.PruningCallback(trial, key), [0.3, 0.01, 0.5][trial.number])
        trial.set_user_attr("scores", scores)
        return scores[-1]

    study = optuna.create_study(pruner=optuna.pruners.MedianPruner(1, n_warmup_steps=2))
    study.optimize(objective, n_trials=3)
    assert [trial.state.name for trial in study.trials] == ["COMPLETE", "PRUNED", "COMPLETE"]
    first, poor, _ = study.trials
    assert first.intermediate_values == dict(enumerate(first.user_attrs["scores"]))
    assert list(poor.intermediate_values) == [0, 1, 2]


@pytest.mark.parametrize(
    ("metric", "given", "wanted"),
    [("auc", "minimize", "maximize"), ("rmse", "maximize", "minimize")],
)
def test_pruning_refuses_a_study_of_the_other_direction(metric, given, wanted):
    rows, trial = hb.DMatrix(X, BINARY), optuna.create_study(direction=given).ask()
    options = {"evals": [(rows, "all")], "callbacks": [hb.optuna.PruningCallback(trial)]}
    with pytest.raises(ValueError, match=f"direction='{wanted}'"):
        hb.train({"eval_metric": metric}, rows, **options)


def test_pruning_counts_on_in_continued_training_and_names_its_mistakes():
    rows, trial = hb.DMatrix(X, Y), optuna.create_study().ask()
    options = {"evals": [(rows, "all")], "verbose_eval": False}
    callbacks = [hb.optuna.PruningCallback(trial)]
    start = hb.train({}, rows, 2, callbacks=callbacks, **options)
    hb.train({}, rows, 2, callbacks=callbacks, xgb_model=start, **options)
    assert list(trial.study.trials[0].intermediate_values) == [0, 1, 2, 3]
    with pytest.raises(ValueError, match=r"'all-auc' is not one of \['all-rmse'\]"):
        hb.train({}, rows, callbacks=[hb.optuna.PruningCallback(trial, "all-auc")], **options)
    with pytest.raises(ValueError, match="needs a validation set"):
        hb.train({}, rows, callbacks=callbacks)
    with pytest.raises(ValueError, match="group of several"):
        run_ranks(2, lambda rank: hb.train({}, hb.DMatrix(X, Y), callbacks=callbacks))


@pytest.mark.parametrize("labels", [Y, BINARY, THREE_CLASSES])
def test_scikit_learns_inspection(labels):
    kind = hb.XGBRegressor if labels is Y else hb.XGBClassifier
    frame = pd.DataFrame(X[:, :4], columns=[*"abcd"], dtype=float)
    frame["c"] = pd.Categorical(np.array([*"-o+"])[np.digitize(X[:, 2], [-0.1, 0.1])])
    model = kind(n_estimators=10, max_depth=3).fit(frame, labels)
    score = model.predict if labels is Y else lambda rows: model.predict_proba(rows)[:, -1]
    for feature in "ac":
        found = partial_dependence(
            model, frame, [feature], categorical_features=["c"], grid_resolution=4
        )
        means = [score(frame.assign(**{feature: at})).mean() for at in found["grid_values"][0]]
        assert_allclose(found["average"][-1], means, **CLOSE)
    drops = permutation_importance(model, frame, labels, n_repeats=1, random_state=0)
    assert drops.importances_mean[:3].min() > 0.1 > 10 * abs(drops.importances_mean[3])


def test_each_missing_tool_is_named():
    script = """if True:
        import sys
        for name in "graphviz matplotlib mlflow onnx optuna shap sklearn treelite xgboost".split():
            sys.modules[name] = None
        import hornbeam as hb
        model = hb.train({}, hb.DMatrix([[0], [1]] * 9, [0, 1] * 9), 1)
        for use in (
            model.to_xgboost, model.to_onnx, lambda: model.explain([[0]]), lambda: hb.optuna,
            lambda: hb.mlflow, lambda: hb.XGBRanker, lambda: hb.plot_importance(model),
            lambda: hb.to_graphviz(model), model.to_treelite,
        ):
            try:
                use()
            except ImportError as error:
                print(error)
    """
    lines = subprocess.check_output([sys.executable, "-c", script], text=True).splitlines()
    extras = [
        "xgboost",
        "onnx",
        "shap",
        "optuna",
        "mlflow",
        "scikit-learn",
        "plotting",
        "plotting",
        "treelite",
    ]
    assert [line.rpartition(" ")[2] for line in lines] == [f"[{extra}]" for extra in extras]
    assert lines[1] == "to_onnx needs onnx: pip install onnx, or Hornbeam's extra [onnx]"
