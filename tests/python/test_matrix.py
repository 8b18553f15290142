import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import Batches
from environments import pages_of
from hypothesis import given, settings
from hypothesis import strategies as st

import hornbeam as hb
from hornbeam.core import XGBoostError

RNG = np.random.default_rng(2)
X = RNG.standard_normal((60, 3)).astype(np.float32)
X[RNG.random(X.shape) < 0.2] = np.nan
Y = RNG.standard_normal(60).astype(np.float32)
KINDS = pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])


def dense(matrix):
    data = matrix.get_data().tocoo()
    cells = np.full(data.shape, np.nan, np.float32)
    cells[data.row, data.col] = data.data
    return cells


def model_of(matrix, **params):
    return hb.train({"min_child_weight": 0, **params}, matrix, 3).save_raw()


@KINDS
def test_shape_and_values(kind):
    matrix = kind(X)
    assert (matrix.num_row(), matrix.num_col()) == X.shape
    assert matrix.num_nonmissing() == np.isfinite(X).sum()
    np.testing.assert_array_equal(dense(matrix), X)


@KINDS
def test_the_matrix_does_not_follow_its_inputs(kind):
    x, y = X.copy(), Y.copy()
    matrix = kind(x, y)
    x[:], y[:] = 0, 0
    matrix.get_label()[:] = 0
    assert model_of(matrix) == model_of(hb.DMatrix(X, Y))


@KINDS
def test_fields_come_back(kind):
    pair = np.column_stack([Y, -Y])
    matrix = kind(X, pair, base_margin=pair.ravel(), group=[25, 35], weight=[2, 3])
    matrix.set_info(label_lower_bound=Y, feature_weights=[1, 0, 2])
    np.testing.assert_array_equal(matrix.get_label(), pair)
    np.testing.assert_array_equal(matrix.get_base_margin(), pair)
    np.testing.assert_array_equal(matrix.get_float_info("label_lower_bound"), Y)
    assert matrix.get_float_info("label_upper_bound").shape == (0,)
    assert matrix.get_float_info("feature_weights").tolist() == [1, 0, 2]
    assert matrix.get_weight().tolist() == [2, 3]
    assert matrix.get_group().tolist() == [25, 35]
    matrix.set_uint_info("group_ptr", [0, 10, 60])
    assert matrix.get_uint_info("group_ptr").tolist() == [0, 10, 60]
    matrix.set_base_margin([])
    assert matrix.get_base_margin().size == 0


def test_large_query_ids_stay_apart():
    qid = np.repeat([2**60 + 1, 2**60, 7], 20)
    assert hb.DMatrix(X, qid=qid).get_group().tolist() == [20, 20, 20]


def with_value(value, row=17):
    return np.where(np.arange(60) == row, value, 1.0)


@KINDS
@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"label": with_value(np.nan)}, "label is NaN at row 17"),
        ({"label": with_value(1e300)}, "label is inf at row 17"),
        ({"label": np.column_stack([Y, with_value(np.nan)])}, "row 17, column 1"),
        ({"label": Y[:59]}, "label has length 59, but the data has 60 rows"),
        ({"label": np.tile(Y, 2)}, "label has length 120"),
        ({"weight": with_value(-1)}, "weight is -1 at row 17"),
        ({"weight": with_value(np.nan)}, "weight is NaN at row 17"),
        ({"weight": np.ones((60, 2))}, "weight must have one column"),
        ({"base_margin": with_value(np.inf)}, "base_margin is inf at row 17"),
        ({"label_upper_bound": with_value(np.nan)}, "label_upper_bound is NaN at row 17"),
        ({"feature_weights": [1, 2]}, "feature_weights has length 2"),
        ({"feature_weights": [1, -2, 1]}, "feature_weights is -2 for column 1"),
        ({"group": [30, 29]}, "add up to 59"),
        ({"group": [-1, 61]}, "group 0 has size -1"),
        ({"qid": with_value(2)}, "qid 1 comes back at row 18"),
        ({"qid": with_value(np.nan)}, "qid at row 17"),
        ({"qid": np.ones(60), "group": [60]}, "either group or qid"),
        ({"data_split_mode": 2}, "data_split_mode"),
    ],
)
def test_bad_fields_are_named(kind, fields, message):
    with pytest.raises(XGBoostError, match=message):
        kind(X, **fields)


def test_a_refused_change_changes_nothing():
    matrix = hb.DMatrix(X, Y)
    with pytest.raises(XGBoostError, match="weight"):
        matrix.set_info(label=-Y, weight=with_value(-1))
    np.testing.assert_array_equal(matrix.get_label(), Y)


def test_weights_may_come_before_their_queries():
    matrix = hb.DMatrix(X, Y > 0, weight=[1, 2])
    with pytest.raises(XGBoostError, match="weight has length 2, but the data has 60 rows"):
        model_of(matrix, objective="rank:ndcg")
    matrix.set_group([20, 40])
    at_once = hb.DMatrix(X, Y > 0, weight=[1, 2], group=[20, 40])
    assert model_of(matrix, objective="rank:ndcg") == model_of(at_once, objective="rank:ndcg")


def test_bins_follow_max_bin_weights_and_types():
    codes = np.nan_to_num(X * 3).round() % 5
    matrix = hb.DMatrix(codes, Y)
    model_of(matrix)
    assert model_of(matrix, max_bin=3) == model_of(hb.DMatrix(codes, Y), max_bin=3)
    weight = codes[:, 0] > 2
    matrix.set_weight(weight)
    assert model_of(matrix, max_bin=3) == model_of(hb.DMatrix(codes, Y, weight=weight), max_bin=3)
    matrix.feature_types = "c"
    fresh = hb.DMatrix(codes, Y, weight=weight, feature_types="c")
    assert model_of(matrix, max_bin=3) == model_of(fresh, max_bin=3)


@KINDS
def test_names_and_types(kind):
    matrix = kind(X, Y)
    assert matrix.feature_names is None and matrix.feature_types is None
    matrix.set_info(feature_names=["a", "b<", "東"], feature_types=["q", "int", "float"])
    booster = hb.train({}, matrix, 1)
    assert booster.feature_names == matrix.feature_names == ["a", "b<", "東"]
    assert booster.feature_types == ["q", "int", "float"]
    for names, message in [(["a"], "length 1"), (["a", "b", "a"], "'a'"), ([1, 2, 3], "strings")]:
        with pytest.raises(XGBoostError, match=message):
            matrix.feature_names = names
    matrix.feature_names = None
    assert matrix.feature_names is None


def test_types_that_the_stored_values_cannot_follow_are_refused():
    with pytest.raises(XGBoostError, match="categorical"):
        hb.QuantileDMatrix(X).feature_types = "c"
    with pytest.raises(XGBoostError, match="column 'town'"):
        hb.DMatrix(pd.DataFrame({"town": ["a", "b"]})).feature_types = ["q"]


def test_categories():
    frame = pd.DataFrame({"a": ["y", "x"], "b": [1.0, 2], "c": pd.Categorical(np.int8([7, 3]))})
    matrix = hb.DMatrix(frame, [0, 1])
    for owner in (matrix, hb.train({}, matrix, 1)):
        found = dict(owner.get_categories(export_to_arrow=True).to_arrow())
        assert (found["a"].to_pylist(), found["c"].to_pylist()) == (["x", "y"], [3, 7])
        assert found["b"] is None
    assert hb.DMatrix(X).get_categories().empty()
    assert hb.DMatrix(frame, feature_types=matrix.get_categories()).feature_types[0] == "c"


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.lists(st.integers(0, 59), max_size=80), st.booleans())
def test_a_slice_equals_a_matrix_of_those_rows(rows, sparse):
    x = scipy.sparse.csr_matrix(np.nan_to_num(X)) if sparse else X
    y, weight = np.column_stack([Y, -Y]), np.abs(Y)
    part = hb.DMatrix(x, y, weight=weight, feature_names=list("abc")).slice(rows)
    np.testing.assert_array_equal(dense(part), X[rows])
    if rows:
        direct = hb.DMatrix(x[rows], y[rows], weight=weight[rows], feature_names=list("abc"))
        assert model_of(part) == model_of(direct)


@pytest.mark.parametrize("kind", [hb.QuantileDMatrix, hb.ExtMemQuantileDMatrix])
@pytest.mark.parametrize("columns", [slice(None), slice(40), slice(40, None)], ids=str)
def test_a_binned_slice_equals_those_rows_binned_alike(kind, columns, device):
    # Byte, short and sparse columns, in several groups and pages.
    random = np.random.default_rng(0)
    x = random.standard_normal((900, 80))
    x[:, :36] = x[:, :36].round()
    x[:, 40:][random.random((900, 40)) < 0.95] = np.nan
    x, y = x[:, columns], np.nansum(x, axis=1)
    with pages_of(200):
        whole = kind(x, label=y, max_bin=400)
        for count in (0, 1, 1100):
            rows = random.integers(0, 900, count)
            part = whole.slice(rows)
            np.testing.assert_array_equal(dense(part), dense(whole)[rows])
        direct = hb.QuantileDMatrix(x[rows], y[rows], max_bin=400, ref=whole)
    assert model_of(part, max_bin=400, device=device) == model_of(direct, max_bin=400)


def test_slices_that_are_refused():
    for rows, message in [([60], "row 60"), ([-1], "row -1"), ([0.5], "rindex")]:
        for kind in (hb.DMatrix, hb.QuantileDMatrix):
            with pytest.raises(XGBoostError, match=message):
                kind(X).slice(rows)
    grouped = hb.DMatrix(X, group=[30, 30], weight=[1, 2])
    with pytest.raises(XGBoostError, match="allow_groups"):
        grouped.slice([0])
    part = grouped.slice([0, 1], allow_groups=True)
    assert part.get_group().size == part.get_weight().size == 0


def test_quantile_cuts():
    matrix = hb.DMatrix(np.array([[1, 0], [2, 1], [4, 2]]), [0, 1, 2], feature_types=["q", "c"])
    with pytest.raises(XGBoostError, match="trained on"):
        matrix.get_quantile_cut()
    model_of(matrix)
    starts, cuts = matrix.get_quantile_cut()
    assert starts.tolist() == [0, 4, 7]
    assert cuts.tolist() == [-np.inf, 2, 4, np.inf, 0, 1, 2]


@KINDS
def test_a_reference_lends_its_bins_columns_and_categories(kind):
    towns = np.array(["a", "b", "c", "d", "e"])[np.arange(60) % 5]
    training = kind(pd.DataFrame({"x": Y, "town": towns}), Y + np.arange(60) % 5)
    booster = hb.train({}, training, 5)
    other = pd.DataFrame({"town": ["e", "new", "b", "b"], "x": [0.01, 0.3, -50, 50]})
    binned = hb.QuantileDMatrix(other, ref=training)
    np.testing.assert_array_equal(binned.get_quantile_cut()[1], training.get_quantile_cut()[1])
    np.testing.assert_array_equal(booster.predict(binned), booster.inplace_predict(other))


def test_max_bin_must_agree():
    matrix = hb.QuantileDMatrix(X, Y, max_bin=8)
    with pytest.raises(XGBoostError, match="max_bin is 256, but .* 8"):
        model_of(matrix)
    with pytest.raises(XGBoostError, match="max_bin is 9, but ref"):
        hb.QuantileDMatrix(X, ref=matrix, max_bin=9)
    with pytest.raises(XGBoostError, match="max_bin must be"):
        hb.QuantileDMatrix(X, max_bin=1)


def test_batches_with_their_own_dictionaries_and_cut_queries():
    frame = pd.DataFrame({"x": Y, "town": np.repeat(["z", "m", "a", "q", "b", "c"], 10)})
    label, qid = np.arange(60) % 7 // 3, np.arange(60) // 15
    cuts = [slice(0, 0), slice(0, 1), slice(1, 22), slice(22, 22), slice(22, 60)]
    parts = [{"data": frame[cut], "label": label[cut], "qid": qid[cut]} for cut in cuts]
    batched = hb.QuantileDMatrix(Batches(lambda: parts))
    at_once = hb.DMatrix(frame, label, qid=qid)
    assert model_of(batched, objective="rank:ndcg") == model_of(at_once, objective="rank:ndcg")


def test_an_iterator_may_reuse_its_arrays():
    def batches():
        x, y = np.empty((20, 3)), np.empty(20)
        for first in (0, 20, 40):
            x[:], y[:] = X[first : first + 20], Y[first : first + 20]
            yield {"data": x, "label": y}

    assert model_of(hb.QuantileDMatrix(Batches(batches))) == model_of(hb.DMatrix(X, Y))


@pytest.mark.parametrize("failing_pass", [0, 1])
def test_an_iterators_exception_passes_through(failing_pass):
    passes = iter(range(99))

    def batches():
        yield {"data": X}
        if next(passes) == failing_pass:
            raise ZeroDivisionError("mine")

    with pytest.raises(ZeroDivisionError, match="mine"):
        hb.QuantileDMatrix(Batches(batches))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "no batches"),
        ([{"data": X, "label": Y}, {"data": X}], "label has length 60, but the data has 120"),
        ([{"data": X, "label": Y}, {"data": X, "label": with_value(np.nan)}], "row 77"),
        ([{"data": X}, {"data": X[:, :2]}], "3 columns and another has 2"),
        ([{"data": X}, {"data": scipy.sparse.eye(3, format="csr")}], "all dense or all sparse"),
        ([{"data": X, "lable": Y}], "lable"),
    ],
)
def test_batches_that_do_not_fit_together(parts, message):
    with pytest.raises(XGBoostError, match=message):
        hb.QuantileDMatrix(Batches(lambda: parts))


@pytest.mark.parametrize("change", [1, -1])
def test_an_iterator_that_changes_between_passes_is_refused(change):
    sizes = iter(range(30, 30 + 20 * change, change))
    with pytest.raises(XGBoostError, match="rows"):
        hb.QuantileDMatrix(Batches(lambda: [{"data": X[: next(sizes)]}]))


def test_a_file_brings_its_fields(tmp_path):
    (tmp_path / "rows").write_text("1 qid:4 0:1.5\n0 qid:4 2:3\n2 qid:9 1:1\n")
    matrix = hb.DMatrix(f"{tmp_path}/rows?format=libsvm")
    assert matrix.get_label().tolist() == [1, 0, 2]
    assert matrix.get_group().tolist() == [2, 1]
    assert matrix.get_data().toarray().tolist() == [[1.5, 0, 0], [0, 0, 3], [0, 1, 0]]


def test_what_is_not_supported_says_so():
    batches = Batches(lambda: [{"data": X}])
    with pytest.raises(XGBoostError, match="input_data"):
        hb.QuantileDMatrix(batches, Y)
    with pytest.raises(TypeError, match="pickled"):
        pickle.dumps(hb.DMatrix(X))


def test_a_binned_evaluation_set_needs_a_reference():
    with pytest.raises(ValueError, match="'valid'.*ref=dtrain"):
        hb.train({}, hb.DMatrix(X, Y), evals=[(hb.QuantileDMatrix(X, Y), "valid")])


@pytest.mark.parametrize("call", [lambda give: give([[1.0]]), lambda give: give(label=[1.0])])
def test_an_iterator_is_told_how_to_pass_its_batch(call):
    class Batches(hb.DataIter):
        def reset(self):
            pass

        def next(self, input_data):
            return call(input_data)

    with pytest.raises(TypeError, match=r"input_data\(data=X, label=y\)"):
        hb.QuantileDMatrix(Batches())
