"""A converted model predicts and explains as the installed LightGBM does."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb

lightgbm = pytest.importorskip("lightgbm")
pytestmark = pytest.mark.filterwarnings(
    "ignore:X does not have valid", "ignore:The argument .eval_set"
)

QUIET = {"verbose": -1, "n_jobs": 1, "min_data_per_group": 5}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(600, 4)).round(1)
X[:, 3] = RANDOM.integers(0, 6, len(X))
Y = X[:, 0] + np.abs(X[:, 1]) + 2 * (X[:, 2] == 0) + X[:, 3] % 2
X[RANDOM.random(len(X)) < 0.1, 0] = np.nan
CLASSES = np.digitize(Y, [1, 2])
FRAME = pd.DataFrame(
    {
        "floor area": X[:, 0],
        "town": pd.Categorical.from_codes(X[:, 3].astype(int) - 1, list("edcbÄ")),
        "grade": pd.Categorical.from_codes(CLASSES, ["low", "mid", "high"], ordered=True),
        "same": pd.Categorical([True] * len(X)),
        "dose": pd.Categorical(np.sign(X[:, 1]) / 2),
        "zone": pd.Categorical(np.where(X[:, 2] == 0, 70, -5)),
    }
)


def train(params, labels=Y, data=X, rounds=5, **dataset):
    return lightgbm.train(QUIET | params, lightgbm.Dataset(data, labels, **dataset), rounds)


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), rtol=1e-5, atol=2e-6)


def rows_at_thresholds(model, data=X):
    """Rows with values at, and on both sides of, each threshold, in float64 and float32."""
    splits = model.trees_to_dataframe().query("decision_type == '<='")
    rows = data[RANDOM.integers(len(data), size=3000)]
    for column, name in enumerate(model.feature_name()):
        edges = splits.threshold[splits.split_feature == name].to_numpy(float)
        if len(edges) == 0:
            continue
        near = [edges, edges[np.abs(edges) < 1e38].astype(np.float32)]
        near += [
            np.nextafter(each, each.dtype.type(end)) for each in near for end in ("-inf", "inf")
        ]
        values = np.concatenate([*near, [0, -0.0, np.nan, np.inf, -np.inf, 1e200]])
        rows[:, column] = RANDOM.choice(values, len(rows))
    return rows


@pytest.mark.parametrize(
    ("params", "labels"),
    [
        *(({"objective": name}, Y) for name in ("l2", "l1", "huber", "fair", "quantile", "mape")),
        *(({"objective": name}, CLASSES + 1) for name in ("poisson", "gamma", "tweedie")),
        ({"objective": "binary"}, Y > 1),
        ({"objective": "cross_entropy"}, CLASSES / 2),
        ({"objective": "multiclass", "num_class": 3}, CLASSES),
        ({"objective": "multiclassova", "num_class": 3}, CLASSES),
        ({"objective": "lambdarank"}, CLASSES),
        ({"objective": "rank_xendcg"}, CLASSES),
        ({"objective": lambda margins, _: (margins - Y, np.ones_like(Y))}, Y),
        ({"boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}, Y),
        ({"use_missing": False}, Y),
        ({"zero_as_missing": True}, Y),
        ({"min_gain_to_split": 1e9}, Y),
    ],
)
def test_predictions_and_shap_values(params, labels):
    theirs = train(params, labels, group=[20] * 30, categorical_feature=[3])
    ours = hb.from_lightgbm(theirs)
    rows = np.vstack([X, [np.nan] * 4, [0, 0, 0, 99], [0, 0, 0, -3]])
    assert_close(ours.inplace_predict(rows), theirs.predict(rows))
    assert_close(ours.shap_values(rows), theirs.predict(rows, pred_contrib=True))
    sparse = scipy.sparse.csr_matrix(rows)
    assert_close(ours.inplace_predict(sparse), theirs.predict(sparse))


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary", "sigmoid": 0.3},
        {"objective": "multiclassova", "num_class": 2, "sigmoid": 2},
        {"objective": "binary", "boosting": "rf", "bagging_fraction": 0.5, "bagging_freq": 1},
        {"objective": "multiclass", "num_class": 2, "boosting": "rf", "feature_fraction": 0.5},
    ],
)
def test_scaled_margins(params):
    theirs = train(params, Y > 1)
    ours = hb.from_lightgbm(theirs)
    scale = params.get("sigmoid", 1 / theirs.current_iteration())
    assert_close(ours.inplace_predict(X), theirs.predict(X))
    assert_close(ours.shap_values(X), scale * theirs.predict(X, pred_contrib=True))


@pytest.mark.parametrize("origin", [0, 1e12], ids=["rounded", "ranked"])
def test_float64_values_go_the_same_way(origin):
    data = X + np.array([0, origin, 0, 0])
    theirs = train({}, Y + 3 * np.isnan(X[:, 0]), data)
    ours = hb.Booster(model_file=hb.from_lightgbm(theirs).save_raw())
    assert ours._engine.info().ranked_columns == ([1] if origin else [])
    rows = rows_at_thresholds(theirs, data)
    with np.errstate(over="ignore"):
        narrow = rows.astype(np.float32)
    assert np.abs(theirs.predict(rows) - theirs.predict(narrow)).max() > 0.01
    # LightGBM reads values within 1e-35 of zero as zero, but only in dense rows.
    sparse = scipy.sparse.csr_matrix(np.where(np.abs(rows) < 1e-34, 0, rows))
    for given in rows, np.asfortranarray(rows), sparse, narrow:
        assert_close(ours.inplace_predict(given), theirs.predict(given))
    singly = np.concatenate([ours.inplace_predict(row[None]) for row in rows[:200]])
    assert_close(singly, theirs.predict(rows[:200]))
    assert_close(ours.shap_values(rows), theirs.predict(rows, pred_contrib=True))


def test_readers_of_float32_get_lightgbms_predictions_for_float32():
    xgboost, runtime = pytest.importorskip("xgboost"), pytest.importorskip("onnxruntime")
    theirs = train({"objective": "binary"}, Y > 1, categorical_feature=[3])
    ours = hb.from_lightgbm(theirs)
    rows = rows_at_thresholds(theirs).clip(-9, 9).astype(np.float32)
    expected = theirs.predict(rows)
    with pytest.warns(UserWarning, match="a DMatrix holds float32"):
        assert_close(ours.predict(hb.DMatrix(rows)), expected)
    assert_close(ours.to_xgboost().predict(xgboost.DMatrix(rows)), expected)
    session = runtime.InferenceSession(ours.to_onnx().SerializeToString())
    assert_close(session.run(["prediction"], {"X": rows})[0], expected)


@pytest.mark.parametrize("leaves", [9, 32, 33, 100, 256, 257])
def test_deep_trees_with_few_leaves(leaves):
    params = {"num_leaves": leaves, "min_data_in_leaf": 1, "min_data_in_bin": 1}
    theirs = train(params, np.exp(2 * Y) / 1000, rounds=3)
    ours = hb.from_lightgbm(theirs)
    assert theirs.dump_model()["tree_info"][0]["num_leaves"] == leaves
    assert_close(ours.inplace_predict(X), theirs.predict(X))


def test_labels_far_from_zero_keep_their_digits():
    theirs = train({}, Y + 1e6)
    assert_close(hb.from_lightgbm(theirs).inplace_predict(X) - 1e6, theirs.predict(X) - 1e6)


@pytest.mark.parametrize("params", [{}, {"zero_as_missing": True}])
def test_a_frames_categories_are_matched_by_value(params):
    theirs = lightgbm.LGBMRegressor(n_estimators=10, **QUIET, **params).fit(FRAME, Y)
    ours = hb.from_lightgbm(theirs)
    assert isinstance(ours, hb.XGBRegressor)
    other = FRAME.copy()
    other["town"] = pd.Categorical(FRAME.town.astype(object).replace("c", "new"))
    other["grade"] = pd.Categorical(FRAME.grade.astype(object).replace("mid", "new"), ordered=True)
    for frame in FRAME, other, other[:1]:
        assert_close(ours.predict(frame), theirs.predict(frame))
        assert_close(
            ours.get_booster().shap_values(frame), theirs.predict(frame, pred_contrib=True)
        )
    assert ours.explain(FRAME[:3]).values.shape == (3, 6)


def test_integers_may_be_categories_beside_a_frames_own():
    frame = pd.DataFrame({"code": X[:, 3].astype(int) * 40, "dose": FRAME.dose})
    theirs = train({}, data=frame, categorical_feature=["code", "dose"])
    assert_close(hb.from_lightgbm(theirs).inplace_predict(frame), theirs.predict(frame))


def test_a_frame_settles_which_columns_hold_categories():
    frame = pd.DataFrame({"a count": X[:, 3].astype(int) % 3, "grade": FRAME.grade})
    theirs = train({}, data=frame)
    with pytest.raises(ValueError, match="a frame with its columns"):
        hb.from_lightgbm(theirs)
    with pytest.raises(ValueError, match="column 0 of the model is 'a_count'"):
        hb.from_lightgbm(theirs, frame[["grade", "a count"]])
    ours = hb.from_lightgbm(theirs, frame[:0])
    assert ours.feature_names == ["a count", "grade"]
    assert_close(ours.inplace_predict(frame), theirs.predict(frame))


@pytest.mark.parametrize("names", [["no", "yes", "yes"], [7, -1, 30], [False, True, True]])
def test_a_classifier_keeps_its_labels_and_best_iteration(names, tmp_path):
    labels = np.array(names)[CLASSES]
    theirs = lightgbm.LGBMClassifier(learning_rate=0.9, **QUIET)
    stopping = [lightgbm.early_stopping(2, verbose=False)]
    theirs.fit(X[:300], labels[:300], eval_set=[(X[300:], labels[300:])], callbacks=stopping)
    ours = hb.from_lightgbm(theirs)
    assert ours.best_iteration + 1 == theirs.best_iteration_ < 100
    ours.save_model(tmp_path / "model.ubj")
    loaded = hb.XGBClassifier()
    loaded.load_model(tmp_path / "model.ubj")
    for model in ours, loaded:
        np.testing.assert_array_equal(model.predict(X), theirs.predict(X))
        assert_close(model.predict_proba(X), theirs.predict_proba(X))


def test_a_ranker_stays_one():
    theirs = lightgbm.LGBMRanker(n_estimators=3, **QUIET).fit(X, CLASSES, group=[20] * 30)
    ours = hb.from_lightgbm(theirs)
    assert isinstance(ours, hb.XGBRanker)
    assert_close(ours.predict(X), theirs.predict(X))


def test_training_goes_on_from_a_converted_model():
    theirs = train({})
    more = hb.train({}, hb.DMatrix(X, Y), 3, xgb_model=hb.from_lightgbm(theirs))
    assert more.num_boosted_rounds() == 8
    assert np.std(more.inplace_predict(X) - Y) < np.std(theirs.predict(X) - Y)


def test_what_cannot_be_converted_is_refused_by_name():
    for name in "linear_tree", "reg_sqrt":
        with pytest.raises(ValueError, match=name):
            hb.from_lightgbm(train({name: True}))
    separate = lightgbm.LGBMClassifier(objective="ova", n_estimators=2, **QUIET).fit(X, CLASSES)
    with pytest.raises(ValueError, match="as_booster=True"):
        hb.from_lightgbm(separate)
    booster = hb.from_lightgbm(separate, as_booster=True)
    assert_close(booster.inplace_predict(X), separate.predict_proba(X))
    with pytest.raises(ValueError, match="fit"):
        hb.from_lightgbm(lightgbm.LGBMRegressor())
    with pytest.raises(TypeError, match="LightGBM's"):
        hb.from_lightgbm("model.txt")


def test_equivalent_parameters_grow_lightgbms_tree():
    shared = {
        "lambda_l1": 3,
        "lambda_l2": 9,
        "min_sum_hessian_in_leaf": 30.5,
        "min_gain_to_split": 4,
    }
    shared |= {"shrinkage_rate": 0.4, "max_depth": 4}
    theirs = train(shared | {"min_data_in_leaf": 0, "min_data_in_bin": 1}, data=X[:, 1:], rounds=3)
    ours = hb.train(shared, hb.DMatrix(X[:, 1:], Y), 3)
    np.testing.assert_allclose(ours.inplace_predict(X[:, 1:]), theirs.predict(X[:, 1:]), atol=1e-4)
