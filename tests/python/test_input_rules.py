"""A model reads missing markers and sparse zeros as it did in training, and keeps no more data."""

import functools
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import hornbeam as hb
from hornbeam.core import XGBoostError

Regressor = functools.partial(hb.HornbeamRegressor, effort=0.03, n_jobs=1)
RANDOM = np.random.default_rng(0)
X = RANDOM.random((600, 2))
HOLES = np.arange(600) % 3 == 0
Y = np.where(HOLES, 50, 10 * X[:, 0])


def marked(marker):
    return np.where(HOLES[:, None] & [True, False], marker, X)


@pytest.mark.parametrize("marker", [-999, 0, -999.9, np.inf])
@pytest.mark.parametrize("kind", [Regressor, functools.partial(hb.XGBRegressor, n_estimators=20)])
def test_the_missing_marker_survives_saving(kind, marker, device, tmp_path):
    x = marked(marker)
    model = kind(missing=marker).fit(x, Y)
    expected = model.predict(x)
    model.save_model(tmp_path / "model.json")
    loaded = kind(device=device)
    loaded.load_model(tmp_path / "model.json")
    assert loaded.missing == pytest.approx(marker)
    assert_array_equal(loaded.predict(x), expected)
    booster = hb.Booster({"device": device}, model_file=tmp_path / "model.json")
    for each in (booster, pickle.loads(pickle.dumps(booster)), booster[:]):
        assert_array_equal(each.inplace_predict(x), expected)
    assert booster.inplace_predict(x[:1]) == expected[0]
    assert_array_equal(booster.inplace_predict(marked(np.nan)), expected)
    assert_array_equal(booster.inplace_predict(marked(-5), missing=-5), expected)
    assert_array_equal(booster.predict(hb.DMatrix(x)), expected)
    assert_array_equal(booster.predict(hb.DMatrix(x, memory_limit="1GB")), expected)
    assert_allclose(booster.shap_values(x).sum(axis=1), expected, atol=1e-3)
    assert booster.eval(hb.DMatrix(x, Y)) == booster.eval(hb.DMatrix(x, Y, missing=marker))


def test_the_marker_is_no_category_and_bins_that_hide_it_are_refused():
    frame = pd.DataFrame({"town": np.resize(["Bern", "Lima"], 600), "x": marked(0)[:, 0]})
    model = hb.XGBRegressor(missing=0, n_estimators=9).fit(frame, Y + (frame.town == "Bern") * 9)
    assert_array_equal(model.get_booster().predict(hb.DMatrix(frame)), model.predict(frame))
    with pytest.raises(XGBoostError, match="missing=0"):
        model.get_booster().predict(hb.QuantileDMatrix(frame))


def test_the_marker_reaches_the_command_line_and_onnx(run):
    frame = pd.DataFrame(marked(-999), columns=["a", "b"])
    model = hb.XGBRegressor(missing=-999, n_estimators=9).fit(frame, Y)
    model.save_model("model.ubj")
    frame.to_csv("new.csv", index=False)
    run("predict model.ubj new.csv --output out.csv")
    assert_allclose(pd.read_csv("out.csv").prediction, model.predict(frame), rtol=1e-6)
    graph = hb.Booster(model_file="model.ubj").to_onnx().SerializeToString()
    session = pytest.importorskip("onnxruntime").InferenceSession(graph)
    [theirs] = session.run(None, {"X": frame.to_numpy(np.float32)})
    assert_allclose(theirs.ravel(), model.predict(frame), rtol=1e-5)


def sparse_rows(density, columns=150):
    x = scipy.sparse.random(1000, columns, density, format="csr", random_state=0)
    x.data -= 0.3
    x.data[::7] = 0
    return x, x[:, :9] @ np.arange(9.0)


def test_sparse_rows_that_are_nearly_dense_give_the_dense_model():
    x, y = sparse_rows(0.4, 12)
    x.data[::11] = np.nan
    expected = Regressor().fit(x.toarray(), y).get_booster().save_raw()
    assert Regressor().fit(x, y).get_booster().save_raw() == expected


@pytest.mark.parametrize("trained_on", ["sparse", "dense"])
@pytest.mark.parametrize("density", [0.03, 0.4])
def test_absent_entries_are_zeros(trained_on, density, device):
    x, y = sparse_rows(density)
    dense = x.toarray()
    first, other = (x, dense) if trained_on == "sparse" else (dense, x)
    model = Regressor(effort=0.02, device=device).fit(first, y, eval_set=[(other, y)])
    expected, booster = model.predict(dense), model.get_booster()
    assert r2_score(y, expected) > 0.7
    assert model.validation_score_ == pytest.approx(np.sqrt(np.mean((expected - y) ** 2)), 1e-4)
    assert_array_equal(model.predict(x), expected)
    assert model.predict(dense[:1]) == expected[0]
    assert_array_equal(booster.predict(hb.DMatrix(x)), expected)
    assert_array_equal(booster.predict(hb.DMatrix(x, memory_limit="1GB")), expected)
    assert_array_equal(model.apply(x[:20]), model.apply(dense[:20]))
    assert_array_equal(booster.shap_values(x[:20]), booster.shap_values(dense[:20]))
    dense[:, 5:] = 0
    assert_array_equal(booster.inplace_predict(x[:, :5]), model.predict(dense))


def test_a_monotone_column_of_sparse_rows_is_monotone_through_zero():
    x, _ = sparse_rows(0.03)
    y = (x[:, [0]].toarray().ravel() == 0) * 1.0
    model = Regressor(effort=0.01, monotone_constraints=(1,)).fit(x, y)
    grid = np.zeros((21, x.shape[1]))
    grid[:, 0] = np.arange(-10, 11) / 10
    assert np.diff(model.predict(grid)).min() >= 0


@pytest.mark.parametrize("given", [{}, {"target_statistics": False}])
@pytest.mark.parametrize("rows", [60, 600])
def test_unused_columns_leave_no_values_in_the_model(rows, given):
    frame = pd.DataFrame(
        {
            "email": [f"person{row}@example.org" for row in range(rows)],
            "owner": "secret holdings",
            "town": np.resize(["Bern", "Lima"], rows),
            "x": X[:rows, 0],
        }
    )
    y = frame.x + (frame.town == "Bern")
    with pytest.warns(UserWarning, match="column 'email' is left out"):
        model = Regressor(**given).fit(frame, y)
    for content in (model.get_booster().save_raw(), pickle.dumps(model)):
        assert b"example.org" not in content and b"secret" not in content
    assert r2_score(y, model.predict(frame.assign(email="new@example.org"))) > 0.9


@pytest.mark.gpu
@pytest.mark.parametrize("density", [0.03, 0.4])
def test_sparse_rows_on_the_gpu_have_zeros_too(density):
    on_gpu = pytest.importorskip("cupyx.scipy.sparse").csr_matrix
    x, y = sparse_rows(density)
    on_host = Regressor(effort=0.01).fit(x, y)
    model = Regressor(effort=0.01, device="cuda").fit(on_gpu(x), y)
    assert model.get_booster().save_raw() == on_host.get_booster().save_raw()
    assert_array_equal(model.predict(on_gpu(x)).get(), on_host.predict(x.toarray()))
