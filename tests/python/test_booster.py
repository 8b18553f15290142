import copy
import inspect
import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hornbeam as hb
from hornbeam import _native
from hornbeam.core import XGBoostError

RNG = np.random.default_rng(4)
X = RNG.integers(0, 12, (400, 4)).astype(np.float32)
Y = (np.sin(X[:, 0]) + X[:, 1] * (X[:, 2] > 5) / 4 + RNG.normal(0, 0.2, 400)).astype(np.float32)
CLASSES = np.digitize(Y, [0, 1])
FRAME = pd.DataFrame(X, columns=list("abcd"))
SOFTMAX = {"objective": "multi:softmax", "num_class": 3}
PICKLES = Path(__file__).parents[1] / "fixtures" / "pickles"
WITHOUT_GPU = pytest.mark.skipif(_native.cuda_device_count() > 0, reason="there is a GPU")


def fit(x=X, y=Y, rounds=4, library=hb, start=None, **params):
    return library.train(params, library.DMatrix(x, y), rounds, xgb_model=start)


def header(booster):
    return json.loads(booster.save_raw("json"))["learner"]["learner_model_param"]


def squared_error(margins, matrix):
    return margins - matrix.get_label(), np.ones_like(margins)


@pytest.fixture
def xgboost():
    return pytest.importorskip("xgboost")


@pytest.mark.parametrize(
    ("options", "shape"),
    [
        ({}, (400,)),
        ({"strict_shape": True}, (400, 1)),
        ({"output_margin": True}, (400, 3)),
        ({"output_margin": True, "iteration_range": (1, 3)}, (400, 3)),
        ({"pred_leaf": True}, (400, 24)),
        ({"pred_leaf": True, "iteration_range": (0, 2)}, (400, 12)),
        ({"pred_leaf": True, "strict_shape": True}, (400, 4, 3, 2)),
    ],
)
def test_predictions_are_xgboosts_for_the_same_model(xgboost, device, options, shape):
    booster = fit(y=CLASSES, num_parallel_tree=2, subsample=0.7, device=device, **SOFTMAX)
    ours = booster.predict(hb.DMatrix(X), **options)
    theirs = xgboost.Booster(model_file=booster.save_raw()).predict(xgboost.DMatrix(X), **options)
    assert (ours.shape, ours.dtype) == (shape, np.float32)
    np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_every_way_of_predicting_agrees(device):
    booster, matrix = (
        hb.Booster({"device": device, "objective": "reg:logistic"}),
        hb.DMatrix(X, Y > 0),
    )
    for round_number in range(3):
        booster.update(matrix, round_number)
        expected = booster.predict(hb.DMatrix(X))
        np.testing.assert_array_equal(booster.predict(matrix), expected)
        np.testing.assert_array_equal(booster.inplace_predict(X), expected)
        np.testing.assert_array_equal(booster.predict(hb.QuantileDMatrix(X, ref=matrix)), expected)
    assert booster.inplace_predict(X[:0]).shape == booster.predict(hb.DMatrix(X[:0])).shape == (0,)


def test_base_margin_replaces_the_intercept(device):
    booster = fit(y=CLASSES, base_score=0, device=device, **SOFTMAX)
    plain = booster.inplace_predict(X, predict_type="margin")
    offset = X[:, :3]
    given = booster.inplace_predict(X, predict_type="margin", base_margin=offset)
    np.testing.assert_allclose(given, plain + offset, atol=1e-5)
    flat = hb.DMatrix(X, base_margin=offset.ravel())
    np.testing.assert_array_equal(booster.predict(flat, output_margin=True), given)
    with pytest.raises(XGBoostError, match="base_margin must have one column for each"):
        booster.inplace_predict(X, base_margin=Y)


def test_columns_are_found_by_name_unless_told_otherwise():
    booster = fit(FRAME)
    shuffled = FRAME[list("dcba")]
    np.testing.assert_array_equal(
        booster.inplace_predict(shuffled.assign(extra=1)), booster.inplace_predict(X)
    )
    np.testing.assert_array_equal(
        booster.predict(hb.DMatrix(shuffled), validate_features=False),
        booster.inplace_predict(X[:, ::-1]),
    )
    with pytest.raises(XGBoostError, match="column 'b'"):
        booster.inplace_predict(FRAME.drop(columns="b"))
    with pytest.raises(XGBoostError, match="expected 4 columns"):
        booster.inplace_predict(X[:, :3])


def test_missing_marker_and_narrow_sparse_rows():
    booster = fit()
    holed = np.where(X == 0, np.nan, X)
    expected = booster.inplace_predict(holed)
    np.testing.assert_array_equal(booster.inplace_predict(X, missing=0), expected)
    holed[:, 2:] = np.nan
    narrow = scipy.sparse.csr_matrix(X[:, :2])
    np.testing.assert_array_equal(booster.inplace_predict(narrow), booster.inplace_predict(holed))


@pytest.mark.gpu
def test_gpu_input_gives_a_cupy_result(device):
    cupy = pytest.importorskip("cupy")
    booster = fit(y=CLASSES, objective="multi:softprob", num_class=3, device=device)
    result = booster.inplace_predict(cupy.asarray(X), base_margin=cupy.asarray(X[:, :3]))
    assert isinstance(result, cupy.ndarray)
    np.testing.assert_array_equal(result.get(), booster.inplace_predict(X, base_margin=X[:, :3]))


@pytest.mark.gpu
def test_custom_objective_on_cupy_arrays(device):
    cupy = pytest.importorskip("cupy")

    def on_gpu(margins, matrix):
        return [cupy.asarray(part) for part in squared_error(margins, matrix)]

    booster = hb.train({"device": device}, hb.DMatrix(cupy.asarray(X), Y), 4, obj=on_gpu)
    assert booster.save_raw() == hb.train({}, hb.DMatrix(X, Y), 4, obj=squared_error).save_raw()


@WITHOUT_GPU
def test_asking_for_an_absent_gpu_is_an_error_that_can_be_mended():
    booster, matrix = hb.Booster({"device": "cuda"}), hb.DMatrix(X, Y)
    with pytest.raises(XGBoostError, match="GPU"):
        booster.update(matrix, 0)
    booster.set_param("device", "cpu")
    booster.update(matrix, 0)
    assert booster.save_raw() == fit(rounds=1).save_raw()


def test_a_pickle_for_an_absent_gpu_loads_on_the_cpu():
    booster = fit()
    expected = booster.inplace_predict(X)
    booster.set_param("device", "cuda:99")
    with pytest.warns(UserWarning, match="cuda:99"):
        loaded = pickle.loads(pickle.dumps(booster))
    np.testing.assert_array_equal(loaded.inplace_predict(X), expected)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, -2 * Y])], ids=["one target", "two"])
@pytest.mark.parametrize(
    "params", [{}, {"rate_drop": 0.5}, {"multi_strategy": "multi_output_tree"}]
)
def test_a_custom_objective_equals_the_built_in_one(y, params, device):
    params = {"base_score": 0.25, "device": device, **params}
    custom = hb.train(params, hb.DMatrix(X, y), 5, obj=squared_error)
    assert custom.save_raw() == fit(y=y, rounds=5, **params).save_raw()


def test_a_custom_objective_may_have_classes_and_flat_gradients():
    booster = hb.Booster({"num_class": 3, "base_score": 0, "reg_lambda": 0, "eta": 1})
    booster.boost(hb.DMatrix(X), 0, grad=np.tile([1.0, 2, 3], 400), hess=np.ones(1200))
    assert booster.inplace_predict(X[:1], predict_type="margin").tolist() == [[-1, -2, -3]]


@pytest.mark.parametrize("rounds", [0, 2])
@pytest.mark.parametrize(
    ("grad", "message"),
    [(np.ones((399, 2)), "grad has shape"), (np.where(np.eye(400, 2)[::-1] > 0, np.nan, 1), "row")],
)
def test_a_failed_round_leaves_no_trace(rounds, grad, message, device):
    y = np.column_stack([Y, -Y])
    matrix = hb.DMatrix(X, y)
    booster = hb.Booster({"device": device}, [matrix])
    for round_number in range(rounds):
        booster.update(matrix, round_number)
    before = booster.save_raw()
    grad = np.column_stack([np.ones(len(grad)), grad[:, 1]])
    with pytest.raises(XGBoostError, match=message):
        booster.boost(matrix, 0, grad=grad, hess=np.ones((400, 2)))
    assert booster.save_raw() == before
    booster.update(matrix, rounds)
    assert booster.save_raw() == fit(y=y, rounds=rounds + 1).save_raw()


def test_cached_margins_follow_every_change(device):
    matrix = hb.DMatrix(X, Y)
    booster = hb.Booster({"device": device})
    changes = [
        lambda: None,
        lambda: matrix.set_base_margin(X[:, 3]),
        lambda: matrix.set_label(-Y),
        lambda: matrix.set_base_margin([]),
        lambda: booster.set_param("base_score", 3),
        lambda: booster.set_param("max_bin", 4),
        lambda: booster.set_param("eta", 0.9),
        lambda: booster.set_param("rate_drop", 1),
        lambda: booster.load_model(fit(rounds=9, max_depth=2).save_raw()),
        lambda: booster.set_param("eval_metric", "mae"),
    ]
    for change in changes:
        change()
        fresh = booster.copy()
        for each in (booster, fresh):
            each.update(matrix, 0)
        assert booster.save_raw() == fresh.save_raw()
        assert booster.eval(matrix) == booster.copy().eval(matrix)


def test_a_new_matrix_is_never_taken_for_a_dead_one():
    booster = fit()
    for shift in range(5):
        error = np.sqrt(np.mean((booster.inplace_predict(X + shift) - Y) ** 2))
        line = booster.eval(hb.DMatrix(X + shift, Y))
        assert float(line.split(":")[1]) == pytest.approx(error, rel=1e-5)


def test_eval_set_lists_built_in_and_then_custom_metrics():
    booster = hb.Booster({"base_score": 1, "eval_metric": ["mae", "rmse"]}, [hb.DMatrix(X)])
    evals = [(hb.DMatrix(X[:2], [3, 3]), "a"), (hb.DMatrix(X[:1], [1]), "b")]
    line = booster.eval_set(evals, 7, lambda predictions, matrix: ("tiny", 1e-9 * len(predictions)))
    assert line == "[7]\ta-mae:2.0\ta-rmse:2.0\tb-mae:0.0\tb-rmse:0.0\ta-tiny:2e-09\tb-tiny:1e-09"


def test_the_intercept_is_estimated_once_and_only_for_a_built_in_objective():
    assert json.loads(header(fit())["base_score"]) == [pytest.approx(Y.mean())]
    assert header(fit(y=Y + 9, start=fit()))["base_score"] == header(fit())["base_score"]
    custom = hb.train({}, hb.DMatrix(X, Y), 1, obj=squared_error)
    assert json.loads(header(custom)["base_score"]) == [0.5]
    assert fit(start=fit(rounds=0).save_raw()).save_raw() == fit().save_raw()


def test_training_goes_on_with_other_columns_order_and_new_categories():
    def towns(names):
        town = np.array(names)[np.arange(400) % len(names)]
        return pd.DataFrame({"x": X[:, 0], "town": town}), [ord(name) % 7 for name in town]

    first = fit(*towns(["b", "c", "d", "e"]), rounds=10)
    frame, y = towns(["e", "a", "f", "b", "c"])
    more = fit(frame[["town", "x"]], y, 30, start=first)
    reloaded = hb.Booster(model_file=more.save_raw())
    np.testing.assert_allclose(reloaded.inplace_predict(frame), y, atol=1e-2)
    np.testing.assert_array_equal(
        reloaded[:10].inplace_predict(frame), first.inplace_predict(frame)
    )


def test_constraints_by_name_hold_whatever_the_order_of_the_columns():
    by_name = {"monotone_constraints": {"b": -1}, "interaction_constraints": [["a", "b"], ["c"]]}
    by_position = {"monotone_constraints": "(0,-1,0,0)", "interaction_constraints": "[[0,1],[2]]"}
    booster = fit(FRAME, **by_name)
    assert booster.save_raw() == fit(FRAME, **by_position).save_raw()
    more = fit(FRAME[list("dcba")], start=booster, **by_name)
    assert (more.inplace_predict(FRAME.assign(b=11)) <= more.inplace_predict(FRAME)).all()
    with pytest.raises(XGBoostError, match="monotone_constraints names 'z'"):
        fit(FRAME, monotone_constraints={"z": 1})


@pytest.mark.parametrize(
    "params",
    [
        {"booster": "dart", "rate_drop": 1},
        {"booster": "dart", "rate_drop": 1, "normalize_type": "forest", "num_parallel_tree": 2},
        {"booster": "dart", "rate_drop": 1, "skip_drop": 1},
        {"num_parallel_tree": 3},
        {"tree_method": "approx"},
        {"tree_method": "exact"},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*dart")
def test_rounds_combine_as_in_xgboost(xgboost, params):
    if "normalize_type" in params and xgboost.__version__ < "3.4":
        pytest.skip("older XGBoost shares DART's step among the trees of a round")
    ours, theirs = (fit(library=library, max_depth=3, **params) for library in (hb, xgboost))
    np.testing.assert_allclose(ours.inplace_predict(X), theirs.inplace_predict(X), atol=1e-4)


def test_one_drop_always_drops():
    document = fit(rounds=2, one_drop=True, eta=0.25).save_raw("json")
    weights = json.loads(document)["learner"]["gradient_booster"]["weight_drop"]
    assert weights == pytest.approx([0.8, 0.8])


@pytest.mark.parametrize(
    "params",
    [
        {"updater": "refresh"},
        {"updater": "refresh", "reg_alpha": 3, "max_delta_step": 0.5, "eta": 0.6},
        {"updater": "refresh", "refresh_leaf": False},
        {"updater": "refresh,prune", "gamma": 4},
        {"updater": "prune", "max_depth": 2},
    ],
    ids=str,
)
@pytest.mark.filterwarnings("ignore:.*updater")
def test_trees_are_revised_as_in_xgboost(xgboost, params, device):
    if "max_delta_step" in params and xgboost.__version__ < "3.4":
        pytest.skip("before 3.4, XGBoost had another gain for clipped weights")
    start = fit(max_depth=4).save_raw()
    options = {"x": X[:150], "y": 2 * Y[:150], "rounds": 3, "process_type": "update", **params}
    ours = fit(start=start, device=device, **options)
    theirs = fit(start=start, library=xgboost, **options)
    assert ours.num_boosted_rounds() == 3
    np.testing.assert_allclose(ours.inplace_predict(X), theirs.inplace_predict(X), atol=1e-4)
    for kind in ("weight", "total_gain", "total_cover"):
        expected = theirs.get_score(importance_type=kind)
        assert ours.get_score(importance_type=kind) == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize("params", [{}, {"multi_strategy": "multi_output_tree"}])
def test_refreshing_on_the_training_rows_changes_nothing(params):
    options = {"y": np.column_stack([Y, -3 * Y]), **params}
    booster = fit(**options)
    refreshed = fit(start=booster, process_type="update", updater="refresh", **options)
    np.testing.assert_allclose(refreshed.inplace_predict(X), booster.inplace_predict(X), atol=1e-4)
    for kind in ("total_gain", "total_cover"):
        expected = booster.get_score(importance_type=kind)
        assert refreshed.get_score(importance_type=kind) == pytest.approx(expected, rel=1e-3)
    assert fit(start=refreshed, **options).num_boosted_rounds() == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"process_type": "update"}, "needs an updater"),
        ({"updater": "refresh"}, "process_type=update"),
        ({"process_type": "update", "updater": "prune", "rounds": 5}, "had 4 rounds"),
        ({"y": CLASSES, **SOFTMAX}, "trees have 1 outputs"),
        ({"y": np.column_stack([Y, Y])}, "labels of width 2"),
        ({"y": None}, "label"),
        ({"base_score": [1, 2]}, "base_score has 2 values"),
        ({"x": X[:, :3]}, "expected 4 columns"),
        ({"x": X[:0], "y": Y[:0]}, "no rows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_training_that_cannot_go_on_says_why(options, message):
    with pytest.raises(XGBoostError, match=message):
        fit(start=fit(), **options)


def test_weights_that_are_all_zero_are_refused(device):
    with pytest.raises(XGBoostError, match="every weight"):
        hb.train({"device": device}, hb.DMatrix(X, Y, weight=np.zeros(400)))


def test_a_column_that_was_empty_in_training_may_later_hold_text():
    empty, filled = FRAME.assign(d=None), FRAME.assign(d=np.where(X[:, 3] > 5, "x", "y"))
    evals = [(hb.DMatrix(filled, Y), "filled")]
    booster = hb.train({}, hb.DMatrix(empty, Y), 4, evals=evals, verbose_eval=False)
    loaded = hb.Booster(model_file=booster.save_raw())
    np.testing.assert_array_equal(loaded.inplace_predict(filled), booster.inplace_predict(empty))
    more = hb.Booster(model_file=fit(filled, Y + 9 * (X[:, 3] > 5), 20, start=booster).save_raw())
    gap = more.inplace_predict(filled.assign(d="x")) - more.inplace_predict(filled.assign(d="y"))
    assert gap.mean() == pytest.approx(9, abs=0.2)


def test_calls_that_are_refused():
    booster, matrix = fit(), hb.DMatrix(X)
    for bad_range in [(0, 5), (3, 2), (-1, 2)]:
        with pytest.raises(XGBoostError, match="iteration_range"):
            booster.predict(matrix, iteration_range=bad_range)
    with pytest.raises(TypeError, match="must be a DMatrix"):
        booster.predict(X)
    for call in (lambda blank: blank.predict(matrix), hb.Booster.save_raw):
        with pytest.raises(XGBoostError, match="not been trained"):
            call(hb.Booster())


def test_file_errors_are_both_kinds_and_keep_the_model(tmp_path):
    booster = fit()
    with pytest.raises(OSError, match="absent.json") as caught:
        booster.load_model(tmp_path / "absent.json")
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), XGBoostError)
    assert booster.save_raw() == fit().save_raw()


def test_slices_and_iteration():
    booster = fit(base_score=0)
    each = [part.inplace_predict(X) for part in booster]
    np.testing.assert_allclose(sum(each), booster.inplace_predict(X), atol=1e-5)
    np.testing.assert_allclose(booster[1::2].inplace_predict(X), each[1] + each[3], atol=1e-6)
    np.testing.assert_array_equal(booster[-1].inplace_predict(X), each[3])
    np.testing.assert_array_equal(booster.inplace_predict(X, iteration_range=(2, 3)), each[2])
    assert booster[: np.int64(2)].save_raw() == fit(base_score=0, rounds=2).save_raw()
    assert booster[...].save_raw() == booster.save_raw()
    for outside in (4, -5, slice(0, 5)):
        with pytest.raises(IndexError):
            booster[outside]


def test_attributes():
    booster = fit()
    assert not hasattr(booster, "best_iteration")
    booster.set_attr(note="né", gone=1)
    booster.set_attr(gone=None)
    booster.best_score = 1e-30
    loaded = hb.Booster(model_file=booster.save_raw())
    assert loaded.attributes() == {"note": "né", "best_score": "1e-30"}
    assert (loaded.best_score, loaded.attr("gone")) == (1e-30, None)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda booster: pickle.loads(pickle.dumps(booster))]
)
@pytest.mark.parametrize("rounds", [0, 2])
def test_a_duplicate_keeps_parameters_and_is_independent(duplicate, rounds):
    params = {"max_depth": 2, "subsample": 0.5, "seed": 8, "eval_metric": "mae"}
    booster, matrix = (
        fit(rounds=rounds, **params) if rounds else hb.Booster(params),
        hb.DMatrix(X, Y),
    )
    booster.set_attr(note="kept")
    booster.own = [1]
    twin = duplicate(booster)
    twin.update(matrix, 0)
    assert (booster.num_boosted_rounds(), twin.own, twin.attr("note")) == (rounds, [1], "kept")
    assert twin.get_dump() == fit(rounds=rounds + 1, **params).get_dump()
    assert "eval-mae" in twin.eval(matrix)


@pytest.mark.parametrize("version", [1, 2])
def test_pickles_of_every_format_load(version):
    booster = pickle.loads((PICKLES / f"booster-format-{version}.pickle").read_bytes())
    rows = pd.DataFrame({"town": ["Oslo", "Bern"], "x": [0.0, 1.0]})
    assert booster.inplace_predict(rows).tolist() == [1, 7]
    assert booster.attributes() == {"note": f"format {version}"}
    tree_params = json.loads(booster.save_config())["learner"]["gradient_booster"]
    assert tree_params["tree_train_param"]["max_depth"] == "3"


def test_a_pickle_of_a_later_format_is_refused():
    with pytest.raises(XGBoostError, match="later release"):
        hb.Booster().__setstate__({"_engine": {"format": 3}})


def test_config_round_trip():
    booster = fit(max_depth=2, eta=0.5)
    other = hb.Booster(model_file=booster.save_raw())
    other.load_config(booster.save_config())
    assert other.save_config() == booster.save_config()


def test_verbosity_silences_warnings(recwarn):
    one_class = hb.DMatrix(X, np.ones(400))
    fit(y=Y > 0, eval_metric="auc", verbosity=0, max_dept=2).eval(one_class)
    with hb.config_context(verbosity=0):
        fit(y=Y > 0, eval_metric="auc", max_dept=2).eval(one_class)
    assert not recwarn.list
    fit(y=Y > 0, eval_metric="auc", max_dept=2).eval(one_class)
    assert [warning.filename for warning in recwarn] == [__file__] * 2


def test_tables_of_trees_are_xgboosts(xgboost):
    frame = FRAME.assign(a=pd.Categorical(X[:, 0].astype(int)))
    booster = fit(frame)
    theirs = xgboost.Booster(model_file=booster.save_raw())
    for bins in (None, 3):
        pd.testing.assert_frame_equal(
            booster.get_split_value_histogram("b", bins=bins),
            theirs.get_split_value_histogram("b", bins=bins),
        )
    with pytest.raises(ValueError, match="categorical"):
        booster.get_split_value_histogram("a")
    expected = theirs.trees_to_dataframe()
    if "Target" not in expected:
        pytest.skip("XGBoost before 3.4 has other columns")
    pd.testing.assert_frame_equal(booster.trees_to_dataframe(), expected, rtol=1e-5)


def test_dump_model(tmp_path):
    booster, text = fit(rounds=2), io.StringIO()
    booster.dump_model(text)
    assert text.getvalue() == "booster[0]:\n{}booster[1]:\n{}".format(*booster.get_dump())
    booster.dump_model(tmp_path / "dump", dump_format="json")
    assert [tree["nodeid"] for tree in json.loads((tmp_path / "dump").read_text())] == [0, 0]


@pytest.mark.parametrize("name", ["Booster", "DMatrix", "QuantileDMatrix", "DataIter"])
def test_signatures_are_xgboosts(xgboost, name):
    pytest.importorskip("xgboost", minversion="3.5")

    def outline(method):
        parameters = inspect.signature(method).parameters.values()
        own = ("memory_limit", "device_memory_limit", "cache_dir")
        return [
            (each.name, each.kind, repr(each.default))
            for each in parameters
            if each.name not in own
        ]

    for member, theirs in inspect.getmembers(getattr(xgboost, name), inspect.isfunction):
        plumbing = member.startswith("_") or member in ("get_callbacks", "reraise")
        if member == "boost":  # which also takes the fobj of XGBoost 3.4
            continue
        if member == "__init__" or not plumbing:
            assert outline(getattr(getattr(hb, name), member)) == outline(theirs), member


def test_shapes_and_names_that_xgboost_tolerates():
    column, margins = np.arange(20.0), np.linspace(0, 1, 20)
    booster = hb.train({}, hb.DMatrix(column[:, None], column), 2)
    expected = booster.inplace_predict(column[:, None])
    np.testing.assert_array_equal(booster.inplace_predict(column), expected)
    flat, one_row = (hb.DMatrix(column[:, None], base_margin=m) for m in (margins, margins[None]))
    np.testing.assert_array_equal(booster.predict(one_row), booster.predict(flat))
    with pytest.warns(UserWarning, match="no feature named 'other'"):
        assert booster.get_split_value_histogram("other").shape == (0, 2)
