"""A converted model predicts and explains as CatBoost does, where that is installed."""

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb

catboost = pytest.importorskip("catboost")

SMALL = {"iterations": 5, "depth": 4, "learning_rate": 0.3, "one_hot_max_size": 20}
SMALL |= {"verbose": 0, "allow_writing_files": False, "thread_count": 1}
RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 3)).round(1)
CODES = RANDOM.integers(-1, 4, len(X))
Y = X[:, 0] + np.abs(X[:, 1]) + 2 * (CODES == 2) - (CODES == -1)
X[RANDOM.random(len(X)) < 0.1, 0] = np.nan
CLASSES = np.digitize(Y, [0, 2])
FRAME = pd.DataFrame({"floor area": X[:, 0], "code": CODES, "b": X[:, 1], "same": "x"})
FRAME["town"] = pd.Categorical.from_codes(CLASSES, ["Évry", "Ayr", "Bath"])
CATEGORICAL = ["code", "same", "town"]


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), rtol=1e-5, atol=2e-6)


@pytest.mark.parametrize(
    ("loss", "labels", "kind"),
    [
        *(
            (name, Y, "RawFormulaVal")
            for name in ("RMSE", "MAE", "MAPE", "Huber:delta=1", "Lq:q=3")
        ),
        ("Quantile:alpha=0.2", Y, "RawFormulaVal"),
        ("MultiQuantile:alpha=0.6,0.4", Y, "RawFormulaVal"),
        ("MultiRMSE", np.c_[Y, CLASSES], "RawFormulaVal"),
        ("Poisson", CLASSES, "Exponent"),
        ("Tweedie:variance_power=1.3", CLASSES, "Exponent"),
        ("MultiClass", CLASSES, "Probability"),
        ("MultiClassOneVsAll", CLASSES, "Probability"),
        ("MultiLogloss", np.c_[Y > 0, Y > 2].astype(int), "Probability"),
        *((name, CLASSES, "RawFormulaVal") for name in ("YetiRank", "PairLogit", "QueryRMSE")),
    ],
)
def test_predictions_and_shap_values(loss, labels, kind):
    pool = catboost.Pool(X, labels, group_id=np.arange(len(X)) // 20)
    theirs = catboost.CatBoost(SMALL | {"loss_function": loss}).fit(pool)
    ours = hb.from_catboost(theirs)
    assert_close(ours.inplace_predict(X), theirs.predict(X, prediction_type=kind))
    assert_close(ours.shap_values(X), theirs.get_feature_importance(pool, type="ShapValues"))


@pytest.mark.parametrize("nan_mode", ["Min", "Max"])
@pytest.mark.parametrize("grow_policy", ["SymmetricTree", "Depthwise", "Lossguide"])
def test_values_go_the_same_way(nan_mode, grow_policy):
    theirs = catboost.CatBoostRegressor(**SMALL, nan_mode=nan_mode, grow_policy=grow_policy)
    theirs.fit(X, Y + 3 * np.isnan(X[:, 0]), sample_weight=CLASSES + 0.5)
    theirs.set_scale_and_bias(-0.7, [3.0])
    borders = np.float32([each for row in theirs.get_borders().values() for each in row]).clip(
        -9, 9
    )
    near = [borders, np.nextafter(borders, np.float32(99)), borders.astype(float) + 1e-12]
    rows = RANDOM.choice(np.concatenate([*near, [np.nan, np.inf, -np.inf] * 5]), (2000, 3))
    ours = hb.from_catboost(theirs)
    assert isinstance(ours, hb.XGBRegressor)
    assert_close(ours.predict(rows), theirs.predict(rows))
    assert ours.feature_importances_.argmax() == theirs.feature_importances_.argmax()


@pytest.mark.parametrize("grow_policy", ["SymmetricTree", "Lossguide"])
def test_one_hot_splits_are_matched_by_value(grow_policy):
    theirs = catboost.CatBoostRegressor(**SMALL, cat_features=CATEGORICAL, grow_policy=grow_policy)
    theirs.fit(FRAME, Y)
    with pytest.raises(ValueError, match="known only by its hash"):
        hb.from_catboost(theirs)
    ours = hb.from_catboost(theirs, FRAME)
    other = FRAME.assign(code=CODES + 1, town=FRAME.town.astype(object).replace("Ayr", "new"))
    for frame in FRAME, other, FRAME.astype({"code": str}):
        assert_close(ours.predict(frame), theirs.predict(frame))
    pool = catboost.Pool(FRAME, cat_features=CATEGORICAL)
    shap = theirs.get_feature_importance(pool, type="ShapValues")
    assert_close(ours.get_booster().shap_values(FRAME).sum(axis=1), theirs.predict(FRAME))
    # CatBoost's own values do not always add up for trees that are not symmetric.
    if grow_policy == "SymmetricTree":
        assert_close(ours.get_booster().shap_values(FRAME), shap)


def test_integer_categories_in_an_array():
    rows = np.c_[CODES, CLASSES]
    theirs = catboost.CatBoostRegressor(**SMALL, cat_features=[0]).fit(rows, Y)
    assert_close(hb.from_catboost(theirs, rows).predict(rows), theirs.predict(rows))


@pytest.mark.parametrize(
    "names", [["no", "yes", "yes"], [7, -1, 30], [False, True, True], [0.5, 1, 2]]
)
def test_a_classifier_keeps_its_labels(names, tmp_path):
    labels = np.array(names)[CLASSES]
    theirs = catboost.CatBoostClassifier(**SMALL).fit(X, labels)
    theirs.save_model(tmp_path / "model.json", format="json")
    loaded = hb.XGBClassifier()
    loaded.load_model(tmp_path / "model.json")
    for ours in hb.from_catboost(theirs), loaded:
        np.testing.assert_array_equal(ours.classes_, theirs.classes_)
        assert_close(ours.predict_proba(X), theirs.predict_proba(X))


@pytest.mark.parametrize(
    ("loss", "labels"), [("CrossEntropy", CLASSES / 2), ("MultiLogloss", np.c_[Y > 0, Y > 2] * 1)]
)
def test_classifiers_without_class_labels(loss, labels):
    theirs = catboost.CatBoostClassifier(**SMALL, loss_function=loss).fit(X, labels)
    ours = hb.from_catboost(theirs)
    assert_close(ours.predict_proba(X), theirs.predict_proba(X))
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))


def test_xgboost_takes_a_converted_model():
    pytest.importorskip("xgboost")
    theirs = catboost.CatBoostClassifier(**SMALL).fit(X, CLASSES)
    assert_close(hb.from_catboost(theirs).to_xgboost().predict_proba(X), theirs.predict_proba(X))


def test_what_cannot_be_converted_is_refused_by_name():
    counted = catboost.CatBoostRegressor(
        **SMALL | {"one_hot_max_size": 2}, cat_features=CATEGORICAL
    )
    with pytest.raises(ValueError, match="category statistics"):
        hb.from_catboost(counted.fit(FRAME, Y), FRAME)
    shifted = catboost.CatBoostClassifier(**SMALL).fit(X, Y > 1)
    shifted.set_probability_threshold(0.8)
    with pytest.raises(ValueError, match="probability threshold"):
        hb.from_catboost(shifted)
    with pytest.raises(ValueError, match="not been fitted"):
        hb.from_catboost(catboost.CatBoostRanker())
