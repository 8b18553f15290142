"""A model with target statistics does on the user's columns what its twin does on wider rows."""

import copy
import json
import os
import pickle
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from batches import cut, smallest_limit
from numpy.testing import assert_allclose, assert_array_equal
from plain_shapley import Split, booster_of, random_rows, random_tree, shapley
from statistic_models import (
    CODES,
    FRAME,
    KINDS,
    PARTS,
    SALES,
    SIGNAL,
    SOLD,
    TABLES,
    TYPES,
    WIDE,
    document_for,
    document_of,
    load,
    model_of,
    table_of,
    twin_of,
    wide_matrix,
    widened,
)

import hornbeam as hb
from hornbeam._base.sizes import parse_size
from hornbeam.core import XGBoostError

FIXTURES = Path(__file__).parents[1] / "fixtures/statistics"
EXPLANATIONS = [
    {},
    {"approximate": True},
    {"interactions": True},
    {"interactions": True, "approximate": True},
    {"background": CODES[-70:]},
    {"background": CODES[-5:], "interactions": True},
]


def assert_same(result, expected):
    assert_array_equal(result, expected, strict=True)


def sparse_twin(rows):
    present = ~np.isnan(rows)
    return scipy.sparse.csr_matrix((rows[present], present.nonzero()), rows.shape)


def rearranged(frame):
    """The same rows in other columns and dictionaries, with a new city where it was missing."""
    other = frame.iloc[:, ::-1].assign(extra=1.0)
    cities = ["new", *frame["city"].cat.categories[::-1]]
    return other.assign(city=other["city"].cat.set_categories(cities).fillna("new"))


def shares_of(sources, columns):
    """For each list of columns, and then the bias, the share that goes to each column."""
    shares = np.zeros((len(sources) + 1, columns + 1))
    for at, each in enumerate([*sources, [columns]]):
        shares[at, list(each)] = 1 / len(each)
    return shares


SOURCES = [[column] for column in range(6)]
SOURCES += [[column for column, _ in parts] for parts in PARTS for _ in range(2)]


@pytest.mark.parametrize("kind", KINDS)
def test_predictions_are_the_twins(kind, device):
    model, twin = model_of(kind, device=device), twin_of(kind)
    offsets = twin.inplace_predict(WIDE[::-1])
    matrix, wide = hb.DMatrix(FRAME, base_margin=offsets), wide_matrix(base_margin=offsets)
    for options in (
        {},
        {"output_margin": True, "iteration_range": (2, 5)},
        {"iteration_range": (3, 3)},
        {"pred_leaf": True, "strict_shape": True},
        {"pred_leaf": True, "iteration_range": (8, 9)},
    ):
        assert_same(model.predict(matrix, **options), twin.predict(wide, **options))
    assert_same(model.predict(matrix, training=True), twin.predict(wide))
    for rows in (slice(0), slice(1), slice(1200, 1201), slice(5), slice(1000, 1033)):
        assert_same(model.inplace_predict(CODES[rows]), twin.inplace_predict(WIDE[rows]))


def test_any_container_gives_the_same_bits(device):
    model = model_of("classes", device=device)
    frame, codes = pd.concat([FRAME] * 7), np.tile(CODES, (7, 1))
    expected = np.tile(twin_of("classes").inplace_predict(WIDE), (7, 1))
    other = rearranged(frame)
    chunks = pa.Table.from_batches(pa.Table.from_pandas(other).to_batches(999))
    for data in (frame, other, chunks, codes, np.asfortranarray(codes, float), sparse_twin(codes)):
        assert_same(model.inplace_predict(data), expected)
    assert_same(model.inplace_predict(np.nan_to_num(codes, nan=-9), missing=-9), expected)
    limit = {"memory_limit": smallest_limit()}
    for matrix in (
        hb.DMatrix(other),
        hb.DMatrix(sparse_twin(codes[:, ::-1]), feature_names=list(FRAME)[::-1]),
        hb.DMatrix(cut(999, data=other), **limit),
        hb.DMatrix(cut(4000, data=sparse_twin(codes)), **limit),
    ):
        matrix.feature_names = matrix.feature_names or list(FRAME)
        assert_same(model.predict(matrix), expected)
        assert_same(model.shap_values(matrix)[-40:], model.shap_values(CODES[-40:]))


@pytest.mark.gpu
def test_rows_on_a_gpu_are_scored_and_explained_there():
    cupy = pytest.importorskip("cupy")
    model, rows = model_of("classes"), cupy.asarray(np.tile(CODES, (900, 1)))
    assert_same(model.inplace_predict(rows).get(), np.tile(model.inplace_predict(CODES), (900, 1)))
    assert_same(model.shap_values(rows[:99]).get(), model.shap_values(CODES[:99]))


@pytest.mark.parametrize("keys", [0, 1, 2, 3, 5000])
def test_look_ups_with_odd_values_and_any_number_of_keys(keys, device):
    random = np.random.default_rng(keys)
    odd = [np.nan, np.inf, -np.inf, -1, -0.0, 0.5, 2.5, 2**21 - 2, 2**21 - 1, 3e38]
    rows = random.choice(np.float32([*range(30), *odd]), (6000, 3))
    types = ["c", "float", "c"]
    tables = [
        table_of([(2, None), (1, list(map(float, range(edges)))), (0, None)], rows[:keys], targets)
        for edges in (0, 1, 2, 7, 12)
        for targets in [random.normal(size=keys)]
    ]
    tables[0]["values"][-2:] = [np.inf, -np.inf]
    wide = widened(rows, tables, types)
    tests = [(column, test) for column in range(3, 13) for test in (-0.3, 0.0, 0.3, 1.0, 2.0)]
    trees = [Split(*test, at % 2 == 0, (1, 1), (0.0, 1.0)) for at, test in enumerate(tests)]
    twin = booster_of(trees, 13)
    model = load(document_of(twin, tables, types), device=device)
    expected = twin.predict(hb.DMatrix(wide), pred_leaf=True)
    assert_same(model.predict(hb.DMatrix(rows), pred_leaf=True), expected)
    singly = [model.inplace_predict(row[None])[0] for row in rows[:200]]
    assert_same(singly, twin.inplace_predict(wide[:200]))


def test_a_single_row_with_more_statistics_than_the_stack_holds():
    part = {"column": 0, "edges": [], "levels": [1]}
    table = {"names": ["s"] * 2100, "parts": [part], "values": [1] * 2100 + [0] * 2100}
    trees = [Split(column, 0.5, True, (1, 1), (0.0, 1.0)) for column in range(1, 2101)]
    model = load(document_of(booster_of(trees, 2101), [table], ["c"]))
    assert [model.inplace_predict(np.float32([[code]]))[0] for code in (1, 2)] == [2100, 0]


def test_trees_that_read_nothing(device):
    model = load(document_of(booster_of([2.0], 18), TABLES, TYPES), device=device)
    assert_same(model.inplace_predict(CODES[:40]), np.full(40, 2, np.float32))
    assert_same(model.inplace_predict(CODES[:1]), np.float32([2]))
    assert_same(model.shap_values(CODES[:1]), np.float32([[0] * 6 + [2]]))


@pytest.mark.parametrize("kind", ["logistic", "classes"])
def test_evaluation(kind, device):
    model, label = model_of(kind, device=device), KINDS[kind][1]
    expected = twin_of(kind).eval(wide_matrix(label=label))
    paged = hb.DMatrix(cut(400, data=FRAME, label=label), memory_limit=smallest_limit())
    for matrix in (hb.DMatrix(rearranged(FRAME), label), paged):
        assert model.eval(matrix) == model.eval(matrix) == expected
        assert_same(model.predict(matrix), twin_of(kind).inplace_predict(WIDE))


@pytest.mark.skipif(not os.path.exists("/proc/self/clear_refs"), reason="no peak memory here")
def test_paged_rows_are_scored_inside_their_memory_limit():
    script = """
        import re, sys
        import numpy as np, hornbeam as hb
        from batches import Batches
        from statistic_models import CODES, SIGNAL, model_of

        def status(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

        model = model_of("folds")
        batch = {"data": np.tile(CODES, (20, 1)), "label": np.tile(SIGNAL, 20)}
        batch["feature_names"] = model.feature_names
        model.inplace_predict(CODES)
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        model.eval(hb.DMatrix(Batches([batch] * 100), memory_limit=sys.argv[1]))
        print(status("VmHWM") - before)
    """
    grown = subprocess.check_output(
        [sys.executable, "-c", textwrap.dedent(script), smallest_limit()],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert 0 < int(grown) < parse_size(smallest_limit(), "limit")


def test_copies_slices_and_new_names_keep_the_statistics():
    model, twin = model_of("folds"), twin_of("folds")
    expected = twin.inplace_predict(WIDE)
    for other in (copy.copy(model), pickle.loads(pickle.dumps(model)), model[...]):
        assert other.save_raw() == model.save_raw()
        assert_same(other.inplace_predict(FRAME), expected)
    assert_same(model[1:7:2].inplace_predict(FRAME), twin[1:7:2].inplace_predict(WIDE))
    assert (model.num_features(), model.feature_types) == (6, TYPES)
    model.feature_names = [name.upper() for name in FRAME]
    assert_same(model.inplace_predict(FRAME.rename(columns=str.upper).iloc[:, ::-1]), expected)
    assert "mean(SHOP, JOB)" in "".join(model.get_dump())


def test_what_cannot_work_names_the_cause():
    model, matrix = model_of("logistic"), hb.DMatrix(FRAME, SIGNAL > 1)
    saved, binned = model.save_raw(), hb.QuantileDMatrix(FRAME, SIGNAL > 1)
    refresh = {"process_type": "update", "updater": "refresh"}
    for message, calls in {
        "target statistics, which need the rows' own values, but a QuantileDMatrix": [
            lambda: model.predict(binned),
            lambda: model.eval(binned),
            lambda: model.shap_values(binned),
            lambda: model.shap_values(FRAME, background=binned),
            lambda: model.partial_dependence(binned, "age"),
        ],
        "target statistics cannot be trained further or refreshed": [
            lambda: model.update(matrix, 0),
            lambda: model.boost(matrix, 0, grad=SIGNAL, hess=np.abs(SIGNAL)),
            lambda: hb.train({}, matrix, 1, xgb_model=model),
            lambda: hb.train(refresh, matrix, 1, xgb_model=model),
        ],
        "cannot take this model.*target_statistics=False": [
            model.to_treelite,
            model.to_xgboost,
        ],
        "feature_types must keep column 'age' numeric": [
            lambda: setattr(model, "feature_types", ["c", *TYPES[1:]])
        ],
        "the data has no column 'job'": [lambda: model.inplace_predict(FRAME.drop(columns="job"))],
        "expected 6 columns, but the data has 18": [
            lambda: model.inplace_predict(WIDE),
            lambda: model.inplace_predict(WIDE[:1]),
        ],
    }.items():
        for call in calls:
            with pytest.raises(XGBoostError, match=message):
                call()
    assert model.save_raw() == saved


def test_a_column_that_only_a_table_reads_must_keep_its_kind():
    twin = booster_of([Split(7, 0.0, True, (1, 1), (0.0, 1.0))], 18)
    model = load(document_of(twin, TABLES, TYPES, FRAME.columns))
    with pytest.raises(XGBoostError, match="'city' must be categorical"):
        model.inplace_predict(FRAME.assign(city=1.0))


@pytest.mark.parametrize("depth", [2, 5, 9])
def test_shapley_values_follow_the_documented_rule(depth, device):
    random = np.random.default_rng(depth)
    types = ["float", "c", "c", "float"]
    rows, background = random_rows(random, 70, 4), random_rows(random, 40, 4)
    cut_up = [1.0, 3.0]
    tables = [
        table_of(parts, rows[::2], random.uniform(0, 12, 35))
        for parts in (
            [(1, None)],
            [(1, None), (2, None)],
            [(0, cut_up), (2, None), (1, None)],
            [(2, None), (1, None)],
            [(3, cut_up), (1, None)],
        )
    ]
    sources = [[0], [1], [2], [3], [1, 2], [0, 1, 2], [1, 3]]
    players = [0, 1, 2, 3, 1, 1, 4, 4, 5, 5, 4, 4, 6, 6]
    # Every third column of a random tree has categories. Only a table reads column 3.
    columns = [0, 4, 1, 5, 6, 2, 7, 8, 1, 9, 10, 2, 11, 13]

    def moved(tree):
        if not isinstance(tree, Split):
            return tree
        return tree._replace(column=columns[tree.column], children=[*map(moved, tree.children)])

    trees = [moved(random_tree(random, 14, depth, 0.2 * (at > 0))) for at in range(3)]
    model = load(document_of(booster_of(trees, 14), tables, types), device=device)
    shares, wide = shares_of(sources, 4), widened(rows, tables, types)
    for others in (None, background[: 40 if depth < 9 else 3]):
        values = model.shap_values(rows, background=others)
        pairs = model.shap_values(rows, background=others, interactions=True)
        absent = [None] if others is None else widened(others, tables, types)
        for row in (0, 69):
            own, own_pairs = shapley(trees, wide[row], absent, players)
            assert_allclose(values[row], own @ shares, atol=2e-6)
            assert_allclose(pairs[row], shares.T @ own_pairs @ shares, atol=4e-6)


@pytest.mark.parametrize("kind", ["folds", "vector"])
@pytest.mark.parametrize("options", EXPLANATIONS, ids=lambda options: " ".join(options))
def test_explanations_add_up_and_have_the_same_bits_everywhere(kind, options, device):
    rows = slice(950, 1050)
    values = model_of(kind, nthread=1).shap_values(CODES[rows], **options)
    model = model_of(kind, device=device, nthread=3)
    assert_same(model.shap_values(rearranged(FRAME[rows]), **options), values)
    assert_same(model.shap_values(CODES[rows][7:8], **options), values[7:8])
    if options.get("interactions"):
        assert_same(values, values.swapaxes(-1, -2))
        values = values.sum(axis=-1)
        plain = model.shap_values(CODES[rows], **options | {"interactions": False})
        assert_allclose(values, plain, atol=1e-5)
    assert values.shape[-1] == 7 and not values[..., 2].any()
    assert_allclose(values.sum(axis=-1), model.inplace_predict(CODES[rows]), atol=2e-5)


def test_approximate_contributions_and_importances_are_shared_equally():
    model, twin, shares = model_of("logistic"), twin_of("logistic"), shares_of(SOURCES, 6)
    expected = twin.shap_values(WIDE, approximate=True) @ shares
    assert_allclose(model.shap_values(FRAME, approximate=True), expected, atol=1e-6)

    def shared(kind):
        scores = twin.get_score(importance_type=kind)
        return pd.Series(
            [scores.get(f"f{at}", 0) for at in range(18)] @ shares[:-1, :-1], list(FRAME)
        )

    for kind in ("weight", "total_gain", "total_cover", "gain", "cover"):
        is_mean = kind in ("gain", "cover")
        expected = shared(f"total_{kind}") / shared("weight") if is_mean else shared(kind)
        assert model.get_score(importance_type=kind) == pytest.approx(dict(expected.drop("idle")))


def test_partial_dependence_looks_the_statistics_up_again(device):
    model, rows = model_of("logistic", device=device), FRAME[:300]
    found = model.partial_dependence(rearranged(rows), ["job", "age"], grid=[None, [20, 45]])
    assert found.grid[0].tolist() == [*"abcdef", None]
    for job, line in zip([*range(6), np.nan], found.values):
        for age, mean in zip([20, 45], line):
            changed = CODES[:300].copy()
            changed[:, [3, 0]] = job, age
            assert mean == pytest.approx(model.inplace_predict(changed).mean(dtype=float))
    assert np.ptp(model.partial_dependence(rows, "idle", grid=[0, 1]).values) == 0


def test_splits_on_statistics_have_readable_names(tmp_path):
    model, twin = model_of("logistic"), twin_of("logistic").copy()
    names = [f"{name}({{}})" for _ in PARTS for name in ("count", "mean")]
    names = [name.format(", ".join(FRAME.columns[each])) for name, each in zip(names, SOURCES[6:])]
    twin.feature_names = [*FRAME, *names]
    assert "mean(job, age, shop)" in set(model.trees_to_dataframe()["Feature"])
    pd.testing.assert_frame_equal(model.trees_to_dataframe(), twin.trees_to_dataframe())
    for layout in ("text", "json", "dot"):
        assert model.get_dump("", True, layout) == twin.get_dump("", True, layout)
    histogram = model.get_split_value_histogram("mean(city)", as_pandas=False)
    assert_same(histogram, twin.get_split_value_histogram("mean(city)", as_pandas=False))
    lines = (f"{at} x{at} {kind}\n" for at, kind in enumerate(TYPES))
    (tmp_path / "map").write_text("".join(lines))
    assert "[mean(x1, x3)<" in "".join(model.get_dump(tmp_path / "map"))
    model.feature_names = None
    assert "[mean(f1, f3)<" in "".join(model.get_dump())


def test_shap_gets_the_users_columns():
    pytest.importorskip("shap")
    model = model_of("folds")
    found = model.explain(rearranged(FRAME[:20]))
    assert found.feature_names == list(FRAME)
    assert_same(found.data, CODES[:20])
    assert_same(found.values, model.shap_values(CODES[:20])[:, :-1])


@pytest.mark.parametrize("kind", KINDS)
def test_files_keep_everything(kind, tmp_path):
    model = model_of(kind)
    for name in ("m.json", "m.ubj"):
        model.save_model(tmp_path / name)
        loaded = hb.Booster(model_file=tmp_path / name)
        assert loaded.save_raw() == model.save_raw()
        assert_same(loaded.inplace_predict(FRAME), twin_of(kind).inplace_predict(WIDE))
    saved = json.loads((tmp_path / "m.json").read_bytes())
    assert list(saved) == ["hornbeam_format", "learner", "model", "statistics"]
    assert [table["parts"] for table in saved["statistics"]] == [table["parts"] for table in TABLES]


@pytest.mark.parametrize("name", ["format-1.json", "format-1.ubj"])
def test_stored_files_still_load(name):
    model = hb.Booster(model_file=FIXTURES / name)
    rows = pd.DataFrame({"city": ["Ayr", "Bath", "Bath", "Cork", None], "age": [20, 20, 30, 9, 9]})
    assert model.inplace_predict(rows).tolist() == [11, 22, 12, 31, 31]
    assert model.save_raw(name.split(".")[1]) == (FIXTURES / name).read_bytes()


@pytest.mark.parametrize("suffix", ["json", "ubj"])
class TestOtherToolsRefuseTheFile:
    @pytest.fixture
    def path(self, suffix, tmp_path):
        model_of("logistic").save_model(tmp_path / f"m.{suffix}")
        return tmp_path / f"m.{suffix}"

    def test_xgboost(self, path):
        xgboost = pytest.importorskip("xgboost")
        for source in (path, bytearray(path.read_bytes())):
            with pytest.raises(xgboost.core.XGBoostError, match="String to Object|typed array"):
                xgboost.Booster(model_file=source)

    @pytest.mark.filterwarnings("ignore:.*unknown key")
    @pytest.mark.parametrize("lenient", [False, True])
    def test_treelite(self, path, lenient):
        treelite = pytest.importorskip("treelite")
        with pytest.raises(treelite.TreeliteError):
            treelite.frontend.load_xgboost_model(path, allow_unknown_field=lenient)


def test_shaps_parser_refuses_the_file():
    loader = pytest.importorskip("shap.explainers._tree").XGBTreeModelLoader
    with pytest.raises(TypeError, match="string indices"):
        loader(model_of("logistic"))


def damaged(path, value):
    document = place = document_for("logistic")
    *steps, last = [int(step) if step.isdigit() else step for step in path.split(".")]
    for step in steps:
        place = place[step]
    place[last] = value(place[last]) if callable(value) else value
    return document


TREE = "model.learner.gradient_booster.model.trees.0"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("hornbeam_format", 4, "format 4, from a later release of Hornbeam"),
        ("hornbeam_format", 0, "'hornbeam_format' must be from 1"),
        ("statistics", [], "splits on column"),
        ("statistics", {}, "'statistics' must be a list"),
        ("statistics.3", "x", "table 3 of statistics: 'parts' is missing"),
        ("statistics.0.parts", [], "1 to 3 parts, not 0"),
        ("statistics.2.parts", lambda parts: parts * 2, "1 to 3 parts, not 4"),
        ("statistics.0.names", [], "'names' is empty"),
        ("statistics.0.values", lambda values: values[1:], "'values' has"),
        ("statistics.0.parts.0.column", 6, "'column' must be from 0 to 5"),
        ("statistics.2.parts.0.column", 3, "column 'job' twice"),
        ("statistics.0.parts.0.edges", [1], "'city' is categorical, but has edges"),
        ("statistics.4.parts.0.edges", [2, 1], "'edges' must ascend"),
        ("statistics.4.parts.0.edges", [np.nan], "'edges' must ascend"),
        ("statistics.2.parts.1.levels", [0], "different numbers of 'levels'"),
        ("statistics.0.parts.0.levels.0", -2, "'levels' must be from -1"),
        ("statistics.0.parts.0.levels.0", 2**21 - 1, "'levels' must be from -1"),
        ("statistics.0.parts.0.levels.0", 0, "key 1 does not come after"),
        (f"{TREE}.split_indices.0", 18, "splits on column 18, but there are 18"),
        (f"{TREE}.split_indices", lambda columns: [6] * len(columns), "which is a statistic"),
    ],
)
def test_damaged_files_are_refused(path, value, message):
    with pytest.raises(XGBoostError, match=re.escape(message)):
        load(damaged(path, value))


def test_the_command_line_takes_the_model(run):
    model = model_of("folds")
    model.save_model("m.ubj")
    rearranged(FRAME).to_csv("rows.csv", index=False)
    run("predict m.ubj rows.csv --output scores.parquet")
    assert_same(pd.read_parquet("scores.parquet").iloc[:, 0], model.inplace_predict(FRAME))
    run("explain m.ubj rows.csv --output shap.parquet")
    table = pd.read_parquet("shap.parquet")
    assert list(table) == ["base_value", *(f"shap_{name}" for name in FRAME)]
    assert_same(table, np.roll(model.shap_values(FRAME), 1, axis=1))
    printed = run("inspect m.ubj")
    entries = sum(len(table["parts"][0]["levels"]) for table in TABLES)
    assert f"6 tables with {entries:,} entries" in printed
    assert "3 categorical, 5 in use" in printed


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_what_the_estimators_train_serves_every_consumer(classes, run):
    kind = hb.HornbeamClassifier if classes else hb.HornbeamRegressor
    target = np.digitize(SOLD, [0, 0.7][: classes - 1]) if classes else SOLD
    model = kind(effort=0.05, n_models=3, n_estimators=12, early_stopping_rounds=5)
    booster = model.fit(SALES, target).get_booster()
    assert ("shop",) in model.target_statistics_
    rows = SALES[:50].assign(shop=["new", *SALES["shop"][1:50]])
    margins = model.predict(rows, output_margin=True)
    assert_same(model.predict(rows.iloc[:, ::-1], output_margin=True), margins)
    assert_same(booster.predict(hb.DMatrix(rows), output_margin=True), margins)
    missing = rows.assign(shop=rows["shop"].where(rows["shop"] != "new"))
    assert_same(model.predict(missing, output_margin=True), margins)

    model.save_model("m.json")
    loaded = kind()
    loaded.load_model("m.json")
    for other in (loaded, pickle.loads(pickle.dumps(model))):
        assert other.get_booster().save_raw() == booster.save_raw()
        assert_same(other.predict(rows, output_margin=True), margins)

    for background in (None, SALES[-20:]):
        values = booster.shap_values(rows, background=background)
        assert values.shape[-1] == 4
        assert_allclose(values.sum(axis=-1), margins, atol=1e-5)
    assert model.feature_importances_.shape == (3,)
    leaves = booster.predict(hb.DMatrix(rows), pred_leaf=True, strict_shape=True)
    assert leaves.shape[-1] == 3
    assert_same(model.apply(rows), leaves.reshape(50, -1))
    assert any(name.endswith("(shop)") for name in booster.trees_to_dataframe()["Feature"])
    by_day = booster.partial_dependence(rows, "day", grid=["weekend"], output_margin=True)
    at_weekends = model.predict(rows.assign(day="weekend"), output_margin=True)
    assert_allclose(by_day.values[0], at_weekends.mean(axis=0), atol=1e-6)
    for export in (model.to_treelite, model.to_xgboost):
        with pytest.raises(XGBoostError, match="target_statistics=False"):
            export()

    rows.to_csv("rows.csv", index=False)
    run("predict m.json rows.csv --output out.parquet")
    assert_array_equal(pd.read_parquet("out.parquet")["prediction"], model.predict(rows))
    assert "shap_shop" in run("explain m.json rows.csv --output -")
    assert "which only Hornbeam reads" in run("inspect m.json")


def test_without_statistics_the_estimators_cross_over_to_xgboost():
    xgboost = pytest.importorskip("xgboost")
    rows = SALES.astype({"shop": "category", "day": "category"})
    model = hb.HornbeamRegressor(effort=0.05, n_estimators=5, target_statistics=False, cat_l2=3)
    with pytest.warns(UserWarning, match="XGBoost has no cat_l2"):
        theirs = model.fit(rows, SOLD).to_xgboost()
    assert type(theirs) is xgboost.XGBRegressor
    assert theirs.get_params().keys() == xgboost.XGBRegressor().get_params().keys()
    assert_allclose(theirs.predict(rows), model.predict(rows), atol=1e-6)
    assert type(hb.HornbeamClassifier().to_xgboost()) is xgboost.XGBClassifier
