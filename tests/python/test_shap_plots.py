"""`explain`, with shap's own explainer and plots, and `hornbeam.interpret`."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xgboost
from model_kinds import FRAME, GRADE, SIGNAL, YES, coded, model_of
from numpy.testing import assert_allclose, assert_array_equal
from samples import THREE_CLASSES, X, Y

import hornbeam as hb

shap = pytest.importorskip("shap")
pyplot = pytest.importorskip("matplotlib.pyplot")

CLOSE = {"rtol": 1e-5, "atol": 1e-5}
GRADES = np.array(["low", "middling", "top"])[GRADE]


@pytest.fixture
def texts():
    """Draws the current figure, and returns every text in it."""
    pyplot.switch_backend("agg")

    def drawn():
        figure = pyplot.gcf()
        figure.draw_without_rendering()
        found = {text.get_text().strip() for text in figure.findobj(pyplot.Text)}
        pyplot.close("all")
        return found

    return drawn


def totals(explanation):
    return explanation.values.sum(axis=1) + explanation.base_values


@pytest.mark.parametrize("kind", ["binary:logistic", "dart", "forest", "vector targets"])
def test_values_add_up_to_the_margins(kind):
    booster = model_of(kind)
    explanation = booster.explain(FRAME, iteration_range=(0, 3))
    assert isinstance(explanation, shap.Explanation) and explanation.feature_names == list(FRAME)
    margins = booster.inplace_predict(FRAME, predict_type="margin", iteration_range=(0, 3))
    assert_allclose(totals(explanation), margins, **CLOSE)
    assert_array_equal(explanation.data, coded())


@pytest.mark.parametrize("labels", [Y, THREE_CLASSES])
@pytest.mark.parametrize("has_background", [False, True])
def test_shaps_own_explainer_agrees(labels, has_background):
    pytest.importorskip("shap", "0.50", "older releases cannot read XGBoost 3.1's models")
    model = (hb.XGBRegressor if labels is Y else hb.XGBClassifier)(n_estimators=4).fit(X, labels)
    background = X[100:130] if has_background else None
    theirs = shap.TreeExplainer(model.get_booster().to_xgboost(), background)(X[:20])
    ours = model.explain(X[:20], background=background)
    assert_allclose(ours.values, theirs.values, **CLOSE)
    assert_allclose(totals(ours), model.predict(X[:20], output_margin=True), **CLOSE)


@pytest.mark.parametrize("wrap", [lambda frame: frame, hb.DMatrix])
def test_columns_and_categories_are_matched_to_the_models(wrap):
    booster = model_of("reg:squarederror")
    towns = FRAME["town"].astype(object).replace("Rome", "Atlantis")
    shuffled = FRAME.assign(town=towns, extra=1).iloc[:, ::-1]
    explanation = booster.explain(wrap(shuffled))
    same = FRAME.assign(town=FRAME["town"].where(FRAME["town"] != "Rome"))
    assert_array_equal(explanation.values, booster.explain(same).values)
    assert_array_equal(explanation.data, coded(same))
    shown = explanation[:, "town"].display_data
    assert shown.tolist() == same["town"].astype(object).fillna("(missing)").tolist()
    assert explanation[0, "shop"].display_data == str(FRAME["shop"][0]).removesuffix(".0")


def test_sparse_rows_and_other_marks_of_missing():
    rows = np.where(X[:200] > 0, X[:200], 0)
    model = hb.XGBRegressor(n_estimators=3, missing=0).fit(rows, Y[:200])
    dense, sparse = model.explain(rows), model.explain(scipy.sparse.csr_matrix(rows))
    assert_array_equal(dense.data, np.where(rows == 0, np.nan, rows))
    assert_array_equal(dense.data, sparse.data)
    assert_array_equal(dense.values, sparse.values)
    assert dense.display_data is None and dense.feature_names == [f"f{at}" for at in range(5)]
    named = model.explain(pd.DataFrame(rows, columns=[*"abcde"]))
    assert named.feature_names == [*"abcde"] and model.explain(rows[:0]).shape == (0, 5)


@pytest.mark.parametrize("columns", [3, 6])
def test_a_classifier_names_its_classes_and_stops_at_its_best_round(columns, texts):
    frame = FRAME.iloc[:, :columns]
    model = hb.XGBClassifier(learning_rate=1, early_stopping_rounds=2)
    model.fit(frame[:400], GRADES[:400], eval_set=[(frame[400:], GRADES[400:])], verbose=False)
    explanation = model.explain(frame[:3], background=frame[400:450])
    margins = model.predict(frame, output_margin=True)
    assert_allclose(totals(explanation), margins[:3], **CLOSE)
    assert_allclose(explanation.base_values[0], margins[400:450].mean(axis=0), **CLOSE)
    top = explanation[:, :, "top"]
    assert_array_equal(top.values, explanation.values[:, :, 2])
    assert_array_equal(explanation[:, "town", "low"].values, explanation.values[:, 1, 0])
    assert model.get_booster().explain(frame[:3]).output_names == ["low", "middling", "top"]
    shap.plots.waterfall(top[0], show=False)
    assert f"{FRAME['town'][0]} = town" in texts()


@pytest.mark.filterwarnings("ignore")
def test_shaps_plots_show_names_and_categories(texts):
    explanation = hb.XGBClassifier(n_estimators=3).fit(FRAME, YES).explain(FRAME[:80])
    for plot in (shap.plots.bar, shap.plots.beeswarm, shap.plots.heatmap, shap.plots.violin):
        plot(explanation, show=False)
        assert set(FRAME) <= texts()
    shap.plots.scatter(explanation[:, "town"], color=explanation[:, "side"], show=False)
    assert {"Oslo", "Lima", "left", "right"} <= texts()
    shap.plots.scatter(explanation[:, "size"], color=explanation, show=False)
    assert "size" in texts()
    assert FRAME["town"][0] in shap.plots.force(explanation[0]).html()


def test_feature_types_override_a_frames_own_as_in_predict():
    frame = pd.DataFrame({"grade": GRADE})
    model = hb.XGBRegressor(n_estimators=3, feature_types=["c"]).fit(frame, SIGNAL)
    for background in (None, frame[:20]):
        found = model.explain(frame, background=background)
        assert_allclose(found.values.sum(axis=1) + found.base_values, model.predict(frame), **CLOSE)


def test_interpret_gives_values_and_the_rest_of_the_margin():
    model = hb.XGBClassifier(learning_rate=1, early_stopping_rounds=2, missing=2)
    rows = np.nan_to_num(coded())
    model.fit(rows[:400], GRADE[:400], eval_set=[(rows[400:], GRADE[400:])], verbose=False)
    values, rest = hb.interpret.shap_values(model, rows)
    assert_allclose(values.sum(axis=2) + rest, model.predict(rows, output_margin=True), **CLOSE)
    if hasattr(xgboost, "interpret"):
        for ours, theirs in zip(
            (values, rest), xgboost.interpret.shap_values(model.to_xgboost(), rows)
        ):
            assert ours.shape == theirs.shape and ours.dtype == theirs.dtype
            assert_allclose(ours, theirs, **CLOSE)
    booster, matrix = model_of("reg:squarederror"), hb.DMatrix(FRAME, SIGNAL)
    values, rest = hb.interpret.shap_values(booster, matrix, X_background=FRAME[:9])
    assert_allclose(rest, booster.predict(matrix)[:9].mean(), **CLOSE)
    assert_allclose(values.sum(axis=1) + rest, booster.predict(matrix), **CLOSE)
    with pytest.raises(ValueError, match="own missing value"):
        hb.interpret.shap_values(booster, matrix, missing=0)
    with pytest.raises(TypeError, match="Booster or a fitted estimator"):
        hb.interpret.shap_values("model.ubj", rows)
