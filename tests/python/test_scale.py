"""Self-tuned models do not depend on the origin or the unit of a label or a column."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import hornbeam as hb
from hornbeam.core import XGBoostError

FIXTURES = Path(__file__).parents[1] / "fixtures/statistics"
Regressor = functools.partial(hb.HornbeamRegressor, effort=0.05, n_jobs=1)
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((1600, 3))
Y = 3 * X[:, 0] + np.sin(2 * X[:, 1]) + 0.3 * RANDOM.standard_normal(len(X))
FIT, TEST = slice(0, 800), slice(800, None)
JULIAN_DAY = 2_460_000.5
STEP = np.arange(600) % 20
OBJECTIVES = {
    "reg:squarederror": {},
    "reg:absoluteerror": {},
    "reg:pseudohubererror": {},
    "reg:quantileerror": {"quantile_alpha": [0.3, 0.7]},
    "reg:expectileerror": {"expectile_alpha": [0.3, 0.7]},
}


def rmse(predicted, true):
    return np.sqrt(np.mean((predicted - true) ** 2))


@functools.cache
def error_on_scale(objective, label=(0, 1), columns=(0, 1)):
    (origin, unit), x = label, np.asarray(columns[0]) + np.asarray(columns[1]) * X
    model = Regressor(objective=objective, **OBJECTIVES[objective])
    predicted = model.fit(x[FIT], origin + unit * Y[FIT]).predict(x[TEST]).reshape(800, -1)
    return rmse((predicted.mean(axis=1) - origin) / unit, Y[TEST])


@pytest.mark.parametrize("seed", range(15))
def test_shifting_and_scaling_leave_the_error_alone(seed):
    random = np.random.default_rng(seed)
    units = 10 ** random.uniform(-9, 9, 4) * random.choice([-1, 1], 4)
    origins = units * 10 ** random.uniform(0, 10, 4) * random.choice([-1, 1], 4)
    objective = list(OBJECTIVES)[seed % len(OBJECTIVES)]
    error = error_on_scale(
        objective, (origins[0], units[0]), (tuple(origins[1:]), tuple(units[1:]))
    )
    assert error == pytest.approx(error_on_scale(objective), rel=0.15)


@functools.cache
def julian():
    return Regressor().fit(X[FIT], JULIAN_DAY + Y[FIT], eval_set=[(X[TEST], JULIAN_DAY + Y[TEST])])


def test_far_labels_are_predicted_and_scored_in_float64(device):
    model = pickle.loads(pickle.dumps(julian())).set_params(device=device)
    predicted = model.predict(X[TEST])
    assert rmse(predicted, JULIAN_DAY + Y[TEST]) == pytest.approx(model.validation_score_, rel=1e-5)
    assert model.validation_score_ < 0.5
    assert_array_equal(predicted, julian().predict(X[TEST]))
    assert model.predict(X[TEST][:1]) == predicted[0]
    assert_array_equal(model.get_booster().predict(hb.DMatrix(X[TEST])), predicted)
    assert model.predict(X[:0]).shape == (0,)
    assert model.intercept_ == pytest.approx(JULIAN_DAY + Y[FIT].mean(), abs=1e-3)
    early = model.predict(X, iteration_range=(0, 3))
    assert_array_equal(early, model.get_booster()[:3].inplace_predict(X))
    assert_allclose(model.get_booster().shap_values(X[:9]).sum(axis=1), model.predict(X[:9]), 1e-6)
    assert_allclose(model.predict(X, base_margin=np.full(len(X), 1e9)) - 1e9, Y, atol=2.5)


@pytest.mark.parametrize("name", ["model.json", "model.ubj"])
def test_far_labels_survive_a_file_that_xgboost_reads(name, tmp_path):
    julian().save_model(tmp_path / name)
    loaded = Regressor()
    loaded.load_model(tmp_path / name)
    assert_array_equal(loaded.predict(X), julian().predict(X))
    assert loaded.best_iteration == julian().best_iteration
    assert loaded.get_booster().save_raw() == julian().get_booster().save_raw()
    theirs = pytest.importorskip("xgboost").XGBRegressor()
    theirs.load_model(tmp_path / name)
    assert_allclose(theirs.predict(X), julian().predict(X), rtol=0, atol=0.25)  # one float32 step


@pytest.mark.parametrize("rounds", [(0, 0), (0, 7), (3, 3)])
def test_far_labels_reach_onnx(rounds):
    runtime = pytest.importorskip("onnxruntime")
    booster = julian().get_booster()
    session = runtime.InferenceSession(booster.to_onnx(iteration_range=rounds).SerializeToString())
    [theirs] = session.run(None, {"X": X.astype(np.float32)})
    expected = booster.inplace_predict(X, iteration_range=rounds)
    assert_allclose(theirs.ravel(), expected, rtol=0, atol=0.5)


def test_a_model_of_far_labels_can_be_trained_further():
    data = hb.DMatrix(X, JULIAN_DAY + Y)
    longer = hb.train({}, data, 2, xgb_model=julian().get_booster())
    assert rmse(longer.predict(data), JULIAN_DAY + Y) < 0.6
    again = hb.Booster(model_file=longer.save_raw())
    assert_array_equal(again.predict(data), longer.predict(data))


def test_ordinary_data_gives_an_ordinary_model():
    model = Regressor().fit(X, Y + 20)
    assert model.predict(X).dtype == np.float32
    document = json.loads(model.get_booster().save_raw("json"))
    assert "hornbeam_offsets" not in document["learner"]["attributes"]


def test_a_metric_that_depends_on_the_origin_sees_it():
    model = Regressor(eval_metric="mape")
    model.fit(X[FIT], 1e4 + Y[FIT], eval_set=[(X[TEST], 1e4 + Y[TEST])])
    expected = np.mean(np.abs(model.predict(X[TEST]) / (1e4 + Y[TEST]) - 1))
    assert model.validation_score_ == pytest.approx(expected, rel=1e-2)


def test_far_base_margins_lose_nothing():
    base = JULIAN_DAY + 50 * X[:, 2]
    model = Regressor().fit(X[FIT], (base + Y + 7)[FIT], base_margin=base[FIT])
    assert rmse(model.predict(X[TEST], base_margin=base[TEST]), (base + Y + 7)[TEST]) < 0.5
    assert rmse(model.predict(X[TEST]), Y[TEST] + 7) < 0.5


def test_large_counts_that_vary_little():
    counts = RANDOM.poisson(1e8 * np.exp(1e-3 * Y))
    model = Regressor(objective="count:poisson").fit(X[FIT], counts[FIT])
    assert r2_score(counts[TEST], model.predict(X[TEST])) > 0.95
    assert model.intercept_ == pytest.approx(counts[FIT].mean(), rel=1e-5)


@pytest.mark.parametrize("given", [{}, {"multi_strategy": "multi_output_tree"}])
@pytest.mark.parametrize("origin", [0, 1e9])
def test_a_small_target_is_learnt_beside_a_large_noisy_one(given, origin):
    noise = np.random.default_rng(1).standard_normal(len(X))
    y = np.stack([5000 * (0.2 * X[:, 0] + noise), origin + 1e-3 * Y], axis=1)
    model = Regressor(**given).fit(X[FIT], y[FIT])
    noisy, clean = r2_score(y[TEST], model.predict(X[TEST]), multioutput="raw_values")
    assert noisy > 0 and clean > 0.96
    assert model.validation_score_ == pytest.approx(rmse(model.predict(X[TEST]), y[TEST]), rel=0.1)


@pytest.mark.parametrize("objective", ["reg:squaredlogerror", "reg:gamma", "count:poisson"])
def test_labels_whose_logarithms_float32_merges_are_refused(objective):
    with pytest.raises(XGBoostError, match="use reg:squarederror"):
        Regressor(objective=objective).fit(X, 1.7e9 + Y)


def test_labels_too_small_for_float32_are_refused():
    with pytest.raises(XGBoostError, match="smaller unit"):
        Regressor().fit(X, 1e-50 * Y)


LARGE_VALUES = {
    "seconds": pd.Timestamp("2025-03-01 12:00") + pd.to_timedelta(STEP, unit="s"),
    "milliseconds": pd.Timestamp("2025-03-01 12:00") + pd.to_timedelta(STEP, unit="ms"),
    "yyyymmdd": 20240101 + STEP,
    "ten digits": 4_000_000_000 + STEP,
    "two clusters": np.where(STEP < 10, 1_000_000_000, 9_000_000_000) + STEP,
    "latitudes": 59.9139 + 1e-7 * STEP,
    "beyond float32": 1e-60 * STEP,
}


@functools.cache
def ranked(kind="ten digits"):
    frame = pd.DataFrame({"zero": 0.0, "c": LARGE_VALUES[kind]})
    return Regressor(effort=0.2).fit(frame, STEP % 2), frame


@pytest.mark.parametrize("kind", LARGE_VALUES)
def test_large_values_that_differ_are_kept_apart(kind, device):
    model, frame = ranked(kind)
    assert rmse(model.predict(frame), STEP % 2) < 0.1
    loaded = hb.Booster({"device": device}, model_file=model.get_booster().save_raw("json"))
    assert_array_equal(loaded.inplace_predict(frame.iloc[:, ::-1]), model.predict(frame))


def test_ranked_columns_serve_every_call():
    model, frame = ranked()
    booster, predicted = model.get_booster(), model.predict(frame)
    assert model.predict(frame.to_numpy()[1:2]) == predicted[1]
    assert_array_equal(model.predict(scipy.sparse.csr_array(frame.to_numpy())), predicted)
    assert_allclose(booster.shap_values(frame).sum(axis=1), predicted, atol=1e-4)
    assert len(np.unique(model.apply(frame), axis=0)) == 20
    assert set(booster.trees_to_dataframe().Split.dropna()) == set(frame.c[1:20])
    assert "[c<40000000" in booster.get_dump()[0]
    dependence = booster.partial_dependence(frame, "c", grid=frame.c[:20])
    assert_array_equal(dependence.grid[0], frame.c[:20])
    assert_allclose(dependence.values, predicted[:20], atol=1e-6)
    assert_allclose(booster.partial_dependence(frame, "c").values, predicted[:20], atol=1e-6)


@pytest.mark.parametrize(
    "call",
    [
        lambda booster, frame: booster.predict(hb.DMatrix(frame)),
        lambda booster, frame: booster.predict(hb.QuantileDMatrix(frame)),
        lambda booster, frame: booster.shap_values(hb.DMatrix(frame)),
        lambda booster, frame: booster.eval(hb.DMatrix(frame, STEP)),
        lambda booster, frame: booster.update(hb.DMatrix(frame, STEP), 0),
        lambda booster, frame: booster.to_xgboost(),
        lambda booster, frame: booster.to_treelite(),
    ],
)
@pytest.mark.filterwarnings("ignore:float32 merges")
def test_what_holds_only_float32_is_refused(call):
    model, frame = ranked()
    with pytest.raises(XGBoostError, match="float32"):
        call(model.get_booster(), frame)


def test_a_model_for_xgboost_says_what_it_merges():
    with pytest.warns(UserWarning, match="float32 merges distinct values of column 'c'"):
        model = Regressor(target_statistics=False).fit(ranked()[1], STEP % 2)
    assert "hornbeam_format" not in json.loads(model.get_booster().save_raw("json"))


def test_ranked_columns_in_sparse_rows_and_statistics():
    one_hot = scipy.sparse.identity(600, format="csr")
    x = scipy.sparse.hstack([one_hot, LARGE_VALUES["ten digits"][:, None]], format="csr")
    assert rmse(Regressor(effort=0.02).fit(x, STEP > 9).predict(x), STEP > 9) < 0.2

    random = np.random.default_rng(2)
    store, effects = random.integers(400, size=6000), random.standard_normal(400)
    frame = pd.DataFrame({"store": 7_000_000_000 + store, "kind": random.choice([*"abc"], 6000)})
    y = effects[store] + 0.1 * random.standard_normal(6000)
    model = Regressor().fit(frame[:5000], y[:5000])
    assert ("store",) in model.target_statistics_
    assert r2_score(y[5000:], model.predict(frame[5000:])) > 0.85


@pytest.mark.parametrize("name", ["format-2.json", "format-2.ubj"])
def test_the_stored_model_with_ranks_offsets_and_a_marker(name):
    booster = hb.Booster(model_file=FIXTURES / name)
    rows = np.array([[4_000_000_000], [4_000_000_001], [4_000_000_002], [-999]])
    assert_allclose(booster.inplace_predict(rows) - 1.7e9, [0, 1, 0, 5], atol=0.2)


@pytest.mark.parametrize("edges", ["", "2,1", "1,1", "1,x", "nan"])
def test_damaged_edges_are_refused(edges):
    document = json.loads((FIXTURES / "format-2.json").read_text())
    document["ranked_columns"][0]["edges"] = edges
    with pytest.raises(XGBoostError, match="edges"):
        hb.Booster(model_file=json.dumps(document).encode())


@pytest.mark.parametrize("options", ["--effort 0.05", "--rounds 60", "--memory-limit 1GB"])
def test_the_command_keeps_large_values_apart(run, options):
    table = pd.DataFrame({"at": LARGE_VALUES["seconds"], "y": 1.7e9 + STEP % 2})
    table.to_csv("table.csv", index=False)
    assert "Only Hornbeam reads" in run(
        f"train table.csv --label y --task regression --model m.ubj {options}"
    )
    for name, read in (("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet)):
        run(f"predict m.ubj table.csv --output {name}")
        assert rmse(read(name).prediction, table.y) < 0.15
    assert "Ranked" in run("inspect m.ubj")
    run("explain m.ubj table.csv")


@pytest.mark.gpu
def test_large_values_on_the_gpu_give_the_same_model_and_predictions():
    cupy = pytest.importorskip("cupy")
    x, y = 1.7e9 + X, JULIAN_DAY + Y
    on_host = Regressor().fit(x, y)
    model = Regressor(device="cuda").fit(cupy.asarray(x), cupy.asarray(y))
    assert model.get_booster().save_raw() == on_host.get_booster().save_raw()
    assert_array_equal(model.predict(cupy.asarray(x)).get(), on_host.predict(x))
    assert_array_equal(model.apply(cupy.asarray(x)), on_host.apply(x))
    with_base = model.predict(cupy.asarray(x), base_margin=cupy.asarray(y))
    assert_array_equal(with_base.get(), on_host.predict(x, base_margin=y))
