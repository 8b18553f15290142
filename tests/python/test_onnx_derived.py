"""`to_onnx` of models with derived and ranked columns, scored by ONNX Runtime."""

import numpy as np
import pandas as pd
import pytest
import statistic_models
from numpy.testing import assert_allclose, assert_array_equal
from test_onnx import awkward_rows, scored
from test_tree_kinds import COMBINED, HOLED, train
from test_tuned_blends import fitted as blend
from test_tuned_blends import table
from test_tuned_features import fitted, reviews, visits

import hornbeam as hb


def inputs_of(exported, frame):
    """Each column as the type that the graph asks for. Times are seconds since 1970."""
    import onnx

    inputs = {}
    for each in exported.graph.input:
        values = frame[each.name]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type)
        if values.dtype.kind == "M":
            values = (values - pd.Timestamp(1970, 1, 1)).dt.total_seconds()
        inputs[each.name] = (values.fillna("") if dtype.kind == "O" else values).to_numpy(dtype)
    return inputs


def assert_same_predictions(model, frame):
    exported = model.to_onnx(by_name=True)
    found = scored(exported, inputs_of(exported, frame))["prediction"]
    assert_array_equal(found, model.predict(frame))


@pytest.mark.parametrize("kind", statistic_models.KINDS)
def test_target_statistics(kind):
    booster = statistic_models.load(statistic_models.document_for(kind))
    odd = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, -1, 0, 1, 2.5, 1e9], (500, 6))
    odd[:, 5] = statistic_models.CODES[:500, 5]  # the engine reads values here, and ONNX codes
    rows = np.vstack([statistic_models.CODES, odd], dtype=np.float32)
    found = scored(booster.to_onnx(output_margin=True), rows)["margin"]
    assert_array_equal(found, booster.inplace_predict(rows, predict_type="margin"))


def test_sums_and_ratios():
    booster = train(COMBINED, HOLED, rounds=20)
    rows = np.vstack([HOLED, awkward_rows(train({}, HOLED))])
    assert_array_equal(scored(booster.to_onnx(), rows)["prediction"], booster.inplace_predict(rows))


@pytest.mark.parametrize("kind", ["linear", "combined"])
def test_blends(kind):
    assert_same_predictions(blend(kind), table(kind, seed=3)[0])


def test_a_self_tuned_classifier_of_raw_categories():
    sales, sold = statistic_models.SALES, np.array(["few", "many"])[(statistic_models.SOLD > 0) * 1]
    model = hb.HornbeamClassifier(effort=0.3).fit(sales, sold)
    assert model.target_statistics_
    rows = sales.replace({"shop 7": "a new shop"})
    exported = model.to_onnx(by_name=True)
    results = scored(exported, inputs_of(exported, rows))
    assert results["label"].tolist() == model.predict(rows).tolist()
    assert_allclose(results["probabilities"], model.predict_proba(rows), atol=2e-7)


@pytest.mark.parametrize("year", [1890, 2021, 2200])
def test_calendar_parts(year):
    X, _ = visits(3000, 1, year)
    X.loc[:999, "when"] = X["when"].dt.floor("h") + pd.to_timedelta(np.arange(3000) % 3 - 1, "s")
    X.loc[:9, "when"] = pd.NaT
    assert_same_predictions(fitted("visits"), X)


def test_values_that_float32_would_merge():
    numbers = 1e12 + np.arange(1500) % 40
    model = hb.HornbeamRegressor(effort=0.2).fit(numbers[:, np.newaxis], np.sin(numbers))
    rows = np.append(1e12 + np.arange(-3, 44, 0.25), [np.nan, np.inf, -np.inf])[:, np.newaxis]
    assert len(np.unique(model.predict(rows))) >= 40
    assert_array_equal(scored(model.to_onnx(), rows)["prediction"], model.predict(rows))


def test_words():
    X, _ = reviews(500, 1)
    odd = [None, "?!", "WAA, wab; waa", "waa-wac_wad\twae\nwaf", "naïve 東京 waa É", "waa " * 99]
    X.loc[: len(odd) - 1, "text"] = odd
    assert_same_predictions(fitted("reviews"), X)
    assert_same_predictions(fitted("reviews"), X[:1])
    with pytest.raises(ValueError, match="words of 'text'.*by_name=True"):
        fitted("reviews").to_onnx()


def test_categories_are_found_whatever_their_case_and_outer_spaces():
    jobs = pd.DataFrame({"job": np.resize([" Private", " State-gov", "Own  "], 300)})
    model = hb.HornbeamRegressor(effort=0.1).fit(jobs, np.arange(300) % 3)
    typed = pd.DataFrame({"job": [" Private", "private", "OWN ", "State-gov", "N/A", " ", "new"]})
    assert_same_predictions(model, typed)
    assert_same_predictions(model, typed[5:6])


@pytest.mark.parametrize("texts", [["N/A", " null ", "waa wab"], []], ids=["marks", "no rows"])
def test_marks_of_missing_text_have_no_words(texts):
    rows = pd.DataFrame({"x": np.zeros(len(texts)), "text": pd.array(texts, "str")})
    assert_same_predictions(fitted("reviews"), rows)


def test_large_labels_keep_their_digits():
    X, y = table("plain")
    assert_same_predictions(hb.HornbeamRegressor(effort=0.1).fit(X, 1.7e9 + y), X)
