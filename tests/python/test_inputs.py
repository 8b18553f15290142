"""What reaches the engine from each kind of array, frame and sparse matrix on the host."""

import datetime
import decimal
import gc
import itertools
import subprocess
import sys
import tracemalloc
import warnings
import weakref

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from table_views import DLPackOnly, categories, cells

import hornbeam as hb
from hornbeam._inputs import to_table

NAN = np.nan
GRID = np.arange(12, dtype=np.float32).reshape(4, 3)


def column(values):
    return cells(hb.DMatrix(values))[:, 0]


def unaligned(array):
    packed = np.zeros(array.shape, dtype=[("flag", "u1"), ("value", array.dtype)])
    packed["value"] = array
    return packed["value"]


class ArrayLike:
    def __array__(self, dtype=None, copy=None):
        return GRID


ARRAYS = {
    **{code: GRID.astype(code) for code in "efdgbBhHiIqQO"},
    **{code: GRID.astype(code) for code in (">f4", ">i8", "U4")},
    "column-major": np.asfortranarray(GRID),
    "reversed": GRID[::-1, ::-1].copy()[::-1, ::-1],
    "strided": np.repeat(GRID, 2, axis=1)[:, ::2],
    "unaligned": unaligned(GRID),
    "matrix": GRID.view(np.matrix),
    "list": GRID.tolist(),
    "tuple": tuple(GRID),
    "__array__": ArrayLike(),
    "dlpack": DLPackOnly(GRID),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_every_array_gives_the_same_cells(name):
    matrix = hb.DMatrix(ARRAYS[name])
    assert_array_equal(cells(matrix), GRID)
    assert matrix.feature_names is None


@pytest.mark.parametrize(
    ("data", "missing"),
    [
        (np.ma.masked_equal([[1], [7]], 7), None),
        (np.array([[1], [7]]), 7),
        (pd.DataFrame({"a": [1, 7]}), 7),
        (scipy.sparse.csr_array([[1], [7]]), 7),
        (np.array([[1], [np.inf]]), np.inf),
        ([[1], [None]], None),
        (np.array([[1], [pd.NA]]), None),
    ],
)
def test_missing_cells(data, missing):
    assert_array_equal(cells(hb.DMatrix(data, missing=missing)), [[1], [NAN]])


def test_a_dlpack_capsule_is_read_once():
    assert hb.QuantileDMatrix(GRID.__dlpack__()).num_nonmissing() == GRID.size


def test_the_missing_value_does_not_hide_a_category():
    assert_array_equal(cells(hb.DMatrix(pd.Series(["a", "b"]), missing=0)), [[0], [1]])


def test_an_array_of_objects_may_hold_text_columns():
    matrix = hb.DMatrix([["b", 1.5], ["a", None], [None, 2]])
    assert matrix.feature_types == ["c", "float"]
    assert_array_equal(cells(matrix), [[1, 1.5], [0, NAN], [NAN, 2]])


@pytest.mark.parametrize("wrap", [np.asfortranarray, pd.DataFrame, scipy.sparse.csr_array])
def test_values_are_not_copied(wrap):
    data = wrap(np.ones((20_000, 20)))
    to_table(data)
    tracemalloc.start()
    to_table(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 20


def test_a_table_keeps_its_array_alive_and_then_lets_go():
    array = GRID.copy()
    watcher = weakref.ref(array)
    table = to_table(array)
    del array
    gc.collect()
    assert watcher() is not None
    del table
    assert watcher() is None


def test_arrays_need_no_other_library():
    script = (
        "import sys, hornbeam\n"
        "hornbeam.DMatrix([[1.0]], [1])\n"
        "print({'pandas', 'pyarrow', 'scipy', 'sklearn', 'narwhals', 'rich'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    ("values", "dtype", "feature_type"),
    [
        ([1, None, 0], "Int8", "int"),
        ([1, None, 0], "UInt64", "int"),
        ([1, None, 0], "Float32", "float"),
        ([1, None, 0], "int64[pyarrow]", "int"),
        ([1, None, 0], "double[pyarrow]", "float"),
        ([1, None, 0], "float16", "float"),
        ([True, None, False], "boolean", "i"),
        ([True, None, False], "bool[pyarrow]", "i"),
        ([True, None, False], object, "i"),
        ([1.0, pd.NA, 0], object, "float"),
        ([True, None, 0.0], object, "float"),
        ([decimal.Decimal("1.0"), None, decimal.Decimal(0)], object, "float"),
        ([1, NAN, 0], pd.SparseDtype(float, 0), "float"),
        (["b", None, "a"], object, "c"),
        (["b", NAN, "a"], "string[python]", "c"),
        (["b", None, "a"], "string[pyarrow]", "c"),
        (["b", None, "a"], pd.ArrowDtype(pa.string()), "c"),
        (["b", None, "a"], "category", "c"),
        ([b"b", None, b"a"], object, "c"),
    ],
    ids=str,
)
def test_pandas_column_types(values, dtype, feature_type):
    matrix = hb.DMatrix(pd.DataFrame({"x": pd.Series(values * 5, dtype=dtype)}).iloc[9:12])
    assert_array_equal(cells(matrix)[:, 0], [1, NAN, 0])
    assert matrix.feature_types == [feature_type]


@pytest.mark.parametrize(
    ("labels", "names"),
    [
        (None, ["0", "1", "2"]),
        ([5, 2.5, None], ["5", "2.5", "None"]),
        (pd.MultiIndex.from_tuples([("a", 1), ("a", 2), ("b", 1)]), ["a 1", "a 2", "b 1"]),
        (["a[0]", "δ<", '"\n'], ["a[0]", "δ<", '"\n']),
    ],
)
def test_column_names(labels, names):
    labels = pd.Index(labels, dtype=object) if isinstance(labels, list) else labels
    assert hb.DMatrix(pd.DataFrame(GRID, columns=labels)).feature_names == names


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series(["é", "z", "a"]), ["a", "z", "é"]),
        (pd.Categorical(["a"], categories=["z", "a"]), ["z", "a"]),
        (pd.Categorical([3], categories=[7, 3]), [7, 3]),
        (pd.Categorical([1.0, NAN, 2.0]), [1, 2]),
        (pd.Categorical([0.5, 2.0]), ["0.5", "2.0"]),
        (pd.Categorical([True, False]), ["False", "True"]),
        (pd.cut([1, 3], [0, 2, 4]), ["(0, 2]", "(2, 4]"]),
        (pa.array(["z", "a"]).dictionary_encode(), ["z", "a"]),
        (pa.array([9, 4], pa.uint16()).dictionary_encode(), [9, 4]),
        (pa.array([2.5, 0.5]).dictionary_encode(), ["0.5", "2.5"]),
        (pa.array(["z", None, "a"]).dictionary_encode("encode"), ["a", "z"]),
        (pa.DictionaryArray.from_arrays([0, 1, 2], ["z", "a", "z"]), ["a", "z"]),
    ],
)
def test_dictionaries(values, expected):
    assert categories(hb.DMatrix(values)) == [expected]


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.data())
def test_arrow_chunks_and_slices_do_not_matter(data):
    rows = data.draw(st.integers(1, 30))

    def draw(values, kind, encode=False):
        drawn = data.draw(st.lists(st.none() | values, min_size=rows + 3, max_size=rows + 3))
        whole = pa.array(drawn, kind)[3:]
        cuts = [0, *sorted(data.draw(st.lists(st.integers(0, rows), max_size=4))), rows]
        chunks = [whole[first:last] for first, last in itertools.pairwise(cuts)]
        return pa.chunked_array([part.dictionary_encode() if encode else part for part in chunks])

    words = st.sampled_from(["", "a", "東京", "a\0b"])
    table = pa.table(
        {
            "number": draw(st.integers(-9, 9), pa.int16()),
            "flag": draw(st.booleans(), pa.bool_()),
            "text": draw(words, pa.large_string()),
            "coded": draw(words, pa.string(), encode=True),
        }
    )
    matrix = hb.DMatrix(table)
    for values, names, expected in zip(cells(matrix).T, categories(matrix), table.columns):
        read = [None if np.isnan(v) else names[int(v)] if names else v for v in values]
        assert read == expected.to_pylist()


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.nulls(2), [NAN, NAN]),
        (pa.array(["b", None], pa.string_view()), [0, NAN]),
        (pa.array(np.array([1, 2], "f2"), mask=np.array([False, True])), [1, NAN]),
        (pa.array([datetime.time(0, 1), None], pa.time32("ms")), [60, NAN]),
        (pa.RunEndEncodedArray.from_arrays([2], [4.0]), [4, 4]),
        (pa.Array.from_buffers(pa.int32(), 1, [None, pa.py_buffer(b"\0\5\0\0\0")[1:]]), [5]),
        (pa.table({"a": [1, 2]}).to_reader(), [1, 2]),
        (pa.record_batch({"a": [1, 2]}), [1, 2]),
    ],
)
def test_other_arrow_inputs(values, expected):
    assert_array_equal(column(values), expected)


def test_polars():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(
        {
            "number": pl.Series([1, None, 0], dtype=pl.Int128),
            "flag": [True, None, False],
            "text": ["z", None, "a"],
            "categorical": pl.Series(["z", None, "a"], dtype=pl.Categorical),
            "enum": pl.Series(["a", None, "z"], dtype=pl.Enum(["z", "a"])),
            "time": pl.Series([1000, None, 0]).cast(pl.Datetime("ms")),
        }
    )
    for data in (frame, frame.lazy()):
        matrix = hb.DMatrix(data)
        assert matrix.feature_names == frame.columns
        assert_array_equal(cells(matrix).T, [[1, NAN, 0]] * 6)
        assert categories(matrix)[2:5] == [["a", "z"], ["a", "z"], ["z", "a"]]
    assert_array_equal(column(frame["flag"]), [1, NAN, 0])
    assert_array_equal(hb.DMatrix(GRID, pl.Series([1, 2, 3, 4])).get_label(), [1, 2, 3, 4])


DAYS = pd.Series(pd.to_datetime(["1969-12-31", None, "1970-01-03"]))


@pytest.mark.parametrize(
    "times",
    [
        *(DAYS.dt.as_unit(unit) for unit in ("s", "ms", "us", "ns")),
        DAYS.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.to_period("D"),
        DAYS.copy().astype("timestamp[ms][pyarrow]"),  # some pandas releases overwrite the source
        DAYS - pd.Timestamp(0),
        DAYS.to_numpy().astype("M8[D]")[:, None],
        pa.array(DAYS).cast(pa.date32()),
        pa.array(DAYS).cast(pa.timestamp("s", "Asia/Tokyo")),
    ],
)
def test_times_are_seconds(times):
    assert_array_equal(column(times), [-86_400, NAN, 172_800])


RANDOM = np.random.default_rng(0)


@pytest.mark.parametrize(
    "values",
    [
        10**9 + np.arange(100_000),
        RANDOM.permutation(10**9 + np.arange(100_000)).astype(float),
        np.array([2**63, 2**63 + 1], dtype=np.uint64),
        pd.date_range("2024-01-01", periods=100_000, freq="s"),
        1 + 1e-9 * np.arange(50),
    ],
)
def test_merged_values_get_a_warning(values):
    with pytest.warns(UserWarning, match="float32 merges distinct values of column 'id'"):
        hb.DMatrix(pd.DataFrame({"size": 1.0, "id": values}))


@pytest.mark.parametrize(
    "values",
    [
        RANDOM.random((2000, 300)),
        RANDOM.integers(0, 10**9, (2000, 30)),
        np.array([[0.1 + 0.2], [0.3]]),
        pd.Series(pd.date_range("2024-01-01", periods=5000, freq="h")),
    ],
)
def test_ordinary_values_get_no_warning(values):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        hb.DMatrix(values)


def test_a_column_with_no_values_fits_either_kind():
    frame = pd.DataFrame({"town": ["a", "b", None] * 20, "size": [1.0, 2.0, NAN] * 20})
    model = hb.train({}, hb.DMatrix(frame, [0, 1, 5] * 20))
    expected = model.inplace_predict(frame)[2]
    for blank in (None, NAN, pd.Series([None], dtype="string")):
        row = pd.DataFrame({"town": blank, "size": blank}, index=[0])
        assert model.inplace_predict(row)[0] == expected
        assert model.predict(hb.DMatrix(row))[0] == expected


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok"])
@pytest.mark.parametrize("kind", [scipy.sparse.coo_matrix, scipy.sparse.coo_array])
def test_sparse_layouts(kind, layout):
    matrix = kind(([1, 2, 3], ([2, 0, 2], [1, 2, 0])), shape=(3, 4)).asformat(layout)
    assert_array_equal(cells(hb.DMatrix(matrix)), np.where(matrix.toarray(), matrix.toarray(), NAN))


@pytest.mark.parametrize("index_type", [np.int32, np.int64])
@pytest.mark.parametrize("kind", [scipy.sparse.csr_matrix, scipy.sparse.csc_array])
def test_unordered_and_repeated_entries_are_read_and_left_alone(kind, index_type):
    matrix = kind((np.array([1.0, 2, 4, 0]), [1, 0, 1, 1], [0, 3, 4]), shape=(2, 2))
    matrix.indices, matrix.indptr = (a.astype(index_type) for a in (matrix.indices, matrix.indptr))
    expected = np.array([[2, 5], [NAN, 0]])
    assert_array_equal(
        cells(hb.DMatrix(matrix)), expected if matrix.format == "csr" else expected.T
    )
    assert (list(matrix.indices), list(matrix.data)) == ([1, 0, 1, 1], [1, 2, 4, 0])


def test_a_huge_sparse_shape_costs_nothing():
    matrix = hb.DMatrix(scipy.sparse.coo_array(([1], ([5], [999_999])), shape=(10**6, 10**6)))
    assert (matrix.num_row(), matrix.num_col(), matrix.num_nonmissing()) == (10**6, 10**6, 1)


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize(("part", "value"), [("indices", 99), ("indices", -1), ("indptr", 99)])
def test_a_damaged_sparse_matrix_is_refused(layout, part, value):
    matrix = scipy.sparse.coo_array(GRID).asformat(layout)
    getattr(matrix, part)[1] = value
    with pytest.raises(ValueError, match="sparse matrix is damaged"):
        hb.DMatrix(matrix)


@pytest.mark.parametrize(
    "label",
    [
        [0, 1, 1, 0],
        np.array([[0, 9], [1, 9], [1, 9], [0, 9]], ">f8")[:, 0],
        np.array([False, True, True, False]),
        pd.Series([0, 1, 1, 0], dtype="Int64"),
        pd.Series(pd.Categorical([0, 1, 1, 0], categories=[1, 0])),
        pd.DataFrame({"y": [0, 1, 1, 0]}),
        pd.Index([0, 1, 1, 0]),
        pa.chunked_array([[0], [1, 1, 0]]),
        scipy.sparse.csr_array([[0], [1], [1], [0]]),
    ],
)
def test_labels_of_every_kind(label):
    assert_array_equal(hb.DMatrix(GRID, label).get_label(), [0, 1, 1, 0])


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (pd.DataFrame({"x": ["a", 1]}), {}, "column 'x'.*mixes text.*1 in row 1"),
        (pd.DataFrame({"x": [1, "a"]}), {}, "column 'x'.*mixes text.*1 in row 0"),
        (pd.DataFrame({"x": ["a", object()]}), {}, "column 'x'.*mixes text"),
        (pd.DataFrame({"x": [[1], [2]]}), {}, "column 'x'.*list"),
        (pd.DataFrame({"x": [object()]}), {}, "column 'x'"),
        (pd.DataFrame({"x": [1j]}), {}, "column 'x'.*Complex"),
        (pd.DataFrame({"x": [b"\xff"]}), {}, "column 'x'.*UTF"),
        (pd.DataFrame({"x": ["a"]}), {"enable_categorical": False}, "'x'.*enable_categorical"),
        (pd.DataFrame({"x": ["a"]}), {"feature_types": ["q"]}, "'x' holds text"),
        (pd.DataFrame([[1, 2]], columns=[1, "1"]), {}, "'1' is a duplicate"),
        (np.ones(3), {}, "reshape"),
        (np.ones((2, 2, 2)), {}, "reshape"),
        (GRID, {"feature_names": ["a"]}, "feature_names has 1 entries.*3 columns"),
        (GRID, {"feature_types": ["q", "q", "z"]}, "feature_types.*'z'"),
        (GRID, {"label": list("abcd")}, "label.*text"),
        (GRID, {"weight": np.ones((4, 1, 1))}, "weight.*dimensions"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        hb.DMatrix(data, **options)


def test_an_unknown_container_is_a_type_error():
    with pytest.raises(TypeError, match="dict"):
        hb.DMatrix({"a": [1]})
