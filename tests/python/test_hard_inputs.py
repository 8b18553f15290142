"""Kinds of input that have tripped boosting libraries, each with its right result."""

import multiprocessing
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, THREE_CLASSES, X, Y

import hornbeam as hb

TOWNS = ["Zürich", "東京", "Oslo", "Łódź", "Bern"]
TASKS = {
    "squared": ({}, Y),
    "absolute": ({"objective": "reg:absoluteerror"}, Y),
    "quantile": ({"objective": "reg:quantileerror", "quantile_alpha": 0.8}, Y),
    "logistic": ({"objective": "binary:logistic"}, BINARY),
    "softmax": ({"objective": "multi:softprob", "num_class": 3}, THREE_CLASSES),
    "poisson": ({"objective": "count:poisson"}, THREE_CLASSES),
}


@pytest.fixture
def fit(device):
    def fit(x=X, y=Y, weight=None, rounds=10, start=None, **params):
        data = x if isinstance(x, hb.DMatrix) else hb.DMatrix(x, y, weight=weight)
        return hb.train({"device": device, **params}, data, rounds, xgb_model=start)

    return fit


@pytest.fixture(params=["pandas", "pyarrow", "polars"])
def in_library(request):
    """Converts a pandas frame to each library's table."""
    if request.param == "polars":
        return pytest.importorskip("polars").from_pandas
    return pa.Table.from_pandas if request.param == "pyarrow" else pd.DataFrame


def scores(model, x=X):
    """Predicts in both ways, which must agree."""
    predictions = model.predict(hb.DMatrix(x))
    assert_array_equal(model.inplace_predict(x), predictions)
    return predictions


def cycle(levels):
    codes = np.arange(600) % len(levels)
    return pd.DataFrame({"town": pd.Categorical(np.array(levels)[codes])}), codes * 1.0


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


LAYOUTS = {
    "column-major": np.asfortranarray,
    "negative-stride": lambda a: np.flip(np.flip(a).copy()),
    "gaps": lambda a: np.repeat(a, 2, axis=-1)[..., ::2],
    "big-endian": lambda a: a.astype(">f4"),
    "float64": lambda a: a.astype("f8"),
    "object": lambda a: a.astype(object),
    "unaligned": unaligned,
    "read-only": lambda a: np.frombuffer(a.tobytes(), a.dtype).reshape(a.shape),
    "list": np.ndarray.tolist,
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_array_layout_does_not_matter(fit, layout):
    weight = np.abs(X[:, 4])
    expected = scores(fit(weight=weight))
    assert_array_equal(scores(fit(layout(X), layout(Y), layout(weight)), layout(X)), expected)


@pytest.mark.parametrize(
    "dtype", ["Float32", "Float64", "Int16", "float32[pyarrow]", "int64[pyarrow]"]
)
def test_null_cells_are_missing(fit, in_library, dtype):
    holed = np.where(X > 1, np.nan, np.round(X * 20))
    # The slice starts the validity bitmap in the middle of a byte.
    frame = in_library(pd.DataFrame(holed, columns=list("abcde")).astype(dtype))[3:]
    assert_array_equal(scores(fit(frame, Y[3:]), frame), scores(fit(holed[3:], Y[3:]), holed[3:]))


@pytest.mark.parametrize("dtype", [object, "string", "string[pyarrow]"])
def test_text_columns_are_categories(fit, in_library, dtype):
    frame, y = cycle([*TOWNS, "", "nan", "1"])
    text = in_library(frame.astype(dtype))
    assert_allclose(scores(fit(text, y, rounds=40), text), y, atol=1e-2)


@pytest.mark.parametrize("levels", [TOWNS, [70, -3, 2**40, 5, 0]], ids=["text", "integers"])
@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_categories_match_by_value_after_reload(fit, tmp_path, levels, name):
    fit(*cycle(levels), rounds=40).save_model(tmp_path / name)
    other = pd.DataFrame({"town": pd.Categorical([levels[3], levels[1]])})
    model = hb.Booster(model_file=tmp_path / name)
    for reloaded in (model, pickle.loads(pickle.dumps(model)), model[:40]):
        assert_allclose(scores(reloaded, other), [3, 1], atol=1e-2)


def test_categories_match_by_value_in_validation_and_continued_training(fit, device):
    frame, y = cycle(TOWNS)
    recoded = frame.assign(town=frame.town.cat.reorder_categories(TOWNS))
    history = {}
    evals = [(hb.DMatrix(frame, y), "same"), (hb.DMatrix(recoded, y), "recoded")]
    whole = hb.train({"device": device}, evals[0][0], 6, evals=evals, evals_result=history)
    assert history["recoded"] == history["same"]
    resumed = fit(recoded, y, rounds=3, start=fit(frame, y, rounds=3))
    assert_array_equal(scores(resumed, frame), scores(whole, frame))


@pytest.mark.parametrize("levels", [list("ab"), list("abcde")], ids=["one-hot", "partition"])
@pytest.mark.parametrize("missing_label", [None, -9, 9])
def test_unseen_category_scores_as_missing(fit, in_library, levels, missing_label):
    frame, y = cycle(levels)
    if missing_label:
        frame.loc[:99, "town"], y[:100] = None, missing_label
    model = fit(frame, y, rounds=30)
    strangers = in_library(pd.DataFrame({"town": pd.Categorical(["z", None])}))
    unseen, missing = scores(model, strangers)
    assert unseen == missing
    if missing_label:
        assert unseen == pytest.approx(missing_label, abs=1e-2)


def test_columns_align_by_name(fit, in_library):
    frame = pd.DataFrame(X, columns=["a[0]", "b<1", 'c"\n', "δ", "e,f"])
    model = hb.Booster(model_file=fit(in_library(frame)).save_raw("json"))
    shuffled = frame.iloc[:, ::-1].assign(extra="ignored")
    assert_array_equal(scores(model, in_library(shuffled)), scores(fit()))
    with pytest.raises(ValueError, match="δ"):
        scores(model, in_library(frame.drop(columns="δ")))


@pytest.mark.parametrize(
    "values",
    [
        [-np.inf, 0, 1, np.inf],
        [-1e300, 0, 1, 1e300],
        [np.nan, -np.inf, 0, np.inf],
        [-3e38, -1e-45, 1e-45, 3e38],
    ],
    ids=str,
)
def test_extreme_features_are_ordinary_values(fit, values):
    x, y = np.tile(values, 100)[:, None], np.tile([0.0, 1, 2, 3], 100)
    model = fit(x, y, rounds=40)
    for each in (model, hb.Booster(model_file=model.save_raw("json"))):
        assert_allclose(scores(each, x), y, atol=1e-2)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_order_of_sparse_entries_does_not_matter(fit, form):
    holed = np.where(X > -0.5, X, 0)
    ordered = scipy.sparse.csr_matrix(holed).asformat(form)
    shuffled = ordered.copy()
    order = np.random.default_rng(0).permutation(ordered.nnz)
    if form == "coo":
        shuffled.row, shuffled.col = ordered.row[order], ordered.col[order]
    else:
        line = np.repeat(np.arange(len(ordered.indptr) - 1), np.diff(ordered.indptr))
        order = np.lexsort((order, line))
        shuffled.indices = ordered.indices[order]
    shuffled.data = ordered.data[order]
    dense = np.where(holed == 0, np.nan, holed)
    assert_array_equal(scores(fit(shuffled), shuffled), scores(fit(dense), dense))


@pytest.mark.parametrize(
    "labels",
    [
        ["no", "yes"],
        [-1, 1],
        [1, 4, 9],
        [False, True],
        [0.5, 1.5, 2.5],
        [2**53, 2**53 + 1],
        ["", "Łódź", "東京"],
        [np.datetime64("2020-02-29"), np.datetime64("2024-01-01")],
    ],
    ids=str,
)
def test_classifier_keeps_the_users_labels(device, tmp_path, labels):
    y = np.array(labels)[np.digitize(X[:, 0], np.linspace(-1, 1, len(labels) + 1)[1:-1])]
    model = hb.XGBClassifier(n_estimators=10, device=device).fit(X, y)
    model.save_model(tmp_path / "m.json")
    loaded = hb.XGBClassifier()
    loaded.load_model(tmp_path / "m.json")
    for each in (model, pickle.loads(pickle.dumps(model)), loaded):
        assert list(each.classes_) == labels
        assert each.predict(X).dtype == y.dtype
        assert (each.predict(X) == y).mean() > 0.99


@pytest.mark.parametrize(
    ("field", "value"),
    [("label", np.nan), ("label", np.inf), ("weight", np.nan), ("weight", np.inf), ("weight", -1)],
)
@pytest.mark.parametrize("matrix", [hb.DMatrix, hb.QuantileDMatrix])
def test_bad_label_or_weight_names_its_row(fit, matrix, field, value):
    fields = {"label": Y.copy(), "weight": np.ones(len(Y))}
    fields[field][1234] = value
    with pytest.raises(ValueError, match=f"(?is){field}.*1234|1234.*{field}"):
        fit(matrix(X, **fields))


@pytest.mark.parametrize("task", TASKS)
def test_rows_of_zero_weight_do_not_count(fit, task):
    params, y = TASKS[task]
    intruders = y[:500] + 1e6 if y is Y else y[500:1000]
    weight = np.concatenate([np.ones(3000), np.zeros(500)])
    model = fit(np.vstack([X, X[:500] * 50]), np.concatenate([y, intruders]), weight, **params)
    assert_allclose(scores(model), scores(fit(X, y, weight[:3000], **params)), atol=1e-5)


def test_weights_that_are_all_zero_are_refused(fit):
    with pytest.raises(ValueError, match="every weight .* is zero"):
        fit(weight=np.zeros(len(Y)))


@pytest.mark.parametrize("scale", [2.0**-30, 2.0**70])
@pytest.mark.parametrize("task", ["squared", "absolute", "quantile"])
def test_predictions_scale_with_the_label(fit, task, scale):
    params, _ = TASKS[task]
    assert_allclose(scores(fit(y=Y * scale, **params)) / scale, scores(fit(**params)), atol=1e-4)


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**40])
@pytest.mark.parametrize("task", ["squared", "logistic", "softmax"])
def test_predictions_do_not_depend_on_the_unit_of_weight(fit, task, scale):
    params, y = TASKS[task]
    scaled = fit(X, y, np.full(len(y), scale), reg_lambda=scale, min_child_weight=scale, **params)
    assert_allclose(scores(scaled), scores(fit(y=y, **params)), atol=1e-4)


@pytest.mark.parametrize("weight", [1e-9, 0.1, 0.3, 0.7, 1e12])
def test_a_child_of_exactly_min_child_weight_is_allowed(fit, weight):
    x, y = np.array([[0.0], [1.0]]), np.array([0.0, 1.0])
    model = fit(x, y, np.full(2, weight), 1, eta=1, reg_lambda=0, min_child_weight=weight)
    assert_allclose(scores(model, x), y, atol=1e-5)


@pytest.mark.parametrize(("label", "weight"), [(1e9, 1), (-1e9, 1), (5, 1e9)])
def test_one_wild_row_leaves_the_others_learnable(fit, label, weight):
    x, y, weights = X.copy(), Y.copy(), np.ones(len(Y))
    x[:, 4] = 0
    x[0, 4], y[0], weights[0] = 1e3, label, weight
    model = fit(x, y, weights, rounds=40, base_score=0, reg_lambda=0)
    assert np.sqrt(np.mean((scores(model, x)[1:] - y[1:]) ** 2)) < 0.15


@pytest.mark.parametrize(
    "params",
    [
        {"subsample": 0.6, "colsample_bynode": 0.6},
        {"colsample_bytree": 0.6, "colsample_bylevel": 0.6, "num_parallel_tree": 2},
        {"subsample": 0.5, "sampling_method": "gradient_based"},
        {"booster": "dart", "rate_drop": 0.3},
        {"objective": "reg:absoluteerror", "grow_policy": "lossguide", "max_leaves": 9},
    ],
    ids=lambda params: next(iter(params)),
)
@pytest.mark.parametrize("name", ["m.json", "m.ubj"])
def test_resumed_training_equals_unbroken_training(fit, tmp_path, params, name):
    fit(rounds=5, seed=3, **params).save_model(tmp_path / name)
    resumed = fit(rounds=5, start=tmp_path / name, seed=3, **params)
    assert resumed.save_raw() == fit(seed=3, **params).save_raw()


class Batches(hb.DataIter):
    def __init__(self, x, bounds):
        super().__init__()
        self.x, self.bounds = x, bounds
        self.reset()

    def reset(self):
        self.remaining = pairwise(self.bounds)

    def next(self, input_data):
        for start, stop in self.remaining:
            input_data(data=self.x[start:stop], label=Y[start:stop])
            return True
        return False


@pytest.mark.parametrize(
    "bounds",
    [[0, 700, 701, 701, 3000], [0, 0, 3000, 3000], range(0, 3001, 100)],
    ids=["uneven", "empty-ends", "many"],
)
@pytest.mark.parametrize("form", ["dense", "sparse", "text"])
@pytest.mark.parametrize("kind", [hb.QuantileDMatrix, hb.ExtMemQuantileDMatrix, hb.DMatrix])
def test_batches_give_the_in_memory_model(fit, form, bounds, kind):
    x = {
        "dense": X,
        "sparse": scipy.sparse.csr_matrix(np.where(X > 0, X, 0)),
        # Sorted, so that each batch has other categories.
        "text": pd.DataFrame({"x": X[:, 0], "text": np.sort(np.round(X[:, 1] * 3)).astype(str)}),
    }[form]
    batched = fit(kind(Batches(x, bounds)))
    assert_array_equal(scores(batched, x), scores(fit(x), x))


def scores_on_two_threads(model=None):
    return scores(model or hb.train({"nthread": 2}, hb.DMatrix(X, Y)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_training_and_prediction_work_in_a_forked_child():
    model = hb.train({"nthread": 2}, hb.DMatrix(X, Y))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        for given in (None, model):
            in_child = pool.apply_async(scores_on_two_threads, [given]).get(60)
            assert_array_equal(in_child, scores(model))


def test_threads_share_one_model(fit):
    model = fit()
    with ThreadPoolExecutor(8) as pool:
        rows = list(pool.map(lambda i: model.inplace_predict(X[i : i + 1])[0], range(500)))
    assert_array_equal(rows, scores(model)[:500])


def test_threads_share_one_matrix(fit):
    data = hb.DMatrix(X, Y)
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda bins: fit(data, max_bin=bins).save_raw(), [16, 256] * 2))
    assert models == [fit(max_bin=bins).save_raw() for bins in (16, 256)] * 2


@pytest.mark.parametrize("task", ["squared", "absolute", "quantile", "poisson"])
@pytest.mark.parametrize(("direction", "policy"), [(1, "depthwise"), (-1, "lossguide")])
def test_monotone_constraint_holds(fit, task, direction, policy):
    x = np.sort(X[:, :1], axis=0)
    y = 6 + direction * x[:, 0] + np.sin(6 * x[:, 0])
    params = {"monotone_constraints": f"({direction})", "grow_policy": policy, **TASKS[task][0]}
    steps = direction * np.diff(scores(fit(x, y, rounds=30, **params), x))
    assert steps.min() >= 0
    assert steps.sum() > 2


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_cut_off_model_file_is_refused(tmp_path, form):
    raw = hb.train({}, hb.DMatrix(X, Y), 2).save_raw(form)
    path = tmp_path / f"m.{form}"
    for length in (0, 1, len(raw) // 2, len(raw) - 40, len(raw) - 1):
        path.write_bytes(raw[:length])
        for load in (hb.Booster().load_model, hb.XGBRegressor().load_model):
            with pytest.raises(ValueError, match=path.name):
                load(path)
