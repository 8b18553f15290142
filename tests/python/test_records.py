"""Dicts, lists of dicts, pandas rows and frames of one row give what the whole frame gives."""

import datetime
import decimal
import functools
import types

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import hornbeam as hb
from hornbeam._model import booster as booster_module

ROWS = 600
RNG = np.random.default_rng(3)
FRAME = pd.DataFrame(
    {
        "size": np.where(RNG.random(ROWS) < 0.1, np.nan, RNG.standard_normal(ROWS)),
        "small": RNG.standard_normal(ROWS).astype(np.float32),
        "rooms": RNG.integers(-1, 5, ROWS),
        "sunny": RNG.random(ROWS) < 0.5,
        "town": pd.Categorical(RNG.choice(["Ayr", "Bath", "Zoë", None], ROWS)),
        "store": pd.Categorical(RNG.choice([-1, 2, 10**12], ROWS)),
        "dose": pd.Categorical(RNG.choice([0.1, 1.5, 2.0], ROWS)),
        "code": pd.Categorical(RNG.choice(["007", "7", "x"], ROWS)),
    }
)
Y = np.nan_to_num(FRAME["size"]) + FRAME["small"] + FRAME["rooms"] + FRAME["sunny"]
Y += sum(np.sin(1 + 2 * FRAME[name].cat.codes) for name in FRAME.select_dtypes("category"))
DATED = FRAME.assign(day=pd.Timestamp("2024-01-01") + pd.to_timedelta(Y.round(), unit="D"))
QUICK = {"n_estimators": 20, "max_depth": 4}
MODELS = {
    "regressor": lambda: hb.XGBRegressor(**QUICK).fit(FRAME, Y),
    "marker": lambda: hb.XGBRegressor(**QUICK, missing=-1).fit(FRAME, Y),
    "classes": lambda: hb.XGBClassifier(**QUICK).fit(
        FRAME, np.where(Y > 3, "a", np.where(Y > 1, "b", "c"))
    ),
    "dates": lambda: hb.XGBRegressor(**QUICK).fit(DATED, Y),
    "tuned": lambda: hb.HornbeamClassifier().fit(FRAME.drop(columns="dose"), Y > 2),
    "tuned dates": lambda: hb.HornbeamRegressor().fit(DATED, Y),
    "far from zero": lambda: hb.HornbeamRegressor().fit(FRAME, 1e9 + Y),
}
FORMS = {
    "frame": lambda frame, row: frame.iloc[[row]],
    "series": lambda frame, row: frame.iloc[row],
    "dict": lambda frame, row: frame.to_dict("records")[row],
    "NumPy's scalars": lambda frame, row: {name: frame[name].iloc[row] for name in frame},
    "reversed": lambda frame, row: {"id": [1], **frame.iloc[:, ::-1].to_dict("records")[row]},
    "mapping": lambda frame, row: types.MappingProxyType(frame.to_dict("records")[row]),
    "list": lambda frame, row: frame.iloc[[row]].to_dict("records"),
}


@functools.cache
def model(name):
    return MODELS[name]()


def calls(name):
    own = model(name)
    return [
        own.predict,
        getattr(own, "predict_proba", own.apply),
        own.get_booster().inplace_predict,
    ]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", MODELS)
def test_one_row(name, form):
    frame = (DATED if "dates" in name else FRAME).head(25)
    for predict in calls(name):
        rows = [predict(FORMS[form](frame, row)) for row in range(len(frame))]
        assert_array_equal(np.concatenate(rows), predict(frame), strict=True)


@pytest.mark.parametrize("name", MODELS)
def test_many_rows(name):
    frame = (DATED if "dates" in name else FRAME).head(60)
    series = [row for _, row in frame.iterrows()]
    for predict in calls(name):
        for rows in (frame.to_dict("records"), frame.to_dict("list"), dict(frame), series):
            assert_array_equal(predict(rows), predict(frame), strict=True)


def outcome(predict, rows):
    try:
        return predict(rows)[0].tolist()
    except ValueError:
        return "refused"


CELLS = [None, np.nan, pd.NA, True, -1, 7, 2.0, 1.5, np.float32(0.1), 1e300, 2**70, 10**12]
CELLS += ["Bath", " bath", "Oslo", "7", "2.0", "n/a", "", decimal.Decimal("1.5")]
CELLS += [datetime.datetime(2024, 1, 2), np.timedelta64(2, "D")]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["regressor", "marker", "tuned"])
def test_any_cell_means_the_same_alone_and_in_a_frame(name):
    row = FRAME.to_dict("records")[0]
    for predict in calls(name)[::2]:
        for column in FRAME:
            for cell in CELLS:
                changed = row | {column: cell}
                frame = pd.DataFrame([changed] * 2)
                expected = outcome(predict, frame)
                for rows in (changed, [changed] * 2, frame.head(1)):
                    assert outcome(predict, rows) == expected, (column, cell)


@pytest.mark.parametrize("form", ["frame", "series", "dict", "reversed", "list"])
@pytest.mark.parametrize("name", ["classes", "tuned"])
def test_a_plain_row_needs_no_table(name, form, monkeypatch):
    expected = model(name).predict_proba(FRAME)[:1]
    monkeypatch.delattr(booster_module, "prediction_table")
    assert_array_equal(model(name).predict_proba(FORMS[form](FRAME, 0)), expected)


@pytest.mark.parametrize("name", ["regressor", "tuned"])
def test_faults_name_their_cause(name):
    row = FRAME.to_dict("records")[0]
    short = {key: value for key, value in row.items() if key != "rooms"}
    for predict in calls(name):
        for rows in (short, [short, row], pd.Series(short), pd.DataFrame([short])):
            with pytest.raises(ValueError, match="no column 'rooms'"):
                predict(rows)
        with pytest.raises(ValueError, match="row 1 has no 'rooms'"):
            predict([row, short])
        with pytest.raises(TypeError, match="row 1 is a list"):
            predict([row, list(row.values())])
        with pytest.raises(ValueError, match="'rooms'"):
            predict(row | {"rooms": "many"})
        with pytest.raises(ValueError, match="'rooms'"):
            predict(row | {"rooms": [1, 2]})
        with pytest.raises(ValueError, match="'rooms' is a duplicate"):
            predict(pd.Series([*row.values(), 1], [*row, "rooms"]))
    with pytest.raises(ValueError, match="'rooms' must be numeric"):
        model("regressor").predict(FRAME.head(1).astype({"rooms": "category"}))


def test_keys_that_are_not_text():
    frame = pd.DataFrame(RNG.standard_normal((50, 3)))
    fitted = hb.XGBRegressor(**QUICK).fit(frame, frame[0] - frame[2])
    for row in (frame.iloc[0], frame.iloc[0].to_dict(), frame.iloc[0, ::-1]):
        assert fitted.predict(row) == fitted.predict(frame)[0]


def test_a_model_without_names_takes_a_series_but_no_dict():
    frame = FRAME[["size", "small"]]
    fitted = hb.XGBRegressor(**QUICK).fit(frame.to_numpy(), Y)
    assert fitted.predict(frame.iloc[1]) == fitted.predict(frame)[1]
    with pytest.raises(ValueError, match="no column names"):
        fitted.predict(frame.iloc[1].to_dict())


def test_a_series_is_the_column_of_a_model_with_one():
    fitted = hb.XGBRegressor(**QUICK).fit(FRAME[["small"]], Y)
    expected = fitted.predict(FRAME[["small"]])
    assert_array_equal(fitted.predict(FRAME["small"]), expected)
    assert_array_equal(fitted.predict(FRAME["small"].rename(index=str)), expected)
    for row in (FRAME.iloc[4], FRAME[["small"]].iloc[4], {"small": FRAME["small"][4]}):
        assert_array_equal(fitted.predict(row), expected[4:5])


def test_categories_that_are_known_by_code():
    frame = FRAME[["small", "rooms"]].assign(rooms=FRAME["rooms"] + 1)
    fitted = hb.XGBRegressor(**QUICK, feature_types=["q", "c"]).fit(frame, Y)
    for predict in (fitted.predict, fitted.get_booster().inplace_predict):
        assert_array_equal(predict(frame.to_dict("records")), fitted.predict(frame))
        assert_array_equal(predict(frame.to_dict("records")[0]), fitted.predict(frame)[:1])


def test_explanations():
    booster, frame = model("regressor").get_booster(), FRAME.head(3)
    assert_array_equal(booster.shap_values(frame.to_dict("records")), booster.shap_values(frame))
    assert_array_equal(
        model("tuned").explain(frame.iloc[0]).values, model("tuned").explain(frame).values[:1]
    )
