"""Self-tuned models of several kinds, and their compact files."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

FIXTURES = Path(__file__).parents[1] / "fixtures" / "compact"


def table(shape, rows=800, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, 6)), columns=list("abcdef")).astype(np.float32)
    signal = {
        "linear": X @ np.arange(1.0, 7) / 3,
        "combined": 2 * np.sin(3 * (X["a"] - X["b"])) + (X["c"] > 0),
        "plain": 3 * (X["a"] > 0) * (X["b"] > 0.3),
    }[shape]
    X["town"] = rng.choice(["Oslo", "Rome", None], rows)
    return X, (signal + (X["town"] == "Rome") + 0.3 * rng.normal(size=rows)).to_numpy()


@functools.cache
def fitted(shape, **arguments):
    return hb.HornbeamRegressor(effort=0.3, **arguments).fit(*table(shape))


def error(model, shape):
    X, y = table(shape, 3000, seed=1)
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def model_bytes(model):
    return model.get_booster().save_raw("hbm")


@pytest.mark.parametrize("kind", ["linear", "combined"])
def test_the_kind_that_fits_gets_the_most_weight_and_pays(kind):
    weights = fitted(kind).model_weights_
    assert max(weights, key=weights.get) == kind
    assert sum(weights.values()) == 1
    assert fitted(kind, n_models=4).model_weights_ == {"plain": 1}
    assert error(fitted(kind), kind) < 0.95 * error(fitted(kind, n_models=4), kind)


@pytest.mark.parametrize("kind", ["linear", "combined"])
def test_a_blend_has_the_same_bytes_anywhere_and_from_its_parameters(kind, device):
    expected = model_bytes(fitted(kind))
    assert model_bytes(fitted(kind, n_jobs=1, device=device)) == expected
    again = hb.HornbeamRegressor(**fitted(kind).chosen_params_).fit(*table(kind))
    assert model_bytes(again) == expected


@pytest.mark.parametrize("kind", ["linear", "combined"])
def test_a_blend_is_explained_by_the_users_columns(kind):
    X, _ = table(kind, 50, seed=2)
    shares = fitted(kind).get_booster().predict(hb.DMatrix(X), pred_contribs=True)
    assert shares.shape == (50, 8)
    assert_allclose(shares.sum(axis=1), fitted(kind).predict(X), atol=1e-3)
    assert len(fitted(kind).feature_importances_) == 7


def test_the_reported_score_is_that_of_the_blend():
    model, (_, y) = fitted("combined"), table("combined")
    assert_allclose(
        model.validation_score_, np.sqrt(np.mean((model.oof_prediction_ - y) ** 2)), 0.02
    )
    assert 0.9 < model.validation_score_ / error(model, "combined") < 1.35


def test_without_target_statistics_xgboost_reads_a_blend():
    xgboost = pytest.importorskip("xgboost")
    X, y = table("linear")
    X = X.drop(columns="town")
    model = hb.HornbeamRegressor(target_statistics=False).fit(X, y)
    assert "linear" in model.model_weights_
    theirs = xgboost.Booster(model_file=model.get_booster().save_raw("ubj"))
    assert_allclose(theirs.inplace_predict(X), model.predict(X), atol=1e-4)


def test_a_blend_keeps_monotone_constraints():
    X, y = table("linear")
    model = hb.HornbeamRegressor(monotone_constraints={"a": -1}).fit(X, y)
    assert (model.predict(X.assign(a=X["a"] + 1)) <= model.predict(X)).all()


@pytest.mark.parametrize("kind", ["plain", "linear", "combined"])
def test_the_compact_file_loses_nothing(kind, tmp_path):
    model, (X, _) = fitted(kind), table(kind, 50, seed=2)
    for name in ("model.hbm", "model.ubj"):
        model.save_model(tmp_path / name)
    loaded = hb.HornbeamRegressor()
    loaded.load_model(tmp_path / "model.hbm")
    assert loaded.get_booster().save_raw() == model.get_booster().save_raw()
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert 3 * (tmp_path / "model.hbm").stat().st_size < (tmp_path / "model.ubj").stat().st_size


def test_the_first_compact_format_opens():
    model = hb.HornbeamRegressor()
    model.load_model(FIXTURES / "format-1.hbm")
    expected = json.loads((FIXTURES / "format-1.json").read_text())
    rows = pd.DataFrame(expected["rows"])
    assert model.predict(rows).tolist() == expected["predictions"]
    assert_allclose(model.predict_interval(rows), expected["intervals"], 1e-6)
