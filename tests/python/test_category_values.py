"""Categories match by value in every container and numeric type, or the call refuses."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from batches import Batches
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

LEVELS = {
    "small integers": np.array([1, 2, 3]),
    "unordered integers": np.array([30, -10, 20], np.int16),
    "counting": np.array([0, 1, 2]),
    "fractions": np.array([1.0, 1.5, 2.0]),
    "tenths": np.array([0.1, 0.2, 0.3]),
    "float32 tenths": np.array([0.1, 0.2, 0.3], np.float32),
    "booleans": np.array([True, False]),
}
LARGE_LEVELS = {
    "ten digits": 4_000_000_000 + np.arange(3),
    "nineteen digits": 2**62 + np.arange(3),
    "times": np.array(["2024-01-01T00:00:01", "2024-01-01T00:00:02", "2024-01-02"], "M8[s]"),
}


def categorical(values, levels=None):
    return pd.DataFrame({"c": pd.Categorical(values, levels)})


def trained(levels, rounds=1):
    """It predicts ten times one more than a level's position, and 0 for a missing value."""
    codes = np.tile(np.arange(-1, len(levels)), 20)
    frame = pd.DataFrame({"c": pd.Categorical.from_codes(codes, levels)})
    params = {"eta": 1, "lambda": 0, "nthread": 1}
    return hb.train(params, hb.DMatrix(frame, 10 * (codes + 1)), rounds)


def scores_of(levels):
    return 10.0 * np.arange(1, len(levels) + 1)


def check(predicted, expected):
    assert_allclose(predicted, expected, atol=1e-3)


def sparse(column):
    rows = len(column)
    return scipy.sparse.csr_array((column, np.zeros(rows, np.int32), np.arange(rows + 1)))


def polars_frame(column):
    return pytest.importorskip("polars").from_arrow(pa.table({"c": column}))


CONTAINERS = {
    "array": lambda column: column[:, None],
    "pandas": lambda column: pd.DataFrame({"c": column}),
    "categorical": categorical,
    "arrow": lambda column: pa.table({"c": column}),
    "arrow dictionary": lambda column: pa.table({"c": pa.array(column).dictionary_encode()}),
    "polars": polars_frame,
    "objects": lambda column: column.astype(object)[:, None],
    "lists": lambda column: column[:, None].tolist(),
}


@pytest.mark.parametrize("container", CONTAINERS)
@pytest.mark.parametrize("name", [*LEVELS, *LARGE_LEVELS])
def test_a_row_scores_by_value_alone_and_in_a_batch(name, container, device):
    levels, wrap = (LEVELS | LARGE_LEVELS)[name], CONTAINERS[container]
    booster = trained(levels)
    booster.set_param("device", device)
    check(booster.inplace_predict(wrap(levels[::-1])), scores_of(levels)[::-1])
    for row, score in enumerate(scores_of(levels)):
        check(booster.inplace_predict(wrap(levels[row : row + 1])), [score])
    check(booster.shap_values(wrap(levels)).sum(axis=1), scores_of(levels))


@pytest.mark.gpu
def test_an_array_on_a_gpu_is_matched_by_value():
    cupy = pytest.importorskip("cupy")
    check(trained([3, 5, 7]).inplace_predict(cupy.array([[7], [3], [9]])).get(), [30, 10, 0])


@pytest.mark.parametrize("container", [*CONTAINERS, "sparse"])
@pytest.mark.parametrize("name", LEVELS)
def test_matrices_are_matched_by_value(name, container, tmp_path):
    levels = LEVELS[name]
    booster, expected = trained(levels), scores_of(levels)
    data = (CONTAINERS | {"sparse": sparse})[container](levels)
    options = {"label": expected, "feature_names": ["c"]}
    reference = hb.QuantileDMatrix(categorical(levels, levels))
    for matrix in (
        hb.DMatrix(data, **options),
        hb.DMatrix(data, cache_dir=tmp_path, **options),
        hb.QuantileDMatrix(data, ref=reference, **options),
    ):
        check(booster.predict(matrix), expected)
        check(booster.predict(matrix, pred_contribs=True).sum(axis=1), expected)
        assert float(booster.eval(matrix).rpartition(":")[2]) < 1e-3


@pytest.mark.parametrize("wrap", [categorical, CONTAINERS["pandas"], CONTAINERS["array"]])
@pytest.mark.parametrize(
    ("levels", "given", "expected"),
    [
        ([0.1, 0.2], np.float32([0.2, 0.1, 0.7]), [20, 10, 0]),
        (np.float32([0.1, 0.2]), [0.2, 0.1, 0.7], [20, 10, 0]),
        ([1.0, 1.5, 2.0], [2, 1, 9], [30, 10, 0]),
        ([1, 2], [2.0, 1.5, np.nan], [20, 0, 0]),
        (np.uint64([2**63, 2**63 + 1]), np.uint64([2**63 + 1]), [20]),
        ([False, True], [1, 0], [20, 10]),
        ([0, 1], [True, False], [20, 10]),
        (["10", "20", "A1"], [20, 10, 99], [20, 10, 0]),
        (["01234", "99999"], [1234], [10]),
        ([10, 20], ["20", "10", "99"], [20, 10, 0]),
        ([1.0, 1.5], ["1", "1.5"], [10, 20]),
        (["7", "007", "x"], ["007", "7", "07"], [20, 10, 0]),
        (["1.1", "1.2"], ["1.10"], [0]),
    ],
    ids=str,
)
def test_the_type_of_a_value_does_not_matter(levels, given, expected, wrap):
    check(trained(levels).inplace_predict(wrap(np.asarray(given))), expected)


@pytest.mark.parametrize(
    ("levels", "data", "message"),
    [
        ([1, 2, 3], np.array([[0], [1], [2]]), "could be the code"),
        ([10, 20, 30], np.array([[1]]), "could be the code"),
        ([0.5, 1.5], np.array([[1]]), "could be the code"),
        (["7", "007"], pd.DataFrame({"c": [7]}), "several categories"),
        (LARGE_LEVELS["ten digits"], np.float32([[4e9]]), "float32"),
        ([1, 2], pd.DataFrame({"c": ["Oslo"]}), "integer categories"),
        (["a", "b"], pd.DataFrame({"c": [1]}), "must be categorical"),
        (["a", "b"], categorical([1]), "text categories"),
        (LARGE_LEVELS["times"], categorical([datetime.date(2024, 1, 2)]), "integer categories"),
    ],
)
def test_a_guess_is_refused(levels, data, message):
    with pytest.raises(ValueError, match=f"column 'c'.*{message}"):
        trained(levels).inplace_predict(data)


@pytest.mark.filterwarnings("ignore:float32 merges")
def test_a_matrix_that_has_lost_the_values_is_refused():
    levels = LARGE_LEVELS["ten digits"]
    with pytest.raises(ValueError, match="DMatrix keeps float32"):
        trained(levels).predict(hb.DMatrix(pd.DataFrame({"c": levels})))
    with pytest.raises(ValueError, match="QuantileDMatrix"):
        trained([1, 2, 3]).predict(hb.QuantileDMatrix(pd.DataFrame({"c": [1, 2, 3]})))


def test_a_model_of_numbers_refuses_categories():
    booster = hb.train({}, hb.DMatrix([[1], [2], [3]] * 9, [1, 2, 3] * 9), 1)
    with pytest.raises(ValueError, match="must be numeric"):
        booster.inplace_predict(categorical([3]))


def test_a_model_of_codes_refuses_text_whose_codes_depend_on_the_batch():
    booster = hb.train({}, hb.DMatrix([[0], [1]] * 9, [1, 2] * 9, feature_types="c"), 1)
    assert booster.inplace_predict(categorical(["b"], ["a", "b"])) == booster.inplace_predict([[1]])
    with pytest.raises(ValueError, match="only by their codes"):
        booster.inplace_predict(pd.DataFrame({"c": ["b"]}))


def test_codes_are_taken_where_they_cannot_be_values():
    codes = np.array([[2], [0], [1]])
    for levels in (["b", "a", "c"], ["10", "20", "A1"]):
        booster = trained(levels)
        check(booster.inplace_predict(codes), [30, 10, 20])
        check(booster.inplace_predict(codes[:1].astype(object)), [30])
        check(
            booster.predict(hb.DMatrix(codes, feature_names=["c"], feature_types="c")), [30, 10, 20]
        )


@pytest.mark.parametrize("estimator", [hb.XGBRegressor, hb.HornbeamRegressor])
def test_estimators_score_an_array_as_its_frame(estimator):
    frame = pd.DataFrame(
        {"store": pd.Categorical(np.arange(600) % 60 + 1), "x": np.arange(600) % 7}
    )
    label = np.arange(600) % 60 % 3 * 10.0
    model = estimator(n_jobs=1, n_estimators=10).fit(
        frame, label, eval_set=[(frame.to_numpy(), label)], verbose=False
    )
    expected = model.predict(frame)
    assert expected.std() > 1
    assert_array_equal(model.predict(frame.to_numpy()), expected)
    assert_array_equal(model.predict(frame.to_numpy()[5:6]), expected[5:6])
    assert_array_equal(model.predict(frame.astype(int)), expected)


def test_no_cell_of_an_array_of_objects_changes_the_meaning_of_another():
    rows = np.array([["10", 1], ["20", 2], ["A1", 3], ["010", 4]] * 50, dtype=object)
    model = hb.XGBRegressor(n_jobs=1, n_estimators=20).fit(rows, np.arange(200) % 4 * 10.0)
    batch = np.array([*rows[:4], ["0", 1], ["nan", None], [None, "2"]], dtype=object)
    alone = [model.predict(row[None])[0] for row in batch]
    assert_array_equal(model.predict(batch), alone)
    assert_allclose(alone[:4], [0, 10, 20, 30], atol=0.1)


@pytest.mark.parametrize(
    ("levels", "more", "expected"),
    [
        ([1, 2], [2.0, 2.5], ["1.0", "2.0", "2.5"]),
        ([1.0, 1.5], [1, 3], ["1.0", "1.5", "3.0"]),
        ([1, 2], ["2", "3"], [1, 2, 3]),
        (["1", "a"], [1, 3], ["1", "a", "3"]),
    ],
    ids=str,
)
def test_training_goes_on_with_categories_of_another_type(levels, more, expected):
    data = hb.DMatrix(categorical(more * 20), [70, 80] * 20)
    booster = hb.train({"eta": 1, "lambda": 0}, data, 1, xgb_model=trained(levels))
    assert booster.get_categories().to_arrow()[0][1].to_pylist() == expected
    check(booster.inplace_predict(categorical(more)), [70, 80])


@pytest.mark.parametrize("data", [pd.DataFrame({"c": [1, 2]}), np.array([[1], [2]])])
def test_training_does_not_go_on_with_plain_numbers(data):
    with pytest.raises(ValueError, match="further, column 'c'"):
        hb.train({}, hb.DMatrix(data, [1, 2], feature_names=["c"]), 1, xgb_model=trained([1, 2]))


def test_batches_of_whole_and_of_fractional_categories_make_one_column():
    parts = [[1.0, 2.0], [1.0, 1.5], [3.0, 2.0]]
    batches = Batches([{"data": categorical(part), "label": part} for part in parts])
    whole = hb.DMatrix(categorical(np.ravel(parts)), np.ravel(parts))
    assert hb.train({}, hb.QuantileDMatrix(batches)).save_raw() == hb.train({}, whole).save_raw()


def test_batches_with_new_categories_give_the_model_of_the_whole():
    rng = np.random.default_rng(0)
    whole = pd.DataFrame({"c": (np.arange(900) // 9 + rng.integers(0, 9, 900)).astype(str)})
    whole["x"], label = rng.random(900), rng.random(900)
    orders = [["c", "x"], ["x", "c"]] * 15
    parts = [
        {"data": whole[order][30 * n :][:30], "label": label[30 * n :][:30]}
        for n, order in enumerate(orders)
    ]
    expected = hb.train({}, hb.DMatrix(whole, label), 3).save_raw()
    assert hb.train({}, hb.QuantileDMatrix(Batches(parts)), 3).save_raw() == expected


@pytest.mark.parametrize("wrap", [lambda frame: frame, pa.Table.from_pandas])
@pytest.mark.parametrize("levels", [np.arange(1000) * 3, np.arange(1000).astype(str)])
def test_a_row_may_carry_many_categories(levels, wrap):
    frame, label = categorical(levels, levels), np.arange(1000) % 7
    codes = hb.DMatrix(np.arange(1000)[:, None], label, feature_types="c")
    for training in (hb.DMatrix(frame, label), codes):
        booster = hb.train({}, training, 20)
        expected = booster.inplace_predict(frame)
        for row in range(500, 507):
            assert booster.inplace_predict(wrap(frame[row : row + 1])) == expected[row]


def test_a_named_model_refuses_a_matrix_without_names():
    frame = pd.DataFrame(np.random.default_rng(0).random((100, 2)), columns=["a", "b"])
    named, unnamed = hb.DMatrix(frame, frame["a"]), hb.DMatrix(frame.to_numpy(), frame["a"])
    booster = hb.train({}, named, 2)
    for call in (
        lambda: booster.predict(unnamed),
        lambda: booster.predict(unnamed, pred_contribs=True),
        lambda: booster.eval(unnamed),
        lambda: hb.train({}, unnamed, 1, xgb_model=booster),
        lambda: hb.train({}, named, 1, evals=[(unnamed, "rows")]),
    ):
        with pytest.raises(ValueError, match="did not contain feature names"):
            call()
    expected = booster.predict(named)
    assert_array_equal(booster.predict(unnamed, validate_features=False), expected)
    assert_array_equal(booster.inplace_predict(frame.to_numpy()), expected)
    assert_array_equal(hb.train({}, unnamed, 2).predict(named), expected)
