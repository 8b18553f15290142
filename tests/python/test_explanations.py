"""Shapley values against their definition and XGBoost, and the same bits under every setting."""

import functools
import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import cut, smallest_limit
from environments import pages_of
from numpy.testing import assert_allclose, assert_array_equal
from plain_shapley import Split, booster_of, random_rows, random_tree, shapley
from samples import BINARY, COARSE, THREE_CLASSES, Y

import hornbeam as hb
from hornbeam.core import XGBoostError

HOLED = np.where(np.random.default_rng(1).random(COARSE.shape) < 0.15, np.nan, COARSE)
TOWNS = np.array([f"town {number}" for number in range(50)])
FRAME = pd.DataFrame(HOLED[:, :4], columns=list("abcd")).assign(
    town=pd.Categorical(TOWNS[(Y * 6 + COARSE[:, 4]).astype(int) % 50])
)
TARGETS = np.stack([Y, 1e6 * Y**2, 1e-6 * COARSE[:, 3]], axis=1)
MODELS = {
    "logistic": ({"objective": "binary:logistic"}, BINARY),
    "stumps": ({"max_depth": 1}, Y),
    "deep": ({"max_depth": 14}, Y),
    "classes": ({"objective": "multi:softprob", "num_class": 3}, THREE_CLASSES),
    "forest": ({"num_parallel_tree": 3, "subsample": 0.6}, Y),
    "dart": ({"booster": "dart", "rate_drop": 0.5}, Y),
    "vector": ({"multi_strategy": "multi_output_tree"}, np.stack([Y, Y**2], axis=1)),
    "targets": ({}, TARGETS),
}
KINDS = {
    "values": {},
    "interactions": {"interactions": True},
    "approximate": {"approximate": True},
    "background": {"background": FRAME[-70:]},
    "background interactions": {"background": FRAME[-5:], "interactions": True},
}
EACH_KIND = pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)


@functools.cache
def trained(name):
    params, label = MODELS[name]
    return hb.train(params, hb.DMatrix(FRAME, label), 5)


def model(name, **params):
    return hb.Booster(params, model_file=trained(name))


def assert_same_bits(result, expected):
    assert result.shape == expected.shape
    assert result.tobytes() == expected.tobytes()


@pytest.mark.parametrize(("columns", "depth"), [(1, 3), (3, 7), (5, 2), (7, 6), (8, 8), (12, 11)])
def test_values_follow_the_definition(columns, depth, device):
    random = np.random.default_rng(columns)
    trees = [random_tree(random, columns, depth, stop) for stop in (0, 0.3, 0.3, 1)][depth > 8 :]
    rows, background = random_rows(random, 35, columns), random_rows(random, 3, columns)
    booster = booster_of(trees, columns, device=device)
    for others in (None, background):
        values = booster.shap_values(rows, background=others)
        pairs = booster.shap_values(rows, background=others, interactions=True)
        for row in (0, 34):
            expected = shapley(trees, rows[row], [None] if others is None else others)
            assert_allclose(values[row], expected[0], atol=2e-6)
            assert_allclose(pairs[row], expected[1], atol=4e-6)


def chain(columns, covers):
    """Worth 1 if all the columns are positive, and otherwise 0."""
    tree = 1.0
    for column in columns:
        tree = Split(column, 0.5, True, covers, (0.0, tree))
    return tree


@pytest.mark.parametrize("depth", [9, 17, 40, 150])
def test_values_are_exact_at_any_depth(depth, device):
    booster = booster_of([chain(range(depth), (1, 7))], depth, device=device)
    rows = np.ones((3, depth), np.float32)
    rows[1, 0] = 0
    # Each size of coalition is equally likely to come before a column.
    passing = sum(0.875**absent for absent in range(depth)) / depth
    values = booster.shap_values(rows)
    assert_allclose(values[0, :-1], 0.125 * passing, rtol=2e-5)
    assert_allclose(values[1, 0], -0.875 * passing, rtol=2e-5)
    pairs = booster.shap_values(rows, interactions=True)
    both = sum(0.875**absent for absent in range(depth - 1)) / (depth - 1)
    assert_allclose(pairs[0, 0, 1:-1], 0.125**2 * both / 2, rtol=1e-4)

    against = booster.shap_values(rows, background=np.zeros((2, depth)))
    assert_allclose(against[0], [1 / depth] * depth + [0], rtol=1e-6)
    background = np.array([[0] * 3 + [1] * (depth - 3)])
    rows[2, 3:7] = 0
    assert_allclose(
        booster.shap_values(rows, background=background)[2, :7],
        np.array([2 * 24] * 3 + [-6 * 6] * 4) / math.factorial(7),
        rtol=1e-6,
    )


@pytest.mark.parametrize("kind", [{}, {"interactions": True}, {"background": np.zeros((1, 2))}])
def test_a_tree_of_many_thousand_levels(kind, device):
    booster = booster_of([chain([0, 1] * 10_000, (1, 9999))], 2, device=device)
    values = booster.shap_values(np.ones((40, 2)), **kind)
    share = 0.5 if "background" in kind else (1 - 0.9999**20_000) / 2
    assert_allclose(values.reshape(40, 3, -1).sum(axis=2)[:, :2], share, rtol=1e-3)


@EACH_KIND
@pytest.mark.parametrize("name", MODELS)
def test_values_add_up_to_the_margin(name, kind, device):
    booster = model(name, device=device)
    for rounds in ((0, 0), (1, 3), (2, 2)):
        margins = booster.inplace_predict(
            FRAME[:50], predict_type="margin", strict_shape=True, iteration_range=rounds
        )
        values = booster.shap_values(FRAME[:50], strict_shape=True, iteration_range=rounds, **kind)
        assert values.shape == margins.shape + (6,) * (1 + kind.get("interactions", 0))
        scale = np.abs(margins).max(axis=0)
        totals = values.reshape(*margins.shape, -1).sum(axis=2, dtype=float)
        assert_allclose(totals / scale, margins / scale, atol=3e-6)


@pytest.mark.parametrize("name", [name for name in MODELS if name != "targets"])
@pytest.mark.parametrize("strict_shape", [False, True])
def test_predict_agrees_with_xgboost(name, strict_shape):
    xgboost = pytest.importorskip("xgboost")
    if name == "vector" and xgboost.__version__ < "3.4":
        pytest.skip("this XGBoost cannot explain vector leaves")
    peer = xgboost.Booster(model_file=trained(name).save_raw())
    outputs = trained(name).inplace_predict(FRAME[:1]).size
    base = np.random.default_rng(2).random((40, outputs)) if strict_shape else None
    for kind in ("pred_contribs", "pred_interactions"):
        for approximate in (
            [False] if name == "vector" or kind == "pred_interactions" else [False, True]
        ):
            options = {kind: True, "approx_contribs": approximate, "strict_shape": strict_shape}
            ours, theirs = (
                booster.predict(
                    library.DMatrix(FRAME[:40], base_margin=base, enable_categorical=True),
                    iteration_range=(0, 4),
                    **options,
                )
                for library, booster in ((hb, trained(name)), (xgboost, peer))
            )
            assert ours.shape == theirs.shape
            assert_allclose(ours, theirs, atol=1e-5)


@EACH_KIND
@pytest.mark.parametrize("name", ["logistic", "deep", "vector"])
def test_same_bits_for_any_batch_threads_instruction_set_and_device(
    name, kind, device, monkeypatch
):
    rows = FRAME[:300]
    expected = model(name, nthread=1).shap_values(rows, **kind)
    for threads in (1, 5):
        booster = model(name, nthread=threads, device=device)
        for first, end in ((0, 300), (7, 8), (1, 3), (10, 43)):
            assert_same_bits(booster.shap_values(rows[first:end], **kind), expected[first:end])
    for level in ("baseline", "avx2"):
        monkeypatch.setenv("HORNBEAM_SIMD", level)
        try:
            assert_same_bits(trained(name).shap_values(rows, **kind), expected)
        except XGBoostError as error:
            assert "supports only" in str(error)


@pytest.mark.parametrize("seed", range(4))
def test_tables_of_background_rows_equal_single_rows(seed, device):
    random = np.random.default_rng(seed)
    trees = [random_tree(random, 9, depth, 0.1) for depth in (1, 4, 6, 8, 8)]
    rows, background = random_rows(random, 700, 9), random_rows(random, 40 + 200 * seed, 9)
    together = booster_of(trees, 9, device=device).shap_values(rows, background=background)
    booster = booster_of(trees, 9)
    for row in (0, 1, 350, 699):
        assert_same_bits(booster.shap_values(rows[[row]], background=background), together[[row]])


def sparse_twin(values):
    rows, columns = np.nonzero(~np.isnan(values))
    return scipy.sparse.csr_matrix((values[rows, columns], (rows, columns)), values.shape)


@pytest.mark.parametrize("kind", [{}, {"interactions": True}, {"background": HOLED[:9]}])
def test_same_bits_from_any_container(kind, device):
    booster = hb.train({"max_depth": 4}, hb.DMatrix(HOLED, Y), 3)
    rows = np.tile(HOLED, (4, 1))
    expected = booster.shap_values(rows, **kind)
    booster.set_param("device", device)
    limit = {"memory_limit": smallest_limit()}
    with pages_of(700):
        containers = [
            np.asfortranarray(rows, float),
            sparse_twin(rows),
            pd.DataFrame(rows),
            hb.DMatrix(sparse_twin(rows)),
            hb.QuantileDMatrix(rows),
            hb.DMatrix(cut(999, data=rows), **limit),
            hb.ExtMemQuantileDMatrix(cut(999, data=rows), **limit),
        ]
    for data in containers:
        assert_same_bits(booster.shap_values(data, **kind), expected)
    if "background" in kind:
        expected = booster.shap_values(rows[:3], background=rows)
        for data in containers:
            assert_same_bits(booster.shap_values(rows[:3], background=data), expected)
    marked = np.nan_to_num(rows[:9], nan=-99)
    assert_same_bits(booster.shap_values(marked, missing=-99), booster.shap_values(rows[:9]))


@pytest.mark.gpu
def test_rows_on_a_gpu_are_explained_there():
    cupy = pytest.importorskip("cupy")
    booster = hb.train({}, hb.DMatrix(HOLED, Y), 3)
    rows = cupy.asarray(HOLED)
    assert_same_bits(booster.shap_values(rows).get(), booster.shap_values(HOLED))
    expected = booster.shap_values(HOLED, background=HOLED[:9])
    assert_same_bits(booster.shap_values(rows, background=HOLED[:9]).get(), expected)
    assert_same_bits(booster.shap_values(HOLED, background=rows[:9]), expected)
    assert_same_bits(booster.shap_values(hb.DMatrix(rows), background=rows[:9]), expected)


def test_frames_are_matched_by_name_and_category_value(device):
    booster = model("logistic", device=device)
    rows = FRAME[:60].copy()
    rows.loc[3, "town"] = np.nan
    other = rows[rows.columns[::-1]].assign(extra=1.0)
    other["town"] = other["town"].cat.set_categories(["new", *TOWNS[::-1]])
    other.loc[3, "town"] = "new"
    assert_same_bits(booster.shap_values(other), booster.shap_values(rows))
    assert_same_bits(
        booster.shap_values(rows, background=other), booster.shap_values(other, background=rows)
    )


def test_the_bias_is_the_mean_margin_of_a_long_background(device):
    booster = model("stumps", device=device)
    background = pd.concat([FRAME] * 3).sort_values("a")
    values = booster.shap_values(FRAME[:2], background=background)
    assert_allclose(values[:, -1], booster.inplace_predict(FRAME).mean(dtype=float), atol=1e-7)
    assert_allclose(values, booster.shap_values(FRAME[:2], background=FRAME), atol=1e-7)


@pytest.mark.filterwarnings("ignore:XGBoost before 3.4 did not store")
def test_every_stored_model_is_explained():
    paths = sorted((Path(__file__).parents[1] / "fixtures/xgboost").glob("*/*.*"))
    for path in (path for path in paths if path.stem not in ("config", "expected")):
        booster = hb.Booster(model_file=path)
        rows = np.abs(HOLED[:5, np.arange(booster.num_features()) % 5]) // 2
        if path.stem in ("towns", "unicode"):
            rows[:, 2] = [-3, 5, 700, 5, 9]  # floors, which are known by value
        margins = booster.inplace_predict(rows, predict_type="margin")
        kinds = [{"background": rows[::-1]}, {}]
        if path.stem == "vector" and path.parent.name < "3.2":
            with pytest.raises(XGBoostError, match="hold no covers"):
                booster.shap_values(rows, **kinds.pop())
        for kind in kinds:
            assert_allclose(booster.shap_values(rows, **kind).sum(axis=-1), margins, atol=1e-5)


def test_a_million_sparse_columns(device):
    columns = [5, 400_000, 999_990]
    wide = booster_of([chain(columns, (1, 3))], 10**6, device=device)
    dense = np.array([[1, 1, 1], [1, np.nan, 1], [1, 1, np.nan]], np.float32)
    narrow = sparse_twin(dense)
    parts = narrow.data, np.take(columns, narrow.indices), narrow.indptr
    rows = scipy.sparse.csr_matrix(parts, (3, 10**6))
    expected = np.zeros((3, 10**6 + 1), np.float32)
    expected[:, [*columns, -1]] = booster_of([chain(range(3), (1, 3))], 3).shap_values(dense)
    assert_array_equal(wide.shap_values(rows), expected)
    assert_array_equal(wide.shap_values(rows[2, :500_000]), expected[2:])
    with pytest.raises(XGBoostError, match="more memory than is available"):
        wide.shap_values(rows, interactions=True)
    assert_array_equal(wide.partial_dependence(rows, 400_000).values, np.float32([2 / 3, 0]))


def test_explanations_follow_the_model():
    matrix = hb.DMatrix(HOLED, Y)
    booster = hb.train({}, matrix, 0)
    for number in range(3):
        totals = booster.shap_values(HOLED[:5]).sum(axis=1)
        assert_allclose(totals, booster.inplace_predict(HOLED[:5]), atol=1e-6)
        booster.update(matrix, number)
    assert booster.shap_values(HOLED[:0], interactions=True).shape == (0, 6, 6)


def test_threads_share_a_booster(device):
    booster = model("classes", device=device)
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda first: booster.shap_values(FRAME[first:][:50]), range(0, 400, 50))
    assert_same_bits(np.concatenate(list(parts)), trained("classes").shap_values(FRAME[:400]))


def test_bad_requests_are_refused():
    booster = trained("logistic")
    rows = FRAME[:4]
    for message, call in {
        "not been trained": lambda: hb.Booster().shap_values(rows),
        "background has no rows": lambda: booster.shap_values(rows, background=rows[:0]),
        "take no background": lambda: booster.shap_values(rows, background=rows, approximate=True),
        "iteration_range": lambda: booster.shap_values(rows, iteration_range=(0, 6)),
        "'town'": lambda: booster.shap_values(rows, background=rows[list("abcd")]),
        "base_margin": lambda: booster.shap_values(hb.DMatrix(rows, base_margin=np.ones((4, 2)))),
        "pred_leaf": lambda: booster.predict(hb.DMatrix(rows), pred_leaf=True, pred_contribs=True),
    }.items():
        with pytest.raises(XGBoostError, match=message):
            call()


def test_a_negative_cover_needs_a_background():
    booster = booster_of([chain([0], (-1, 2))], 1)
    with pytest.raises(XGBoostError, match="tree 0 has a negative"):
        booster.shap_values(np.ones((1, 1)))
    assert_array_equal(booster.shap_values(np.ones((1, 1)), background=np.zeros((1, 1))), [[1, 0]])
