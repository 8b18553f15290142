import datetime
import functools
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, COARSE, THREE_CLASSES, X, Y
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, mean_absolute_error, mean_pinball_loss, ndcg_score
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import hornbeam as hb

FIXTURES = Path(__file__).parents[1] / "fixtures" / "estimators"
SMALL = {"n_estimators": 5, "max_depth": 3}
WORDS = np.array(["low", "middle", "high"])[THREE_CLASSES]
QID = np.arange(len(X)) // 20
MULTI_LABEL = (X[:, :3] > 0).astype(int)
WEIGHTS = np.linspace(0.5, 2, len(X))
CASES = {
    "regression": ("XGBRegressor", {}, Y, {"sample_weight": WEIGHTS}),
    "two-targets": ("XGBRegressor", {}, np.c_[Y, X[:, 0]], {}),
    "binary": ("XGBClassifier", {"scale_pos_weight": 2}, BINARY, {}),
    "softprob": ("XGBClassifier", {}, THREE_CLASSES, {}),
    "softmax": ("XGBClassifier", {"objective": "multi:softmax"}, THREE_CLASSES, {}),
    "multi-label": ("XGBClassifier", {}, MULTI_LABEL, {}),
    "ranking": ("XGBRanker", {}, THREE_CLASSES, {"qid": QID}),
}


def fitted(library, case):
    name, params, y, arguments = CASES[case]
    return getattr(library, name)(**SMALL, **params).fit(COARSE, y, **arguments)


def assert_same_predictions(ours, theirs):
    assert_allclose(ours.predict(COARSE), theirs.predict(COARSE), atol=1e-4)
    assert_allclose(
        ours.predict(COARSE, output_margin=True),
        theirs.predict(COARSE, output_margin=True),
        atol=1e-4,
    )
    if hasattr(theirs, "predict_proba"):
        assert_array_equal(ours.classes_, theirs.classes_)
        assert_allclose(ours.predict_proba(COARSE), theirs.predict_proba(COARSE), atol=1e-4)


@pytest.mark.parametrize("case", CASES)
def test_fit_agrees_with_xgboost(case):
    ours, theirs = fitted(hb, case), fitted(xgboost, case)
    assert_same_predictions(ours, theirs)
    assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=1e-3)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-4)
    assert ours.apply(COARSE).shape == theirs.apply(COARSE).shape


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("writer", "reader"), [(hb, xgboost), (xgboost, hb)], ids=["out", "in"])
def test_model_files_pass_between_the_libraries(tmp_path, case, writer, reader):
    original = fitted(writer, case)
    original.save_model(tmp_path / "m.ubj")
    loaded = getattr(reader, CASES[case][0])()
    loaded.load_model(tmp_path / "m.ubj")
    assert_same_predictions(loaded, original)


def test_xgboost_loads_a_classifier_with_text_labels(tmp_path):
    ours = hb.XGBClassifier(**SMALL).fit(X, WORDS)
    ours.save_model(tmp_path / "m.json")
    theirs = xgboost.XGBClassifier()
    theirs.load_model(tmp_path / "m.json")
    assert_array_equal(ours.classes_[theirs.predict(X)], ours.predict(X))
    with pytest.raises(TypeError, match="classifier"):
        hb.XGBRegressor().load_model(tmp_path / "m.json")


def test_files_of_the_first_release_still_open():
    pytest.importorskip("numpy", "1.26.1", "older releases cannot unpickle NumPy 2's arrays")
    loaded = hb.XGBClassifier()
    loaded.load_model(FIXTURES / "classifier-1.json")
    unpickled = pickle.loads((FIXTURES / "classifier-1.pkl").read_bytes())
    for model in (loaded, unpickled):
        assert model.predict([[0], [1], [2]]).tolist() == ["oak", "ash", "elm"]
    assert clone(unpickled).get_params()["max_cached_hist_node"] == 64


@pytest.mark.parametrize(
    "record",
    [
        "{",
        "[]",
        '{"version": 2, "dtype": "str", "labels": ["a", "b"]}',
        '{"version": 1, "dtype": "U99999999", "labels": ["a", "b"]}',
        '{"version": 1, "dtype": "str", "labels": [["a"], ["b"]]}',
        '{"version": 1, "dtype": "str", "labels": ["a"]}',
    ],
)
def test_damaged_class_labels_are_refused(record):
    booster = fitted(hb, "binary").get_booster()
    booster.set_attr(hornbeam_classes=record)
    with pytest.raises(ValueError, match="classes"):
        hb.XGBClassifier().load_model(booster.save_raw())


def test_estimator_trains_the_model_that_train_does(device):
    params = {"max_depth": 4, "subsample": 0.7, "min_samples_leaf": 50, "max_bin": 32}
    model = hb.XGBClassifier(n_estimators=5, random_state=3, device=device, **params)
    params.update(objective="multi:softprob", num_class=3, seed=3)
    expected = hb.train(params, hb.DMatrix(X, THREE_CLASSES), 5)
    assert model.fit(X, THREE_CLASSES).get_booster().save_raw() == expected.save_raw()
    again = hb.train(model.get_xgb_params(), hb.DMatrix(X, THREE_CLASSES), 5)
    assert again.save_raw() == expected.save_raw()
    assert np.unique(model.apply(X)[:, 0], return_counts=True)[1].min() >= 50


def test_a_booster_can_be_wrapped_as_xgboost_scripts_do():
    original, wrapper = hb.XGBClassifier(**SMALL).fit(X, WORDS), hb.XGBClassifier()
    wrapper._Booster = original.get_booster()
    wrapper.n_classes_ = 3
    assert_array_equal(wrapper.predict(X), original.predict(X))
    with pytest.raises(ValueError, match="3 classes"):
        wrapper.n_classes_ = 2


def test_predictions_stop_at_the_best_round(device):
    model = hb.XGBClassifier(learning_rate=1, early_stopping_rounds=3, device=device)
    model.fit(X[:300], WORDS[:300], eval_set=[(X[300:], WORDS[300:])], verbose=False)
    history = model.evals_result()["validation_0"]["mlogloss"]
    assert model.best_iteration == np.argmin(history) == len(history) - 4
    assert log_loss(WORDS[300:], model.predict_proba(X[300:])) == pytest.approx(model.best_score)
    assert model.apply(X).shape[1] == 3 * (model.best_iteration + 1)
    first_round = model.predict_proba(X[300:], iteration_range=(0, 1))
    assert log_loss(WORDS[300:], first_round) == pytest.approx(history[0])


def test_functions_serve_as_objective_and_metrics():
    def squared_error(y_true, y_pred, sample_weight):
        return (y_pred - y_true) * sample_weight, sample_weight

    weights = np.arange(len(X)) % 2 + 1
    metrics = [mean_absolute_error, "mae", functools.partial(mean_pinball_loss, alpha=0.5)]
    model = hb.XGBRegressor(**SMALL, base_score=0, objective=squared_error, eval_metric=metrics)
    model.fit(X, Y, sample_weight=weights, eval_set=[(X, Y)], sample_weight_eval_set=[WEIGHTS])
    built_in = hb.XGBRegressor(**SMALL, base_score=0).fit(X, Y, sample_weight=weights)
    assert_array_equal(model.predict(X), built_in.predict(X))
    history = model.evals_result()["validation_0"]
    assert list(history) == ["mae", "mean_absolute_error", "mean_pinball_loss"]
    assert_allclose(history["mean_absolute_error"], history["mae"], rtol=1e-5)
    assert_allclose(history["mean_pinball_loss"], np.divide(history["mae"], 2), rtol=1e-5)

    with pytest.raises(ValueError, match="sample_weight"):
        model.set_params(objective=lambda y_true, y_pred: None).fit(X, Y, sample_weight=weights)


def test_classifier_with_a_custom_objective_gives_probabilities():
    def softmax_loss(codes, margins):
        probabilities = np.exp(margins) / np.exp(margins).sum(axis=1, keepdims=True)
        gradients = probabilities - np.eye(3)[codes.astype(int)]
        return gradients, np.abs(gradients)

    custom = hb.XGBClassifier(**SMALL, base_score=0, objective=softmax_loss).fit(COARSE, WORDS)
    built_in = hb.XGBClassifier(**SMALL, base_score=0).fit(COARSE, WORDS)
    assert_allclose(custom.predict_proba(COARSE), built_in.predict_proba(COARSE), atol=1e-4)


@pytest.mark.parametrize("objective", ["binary:logitraw", "multi:softmax", "multi:softprob"])
def test_two_classes_give_two_probabilities_under_any_objective(objective):
    model = hb.XGBClassifier(n_estimators=20, objective=objective).fit(X, BINARY)
    probabilities = model.predict_proba(X)
    assert_array_equal(model.predict(X), probabilities.argmax(axis=1))
    assert log_loss(BINARY, probabilities) < 0.2


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_labels_may_be_any_kind_of_series(dtype):
    model = hb.XGBClassifier(**SMALL).fit(X, pd.Series(WORDS, dtype=dtype))
    assert_array_equal(model.predict(X), hb.XGBClassifier(**SMALL).fit(X, WORDS).predict(X))


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", "b", None, "a"], "row 2"),
        (["a", "b", np.nan, "a"], "row 2"),
        (pd.array([0, 1, None, 1], dtype="Int8"), "row 2"),
        (pd.array(["a", "b", None, "a"], dtype="string"), "row 2"),
        (["a", 1, "b", 2], "mixed types"),
        (["a"] * 4, "only one class"),
        ([0.1, 0.2, 0.3, 0.4], "XGBRegressor"),
        ([[0, 1], [1, 2], [2, 0], [0, 0]], "two classes"),
    ],
)
def test_unusable_labels_are_explained(y, message):
    with pytest.raises(ValueError, match=message):
        hb.XGBClassifier(**SMALL).fit(X[:4], y)


def test_labels_that_no_file_can_hold_still_pickle(tmp_path):
    days = np.array([datetime.date(2020, 1, 1), datetime.date(2021, 1, 1)])
    model = pickle.loads(pickle.dumps(hb.XGBClassifier(**SMALL).fit(X, days[BINARY])))
    assert (model.predict(X) == days[BINARY]).mean() > 0.8
    with pytest.raises(ValueError, match="cannot hold the class label"):
        model.save_model(tmp_path / "m.json")
    assert not list(tmp_path.iterdir())


def test_failed_fit_leaves_the_estimator_as_it_was():
    model = hb.XGBClassifier(**SMALL).fit(X, WORDS, eval_set=[(X, WORDS)])
    before = model.predict(X)
    with pytest.raises(ValueError, match="label 7 in row 1 of eval_set"):
        model.fit(X, BINARY, eval_set=[(X[:2], [0, 7])])
    assert_array_equal(model.predict(X), before)

    assert model.fit(X, BINARY).predict_proba(X).shape == (len(X), 2)
    with pytest.raises(ValueError, match="no eval_set"):
        model.evals_result()


@pytest.mark.parametrize("source", ["estimator", "booster", "file"])
def test_continued_fit_keeps_the_classes_even_if_one_is_absent(tmp_path, source):
    first = hb.XGBClassifier(**SMALL).fit(X, WORDS)
    first.save_model(tmp_path / "m.ubj")
    start = {"estimator": first, "booster": first.get_booster(), "file": tmp_path / "m.ubj"}[source]
    whole = hb.XGBClassifier(n_estimators=10, max_depth=3).fit(X, WORDS)
    resumed = clone(first).fit(X, WORDS, xgb_model=start)
    assert_array_equal(resumed.predict_proba(X), whole.predict_proba(X))

    rows = WORDS != "high"
    partial = clone(first).fit(X[rows], WORDS[rows], xgb_model=start)
    assert_array_equal(partial.classes_, first.classes_)
    assert partial.score(X[rows], WORDS[rows]) > 0.85


def test_frames_with_text_are_matched_by_name():
    frame = pd.DataFrame({"noise": X[:, 4], "word": WORDS})
    model = hb.XGBRegressor(n_estimators=30).fit(frame, THREE_CLASSES)
    assert model.feature_names_in_.tolist() == ["noise", "word"]
    assert_allclose(model.feature_importances_, [0, 1], atol=1e-4)
    assert_allclose(model.predict(frame[["word", "noise"]]), THREE_CLASSES, atol=1e-3)
    assert_array_equal(
        clone(model).fit(frame.to_numpy(), THREE_CLASSES).predict(frame.to_numpy()),
        model.predict(frame),
    )


def test_matrix_options_reach_fit_and_predict():
    marked, holed = np.where(X > 1, -999, X), np.where(X > 1, np.nan, X)
    options = {**SMALL, "colsample_bynode": 0.4, "feature_weights": [1, 1, 1, 0, 0]}
    model = hb.XGBRegressor(**options, missing=-999).fit(marked, Y, base_margin=X[:, 0])
    expected = hb.XGBRegressor(**options).fit(holed, Y, base_margin=X[:, 0])
    assert_array_equal(model.apply(marked), expected.apply(holed))
    assert_allclose(
        model.predict(marked, base_margin=Y),
        expected.predict(holed, base_margin=np.zeros_like(Y)) + Y,
        atol=1e-5,
    )
    assert model.feature_importances_[3:].tolist() == [0, 0]


def test_extra_parameters_survive_cloning_and_subclassing():
    class Tuned(hb.XGBRFRegressor):
        def __init__(self, note="", **kwargs):
            super().__init__(**kwargs)
            self.note = note

    model = clone(Tuned("mine", max_depth=2, rate_drop=0.1).set_params(one_drop=True))
    assert (model.note, model.max_depth, model.subsample) == ("mine", 2, 0.8)
    assert model.kwargs == {"rate_drop": 0.1, "one_drop": True}
    assert repr(hb.XGBClassifier(max_depth=2)) == "XGBClassifier(max_depth=2)"
    with pytest.raises(NotFittedError):
        model.predict(X)


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
def test_random_state_may_be_a_generator(generator):
    first, same, other = (
        hb.XGBRegressor(**SMALL, subsample=0.5, random_state=generator(seed)).fit(X, Y).predict(X)
        for seed in (1, 1, 2)
    )
    assert_array_equal(first, same)
    assert not np.array_equal(first, other)


def test_grid_search_over_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), hb.XGBClassifier(n_estimators=10))
    grid = {"xgbclassifier__max_depth": [1, 4], "xgbclassifier__rate_drop": [0.0]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", cv=2).fit(X, WORDS)
    assert search.best_params_["xgbclassifier__max_depth"] == 4
    assert search.score(X, WORDS) > -0.4
    assert CalibratedClassifierCV(pipeline, cv=2).fit(X, WORDS).score(X, WORDS) > 0.85


def test_metadata_is_routed_to_fit():
    with sklearn.config_context(enable_metadata_routing=True):
        model = hb.XGBRegressor(**SMALL).set_fit_request(base_margin=True)
        routed = make_pipeline(model).fit(X, Y, base_margin=X[:, 0]).predict(X)
    assert_array_equal(routed, clone(model).fit(X, Y, base_margin=X[:, 0]).predict(X))


@pytest.mark.parametrize(
    ("forest", "y", "trees"), [("XGBRFRegressor", Y, 20), ("XGBRFClassifier", WORDS, 60)]
)
def test_forest_is_one_round_of_many_trees(device, forest, y, trees):
    model = getattr(hb, forest)(n_estimators=20, device=device).fit(X, y)
    assert model.get_booster().num_boosted_rounds() == 1
    assert len(set(model.get_booster().get_dump())) == trees
    assert model.score(X, y) > 0.8
    with pytest.raises(NotImplementedError, match="early_stopping_rounds"):
        model.set_params(early_stopping_rounds=2).fit(X, y)


def test_ranker_takes_queries_in_three_ways(device):
    frame = pd.DataFrame(X, columns=list("abcde"))
    model = hb.XGBRanker(**SMALL, device=device)
    expected = clone(model).fit(X, THREE_CLASSES, group=[20] * 150).predict(X)
    assert_array_equal(clone(model).fit(X, THREE_CLASSES, qid=QID).predict(X), expected)
    model.fit(frame.assign(qid=QID), THREE_CLASSES)
    assert model.n_features_in_ == 5
    assert_array_equal(model.predict(frame.assign(qid=QID)), expected)
    with pytest.raises(ValueError, match="needs group, qid"):
        model.fit(X, THREE_CLASSES)
    with pytest.raises(ValueError, match="eval_group"):
        model.fit(X, THREE_CLASSES, qid=QID, eval_set=[(X, THREE_CLASSES)])


def test_ranker_scores_query_by_query():
    def ndcg(y_true, y_score):
        return ndcg_score([y_true], [y_score])

    frame, y = pd.DataFrame(X[:400], columns=list("abcde")).assign(qid=QID[:400]), BINARY[:400]
    model = hb.XGBRanker(**SMALL, eval_metric=ndcg).fit(frame, y, eval_set=[(frame, y)])
    expected = ndcg_score(y.reshape(-1, 20), model.predict(frame).reshape(-1, 20))
    assert model.evals_result()["validation_0"]["ndcg"][-1] == pytest.approx(expected)
    assert model.score(frame, y) == pytest.approx(expected)
    scores = cross_val_score(hb.XGBRanker(**SMALL), frame, y, groups=frame.qid, cv=GroupKFold(2))
    assert scores.min() > 0.9


@pytest.mark.gpu
@pytest.mark.parametrize("library", ["cupy", "torch"])
@pytest.mark.parametrize("y", [BINARY * 2 - 1, THREE_CLASSES + 5, MULTI_LABEL, WORDS], ids=range(4))
def test_gpu_arrays_give_gpu_predictions(library, y):
    cupy, module = pytest.importorskip("cupy"), pytest.importorskip(library)
    upload = cupy.asarray if library == "cupy" else lambda a: module.from_numpy(a).cuda()
    features, labels = upload(X), y if y is WORDS else upload(y)
    model = hb.XGBClassifier(**SMALL, device="cuda")
    model.fit(features, labels, eval_set=[(features[:99], labels[:99])])
    on_host = hb.XGBClassifier(**SMALL).fit(X, y)
    assert_array_equal(model.predict_proba(features).get(), on_host.predict_proba(X))
    predictions = model.predict(features)
    assert_array_equal(predictions if y is WORDS else predictions.get(), on_host.predict(X))
