"""The linear booster."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from environments import run_ranks
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import ElasticNet

import hornbeam as hb

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(500, 5)).astype(np.float32)
Y = X @ [2, -1, 0, 0.5, 0] + 3 + RANDOM.normal(size=len(X))
HOLED = np.where(RANDOM.random(X.shape) < [0, 0.3, 0.9, 0, 1], np.nan, X)
CLASSES = np.digitize(Y, [2, 4])
WEIGHTS = RANDOM.uniform(0.5, 2, len(X))
FRAME = pd.DataFrame(HOLED, columns=list("abcde"))
LINEAR = {"booster": "gblinear"}
SOFTPROB = {"objective": "multi:softprob", "num_class": 3}
SELECTORS = ["cyclic", "shuffle", "random", "greedy", "thrifty"]


def train(data, rounds=5, start=None, **params):
    return hb.train({**LINEAR, **params}, data, rounds, xgb_model=start)


@pytest.mark.parametrize("selector", SELECTORS)
def test_it_finds_the_minimum_of_the_elastic_net(selector, device):
    penalties = {"reg_alpha": 0.1, "reg_lambda": 0.3}
    model = hb.XGBRegressor(**LINEAR, **penalties, feature_selector=selector, device=device)
    exact = ElasticNet(alpha=0.4, l1_ratio=0.25, tol=1e-9).fit(X, Y, WEIGHTS)
    assert_allclose(model.fit(X, Y, sample_weight=WEIGHTS).coef_, exact.coef_, atol=1e-4)
    assert_allclose(model.intercept_, exact.intercept_, atol=1e-4)


@pytest.mark.parametrize("unit", [1e-8, 1e8])
def test_the_unit_of_the_columns_does_not_matter(unit):
    plain, scaled = (hb.XGBRegressor(**LINEAR).fit(X * each, Y) for each in (1, unit))
    assert_allclose(scaled.coef_ * unit, plain.coef_, atol=1e-4)


@pytest.mark.parametrize(
    ("labels", "params"),
    [
        (Y, {}),
        (Y, {"alpha": 0.05, "lambda": 0.1, "eta": 0.8}),
        (Y, {"updater": "coord_descent", "feature_selector": "greedy", "top_k": 2}),
        (Y, {"updater": "coord_descent", "feature_selector": "thrifty", "top_k": 2}),
        # XGBoost starts every output at the first one's base score.
        (np.column_stack([Y, X[:, 1]]), {"base_score": 1}),
        (Y > 3, {"objective": "binary:logistic"}),
        (CLASSES, {"objective": "count:poisson"}),
        (CLASSES, {**SOFTPROB, "base_score": 0}),
    ],
)
@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_it_agrees_with_xgboost_and_files_go_both_ways(labels, params):
    xgboost = pytest.importorskip("xgboost", minversion="3.5")
    ours, theirs = (each.DMatrix(FRAME, labels, weight=WEIGHTS) for each in (hb, xgboost))
    settings = {**LINEAR, "nthread": 1, **params}
    model, other = hb.train(settings, ours, 6), xgboost.train(settings, theirs, 6)
    for options in ({}, {"output_margin": True}, {"pred_contribs": True}):
        expected = other.predict(theirs, **options)
        assert_allclose(model.predict(ours, **options), expected, atol=1e-4)
        assert_allclose(hb.from_xgboost(other).predict(ours, **options), expected, atol=1e-5)
        assert_allclose(model.to_xgboost().predict(theirs, **options), expected, atol=1e-4)
    loaded = hb.from_xgboost(other)
    assert loaded.get_score() == other.get_score()
    assert loaded.num_boosted_rounds() == 6
    dumps = [json.loads(each.get_dump(dump_format="json")[0]) for each in (loaded, other)]
    for key in ("bias", "weight"):
        assert_allclose(dumps[0][key], dumps[1][key], rtol=1e-5)
    # The parameters travel too.
    loaded.update(ours, 6)
    (back := model.to_xgboost()).update(theirs, 6)
    assert_allclose(loaded.predict(ours), back.predict(theirs), atol=1e-4)


@pytest.mark.filterwarnings("ignore:.*deprecated")
def test_outputs_with_different_means_mean_the_same_to_xgboost():
    xgboost = pytest.importorskip("xgboost")
    labels, rows = np.column_stack([Y, Y + 100]), xgboost.DMatrix(X)
    ours, theirs = train(hb.DMatrix(X, labels)), xgboost.train(LINEAR, xgboost.DMatrix(X, labels))
    assert_allclose(np.diff(ours.inplace_predict(X)), 100, atol=1e-3)
    assert_allclose(ours.to_xgboost().predict(rows), ours.inplace_predict(X), atol=1e-4)
    assert_allclose(hb.from_xgboost(theirs).inplace_predict(X), theirs.predict(rows), atol=1e-4)


class Batches(hb.DataIter):
    def __init__(self, features):
        super().__init__()
        self.features, self.first = features, 0

    def reset(self):
        self.first = 0

    def next(self, input_data):
        rows, self.first = slice(self.first, self.first + 130), self.first + 130
        if rows.start < len(X):
            input_data(data=self.features[rows], label=CLASSES[rows])
        return rows.start < len(X)


@pytest.mark.parametrize("selector", SELECTORS)
def test_the_bytes_are_the_same_everywhere(selector, device):
    params = {**SOFTPROB, "feature_selector": selector, "alpha": 1e-3, "seed": 3}
    data = hb.DMatrix(HOLED, CLASSES)
    expected = train(data, **params, nthread=1).save_raw()
    params["device"] = device
    sparse = scipy.sparse.csr_matrix(np.nan_to_num(HOLED))
    for same in (
        data,
        hb.DMatrix(sparse, CLASSES),
        hb.DMatrix(Batches(HOLED), memory_limit="400MB"),
    ):
        model = train(same, **params, nthread=3)
        assert model.save_raw() == expected
        assert_array_equal(model.predict(same), hb.Booster(model_file=expected).predict(data))
    first = pickle.loads(pickle.dumps(train(data, 2, **params)))
    assert hb.train({}, data, 3, xgb_model=first).save_raw() == expected

    def work(rank):
        rows = slice(*[0, 7, 7, len(X)][rank : rank + 2])
        return train(hb.DMatrix(HOLED[rows], CLASSES[rows]), **params).save_raw()

    assert run_ranks(3, work) == [expected] * 3


def test_every_way_of_predicting_follows_coef_and_intercept(device):
    model = hb.XGBClassifier(**LINEAR, n_estimators=5, device=device).fit(FRAME, CLASSES)
    margins = model.predict(FRAME, output_margin=True)
    assert_allclose(margins, np.nan_to_num(HOLED) @ model.coef_.T + model.intercept_, atol=1e-5)
    assert_array_equal(model.predict(FRAME.iloc[:, ::-1], output_margin=True), margins)
    assert_array_equal(model.predict(HOLED[3:4], output_margin=True), margins[3:4])
    assert model.feature_importances_.shape == (5, 3)
    booster = model.get_booster()
    against = booster.shap_values(FRAME, background=FRAME[:50])
    assert_allclose(against.sum(axis=2), margins, atol=1e-5)
    assert_allclose(against[0, :, -1], margins[:50].mean(axis=0), atol=1e-5)
    assert_allclose(
        booster.shap_values(FRAME, interactions=True).sum(axis=3), booster.shap_values(FRAME)
    )
    runtime = pytest.importorskip("onnxruntime").InferenceSession(
        model.to_onnx().SerializeToString()
    )
    probabilities = runtime.run(
        ["probabilities"], {runtime.get_inputs()[0].name: HOLED.astype("f4")}
    )
    assert_allclose(probabilities[0], model.predict_proba(FRAME), atol=1e-6)


def test_partial_dependence_is_a_line():
    model = hb.XGBRegressor(**LINEAR, reg_alpha=0.2).fit(X, Y)
    line = model.get_booster().partial_dependence(X, 3, grid=[0, 2])
    assert np.diff(line.values) == pytest.approx(2 * model.coef_[3], abs=1e-5)


def test_a_missing_marker_counts_as_zero():
    marked = hb.XGBRegressor(**LINEAR, missing=-999).fit(np.nan_to_num(HOLED, nan=-999), Y)
    plain = hb.XGBRegressor(**LINEAR).fit(HOLED, Y)
    assert_array_equal(marked.predict(np.nan_to_num(HOLED, nan=-999)), plain.predict(HOLED))


def test_its_parameters_survive_in_a_configuration():
    settings = {"feature_selector": "thrifty", "top_k": 2, "tolerance": 0.25, "eta": 0.125}
    config = train(hb.DMatrix(X, Y), **settings).save_config()
    other = hb.Booster()
    other.load_config(config)
    booster = json.loads(other.save_config())["learner"]["gradient_booster"]
    assert booster == json.loads(config)["learner"]["gradient_booster"]
    assert booster["updater"]["coordinate_param"]["top_k"] == "2"


def test_tolerance_ends_the_changes():
    data = hb.DMatrix(X, Y)
    early, late, free = (
        train(data, 9, tolerance=0.1),
        train(data, 30, tolerance=0.1),
        train(data, 30),
    )
    assert early.get_dump() == late.get_dump() != free.get_dump()


def test_cv_early_stopping_and_custom_objectives_work():
    data = hb.DMatrix(X, Y)
    assert hb.cv(LINEAR, data, 30)["test-rmse-mean"].iloc[-1] < 1.1
    custom = hb.train(
        {**LINEAR, "base_score": 3}, data, 4, obj=lambda p, d: (p - d.get_label(), np.ones(len(p)))
    )
    assert custom.get_dump() == train(data, 4, base_score=3).get_dump()
    model = hb.XGBRegressor(**LINEAR, early_stopping_rounds=2).fit(
        X[:50], Y[:50], eval_set=[(X, Y)], verbose=False
    )
    assert_array_equal(model.predict(X), model.get_booster().inplace_predict(X))


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda model: model[:2], "needs trees"),
        (lambda model: model.trees_to_dataframe(), "needs trees"),
        (lambda model: model.get_dump(dump_format="dot"), "needs trees"),
        (lambda model: model.get_score(importance_type="gain"), "is weight"),
        (lambda model: model.to_treelite(), "linear"),
        (lambda model: model.predict(hb.DMatrix(X), pred_leaf=True), "no leaves"),
        (lambda model: model.predict(hb.DMatrix(X), iteration_range=(0, 2)), "last round"),
        (lambda model: model.predict(hb.QuantileDMatrix(X)), "only their bins"),
        (lambda model: model.shap_values(hb.QuantileDMatrix(X)), "only their bins"),
        (lambda model: train(hb.DMatrix(X, Y), start=model, booster="gbtree"), "is linear"),
        (lambda _: train(hb.DMatrix(X, Y), start=hb.train({}, hb.DMatrix(X, Y))), "has trees"),
        (lambda _: train(hb.QuantileDMatrix(X, Y)), "only their bins"),
        (lambda _: train(hb.DMatrix(CLASSES[:, None], Y, feature_types=["c"])), "one-hot"),
        (lambda _: train(hb.DMatrix(X, Y), 200, eta=50), "overflowed|infinite"),
        (lambda _: train(hb.DMatrix(X, Y), updater="refresh"), "shotgun and coord_descent"),
        (lambda _: hb.train({"updater": "shotgun"}, hb.DMatrix(X, Y)), "needs booster=gblinear"),
        (lambda _: hb.HornbeamRegressor(**LINEAR).fit(X, Y), "the linear booster"),
    ],
)
def test_what_needs_trees_is_refused(call, words):
    with pytest.raises(ValueError, match=words):
        call(train(hb.DMatrix(X, Y)))


@pytest.mark.parametrize(
    "change", [{"weights": [1.0]}, {"weights": [float("nan")] * 6}, {"boosted_rounds": 2**31 - 1}]
)
def test_a_damaged_file_is_refused(change):
    document = json.loads(train(hb.DMatrix(X, Y)).save_raw("json"))
    document["learner"]["gradient_booster"]["model"] |= change
    with pytest.raises(ValueError, match=r"weight|boosted_rounds"):
        hb.Booster(model_file=bytearray(json.dumps(document).encode()))


def test_a_file_of_an_old_xgboost_is_read():
    path = Path(__file__).parents[1] / "fixtures/xgboost/linear.json"
    learner = json.loads(path.read_text())["learner"]
    *weights, bias = learner["gradient_booster"]["model"]["weights"]
    assert_allclose(
        hb.Booster(model_file=path).inplace_predict(X[:, :4]),
        X[:, :4] @ weights + bias + 0.5,
        atol=1e-5,
    )


@pytest.mark.parametrize("options", ["", "--memory-limit 1GB"])
def test_the_command_line_trains_inspects_and_predicts(run, options):
    FRAME.assign(y=Y + 1e4).to_csv("data.csv", index=False)
    assert (
        "the linear booster"
        in run(f"train data.csv --label y --set booster=gblinear --model m.json {options}")
        or options
    )
    assert "Weight" in run("inspect m.json")
    run("predict m.json data.csv --output out.csv")
    assert np.std(pd.read_csv("out.csv")["prediction"] - Y) < 1.3
