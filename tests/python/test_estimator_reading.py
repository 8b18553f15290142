"""The self-tuning estimators read text as the command line does, and share models with it."""

import functools
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = {"n_estimators": 12, "learning_rate": 0.5, "n_models": 1, "effort": 0.01, "n_jobs": 1}
Regressor = functools.partial(hb.HornbeamRegressor, **QUICK)
Classifier = functools.partial(hb.HornbeamClassifier, **QUICK)

RANDOM = np.random.default_rng(0)
ROWS = 200
DAYS = RANDOM.permutation(300)[:ROWS]
TYPED = pd.DataFrame(
    {
        "day": pd.Timestamp("2021-01-01") + pd.to_timedelta(DAYS, "D"),
        "mass": RANDOM.permutation(ROWS) * 12.5,
        "town": RANDOM.choice(["Oslo", "New York", "Bern"], ROWS),
        "postcode": RANDOM.choice(["00501", "01234", "94110"], ROWS),
    }
)
Y = (DAYS / 10 + TYPED["mass"] / 100 + 20 * (TYPED["town"] == "Oslo")).to_numpy()
Y = Y + 20 * (TYPED["postcode"] == "01234").to_numpy()
WRITTEN = TYPED.assign(
    day=TYPED["day"].dt.strftime("%d/%m/%Y"),
    mass=[f"{mass:_.1f} kg".replace(".", ",").replace("_", ".") for mass in TYPED["mass"]],
    town=TYPED["town"].where(np.arange(ROWS) % 9 > 0, TYPED["town"].str.upper() + " "),
)
CONTAINERS = {
    "pandas": lambda frame: frame,
    "objects": lambda frame: frame.astype(object),
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "array": lambda frame: frame.to_numpy(object),
    "text array": lambda frame: frame.to_numpy(str),
    "lists": lambda frame: frame.to_numpy(object).tolist(),
}


@functools.cache
def typed_model():
    return Regressor().fit(TYPED, Y)


@functools.cache
def written_model():
    return Regressor().fit(WRITTEN, Y)


@pytest.mark.parametrize("container", CONTAINERS)
def test_written_columns_train_the_model_of_typed_ones(container):
    held = CONTAINERS[container]
    model, expected = Regressor().fit(held(WRITTEN), Y), typed_model().predict(TYPED)
    assert np.abs(expected - Y).mean() < 0.3 * Y.std()
    for frame in (WRITTEN, TYPED):
        assert_array_equal(model.predict(held(frame)), expected)


def test_one_row_is_read_as_among_the_others(tmp_path):
    written_model().save_model(tmp_path / "model.ubj")
    loaded = hb.HornbeamRegressor()
    loaded.load_model(tmp_path / "model.ubj")
    row = int(np.flatnonzero((TYPED["day"].dt.day < 12) & (TYPED["day"].dt.month > 5))[0])
    expected = written_model().predict(TYPED)[[row]]
    for model in (loaded, pickle.loads(pickle.dumps(written_model()))):
        assert_array_equal(model.predict(WRITTEN.iloc[[row], ::-1]), expected)


def test_every_method_reads_its_rows():
    model = written_model()
    assert_array_equal(model.apply(WRITTEN), model.apply(TYPED))
    explained = model.explain(WRITTEN[:5], background=WRITTEN[5:9])
    assert_array_equal(explained.values, model.explain(TYPED[:5], background=TYPED[5:9]).values)
    assert model.score(WRITTEN, Y.astype(str)) == model.score(TYPED, Y)


def test_columns_may_arrive_in_another_type():
    model, expected = typed_model(), typed_model().predict(TYPED)
    for frame in (
        TYPED.astype(str),
        TYPED.astype({"postcode": int, "day": "category"}),
        TYPED.astype({"postcode": float}),
        TYPED.assign(town=WRITTEN["town"].astype("category")),
        TYPED.assign(mass=[mass if mass % 1 else str(mass) for mass in TYPED["mass"]]),
    ):
        assert_array_equal(model.predict(frame), expected)
    with pytest.raises(ValueError, match="'day' holds int64, but held dates"):
        written_model().predict(TYPED.assign(day=20210302))
    with pytest.raises(ValueError, match="row 0: column 'mass' has '3 lb'"):
        written_model().predict(WRITTEN.assign(mass="3 lb"))


def test_an_eval_set_is_read_as_the_training_rows():
    rows = (TYPED["day"].dt.day <= 12).to_numpy()
    scores = [
        Regressor().fit(frame, Y, eval_set=[(frame[rows], Y[rows])]).validation_score_
        for frame in (WRITTEN, TYPED)
    ]
    assert scores[0] == scores[1]


def test_declared_categories_stay_as_they_are():
    frame, y = pd.DataFrame({"x": ["1", "1.0", "2", "02"] * 50}), np.arange(ROWS) % 4
    coded = pl.from_pandas(frame).cast(pl.Categorical)
    for data, given in ((frame.astype("category"), None), (frame, ["c"]), (coded, None)):
        model = Regressor(feature_types=given).fit(data, y)
        assert_allclose(model.predict(frame), y, atol=0.3)


def test_categories_may_mix_numbers_with_text():
    frame, y = pd.DataFrame({"rooms": [1, 2, "studio", None] * 50}), np.arange(ROWS) % 4
    assert_allclose(Regressor().fit(frame, y).predict(frame), y, atol=0.3)


def test_what_cannot_be_read_is_named_and_leaves_the_model():
    model = Regressor().fit(TYPED, Y)
    with pytest.raises(ValueError, match="column 'mass' has '~.*drop it"):
        model.fit(TYPED.assign(mass="~" + TYPED["mass"].astype(str)), Y)
    assert_array_equal(model.predict(TYPED), typed_model().predict(TYPED))


def test_classes_that_differ_in_case_are_one_class():
    clean = np.where(np.median(Y) < Y, "yes", "no")
    labels = np.where(np.arange(ROWS) % 5 > 0, clean, np.char.upper(clean))
    model = Classifier(class_weight={"yes": 2}).fit(WRITTEN, labels, eval_set=[(WRITTEN, labels)])
    assert model.classes_.tolist() == ["no", "yes"]
    assert model.score(WRITTEN, labels) == model.score(TYPED, clean) > 0.9
    assert_array_equal(model.predict_proba(WRITTEN), model.predict_proba(TYPED))
    assert len(Classifier().fit(TYPED, pd.Categorical(labels)).classes_) == 4


def test_rows_of_units_and_sums_are_left_out():
    table = TYPED.assign(y=Y).astype(str)
    units = pd.DataFrame([{"mass": "kg", "y": "EUR"}])
    sums = pd.DataFrame([{"day": "Total", "mass": str(TYPED["mass"].sum()), "y": f"{Y.sum():.2f}"}])
    table = pd.concat([units, table, sums])[table.columns]
    x, expected = table.drop(columns="y"), typed_model().predict(TYPED)
    with pytest.warns(UserWarning, match="the last row sums"):
        model = Regressor().fit(x, table["y"], sample_weight=np.ones(ROWS + 2))
    assert_array_equal(model.predict(x)[1:-1], expected)

    numbers = np.column_stack([DAYS, Y])
    summed = np.vstack([numbers, numbers.sum(axis=0)])
    models = (Regressor().fit(each[:, :1], each[:, 1]) for each in (numbers, summed))
    assert_array_equal(*(model.predict(numbers[:, :1]) for model in models))


def test_one_table_trains_one_model_either_way(run):
    WRITTEN.assign(y=Y).to_csv("data.csv", index=False)
    WRITTEN.assign(y=Y).to_parquet("data.parquet")
    ours = hb.HornbeamRegressor(effort=0.01, n_models=1, n_jobs=1).fit(WRITTEN, Y)
    ours.save_model("python.ubj")
    expected = ours.predict(TYPED)
    rows = (TYPED["day"].dt.day <= 12).to_numpy()
    WRITTEN[rows].to_csv("short.csv", index=False)
    run("predict python.ubj short.csv --output out.parquet")
    assert_array_equal(pd.read_parquet("out.parquet")["prediction"], expected[rows])
    for data in ("data.csv", "data.parquet"):
        run(f"train {data} --label y --model m.ubj --effort 0.01 --models 1 --set nthread=1")
        ours.load_model("m.ubj")
        assert_array_equal(ours.predict(WRITTEN[rows]), expected[rows])


def test_the_record_holds_no_cells():
    frame = WRITTEN.assign(email=[f"person{row}@example.org" for row in range(ROWS)])
    record = Regressor().fit(frame, Y).get_booster().attr("hornbeam_reading")
    assert not any(cell in record for cell in frame.to_numpy().flat)


@pytest.mark.parametrize(("version", "mass"), [(1, "7,5"), (2, "7,5 kg")])
def test_each_version_of_the_record(run, version, mass):
    path = FIXTURES / f"command/reading-{version}.json"
    rows = pd.DataFrame(
        {"mass": [mass, "-1"], "town": ["NA", "OSLO"], "day": ["02/03/2021", "13/06/2021"]}
    )
    rows.to_csv("rows.csv", index=False, sep=";")
    assert run("predict", path, "rows.csv", "--output", "-").split() == ["prediction", "3", "4"]
    model = hb.HornbeamRegressor()
    model.load_model(path)
    assert model.predict(rows).tolist() == model.predict(rows.assign(mass=[7.5, -1])).tolist()
    assert model.predict(rows).tolist() == [3, 4]


def test_a_model_with_no_record_keeps_its_spellings():
    model = hb.HornbeamRegressor()
    model.load_model(FIXTURES / "estimators/tuned-text-1.json")
    rows = pd.DataFrame({"code": ["10", "20", "Oslo", "OSLO", "oslo"], "size": [*"12121"]})
    assert_array_equal(model.predict(rows), model.get_booster().inplace_predict(rows))


def test_a_model_with_no_record_still_takes_codes():
    codes = (DAYS % 3)[:, np.newaxis]
    model = Regressor(feature_types=["c"]).fit(codes, Y)
    assert_array_equal(model.predict(codes[:1].astype(str)), model.predict(codes[:1]))


def test_numbers_give_the_same_bytes_in_lists_and_arrays():
    x = DAYS[:, np.newaxis] / 2
    models = Regressor().fit(x, Y), Regressor().fit(x.tolist(), pd.Series(Y))
    assert len({bytes(model.get_booster().save_raw()) for model in models}) == 1


def test_arrays_of_numbers_load_no_reader():
    code = (
        "import sys, numpy as np, hornbeam as hb\n"
        "x = np.arange(50.0)[:, None]\n"
        "hb.HornbeamRegressor(effort=0.01, n_jobs=1).fit(x, x[:, 0]).score(x, x[:, 0])\n"
        "assert 'hornbeam._inputs.text' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(hb.__file__).parents[1])
