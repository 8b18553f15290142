"""`to_onnx`, scored by ONNX Runtime."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from model_kinds import FRAME, GRADE, KINDS, SIGNAL, YES, coded, model_of
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from hornbeam._interop.onnx.outputs import _LINKS

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

CODES = coded()
LARGEST = np.finfo(np.float32).max
FIXTURES = Path(__file__).parents[1] / "fixtures" / "xgboost"


def scored(model, inputs, threads=1):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    results = session.run(None, inputs if isinstance(inputs, dict) else {"X": inputs})
    return {output.name: values for output, values in zip(session.get_outputs(), results)}


def assert_close(found, expected, **tolerances):
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    assert_allclose(found, expected, **tolerances)


def knowing_only_codes(booster):
    """ONNX's matrix holds codes, where a model of integer categories would look for values."""
    document = json.loads(booster.save_raw("json"))
    trees = document["learner"]["gradient_booster"]
    trees.get("gbtree", trees)["model"]["cats"]["enc"] = []
    return hb.Booster(model_file=json.dumps(document).encode())


def assert_same_scores(booster, rows, **options):
    of_codes = knowing_only_codes(booster)
    margins = scored(booster.to_onnx(output_margin=True, **options), rows)["margin"]
    expected = of_codes.inplace_predict(rows, predict_type="margin", **options)
    assert_array_equal(margins, expected, strict=True)
    predictions = scored(booster.to_onnx(**options), rows)["prediction"]
    expected = of_codes.inplace_predict(rows, **options)
    assert_close(predictions, expected, rtol=1e-6, atol=1e-6 * (expected < 0).any())


def awkward_rows(booster):
    """Rows whose cells are at thresholds, beside them, infinite, missing, or no code at all."""
    random, splits = np.random.default_rng(0), booster._engine.nodes()
    columns = []
    for column in range(booster.num_features()):
        at = np.unique(splits["split"][splits["column"] == column]).astype(np.float32)
        with np.errstate(over="ignore"):
            near = [np.nextafter(at, np.float32(side)) for side in (-np.inf, np.inf)]
        odd = [np.nan, np.inf, -np.inf, LARGEST, -LARGEST, -0.0, -0.5, -1, 0.5, 1.75, 1e9, 2**32]
        codes = np.arange(70 if len(at) < 2 else 2)
        columns.append(random.choice(np.concatenate([at, *near, odd, codes]), 3000))
    return np.column_stack(columns).astype(np.float32)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_model_scores_the_same(kind):
    booster = model_of(kind)
    assert_same_scores(booster, np.vstack([CODES, awkward_rows(booster)]))


def test_every_link_has_a_graph():
    assert set(_LINKS) == set(hb._native.Link)


@pytest.mark.parametrize(
    "name", ["1.0/pruned.json", "1.6/codes.json", "3.4/dart.ubj", "3.0/vector.json"]
)
def test_xgboosts_models_score_the_same(name):
    booster = hb.Booster(model_file=FIXTURES / name)
    assert_same_scores(booster, awkward_rows(booster))


@pytest.mark.parametrize("threshold", [np.inf, -np.inf, LARGEST, -LARGEST, 0, 1e-45])
def test_extreme_thresholds(threshold):
    document = json.loads(model_of("reg:squarederror").save_raw("json"))
    for tree in document["learner"]["gradient_booster"]["model"]["trees"]:
        for node, column in enumerate(tree["split_indices"]):
            if column == 0 and tree["left_children"][node] >= 0:
                tree["split_conditions"][node] = float(threshold)
    booster = hb.Booster(model_file=json.dumps(document).encode())
    assert_same_scores(booster, awkward_rows(booster))


def test_thousands_of_categories():
    random = np.random.default_rng(1)
    codes = random.integers(0, 3000, (9000, 2)).astype(np.float32)
    labels = random.standard_normal(3000)[codes.astype(int)].sum(axis=1)
    booster = hb.train({"max_depth": 6}, hb.DMatrix(codes, labels, feature_types=["c", "c"]), 2)
    assert_same_scores(booster, codes)


def chain(depth):
    """One tree, whose node 2i sends values below i to a leaf of i."""
    document = json.loads(hb.train({}, hb.DMatrix([[0]], [0]), 1).save_raw("json"))
    [tree] = document["learner"]["gradient_booster"]["model"]["trees"]
    nodes = range(2 * depth + 1)
    tree |= {name: values * len(nodes) for name, values in tree.items() if values in ([0], [0.0])}
    tree["parents"], tree["sum_hessian"] = [0] * len(nodes), [1.0] * len(nodes)
    tree["split_conditions"] = [float(node // 2) for node in nodes]
    for name, step in (("left_children", 1), ("right_children", 2)):
        tree[name] = [-1 if node % 2 or node == 2 * depth else node + step for node in nodes]
    tree["tree_param"]["num_nodes"] = str(len(nodes))
    return hb.Booster(model_file=json.dumps(document).encode())


def test_a_root_with_one_leaf_and_one_split():
    rows = np.arange(100, dtype=np.float32)[:, np.newaxis]
    for sign in (1, -1):
        labels = np.digitize(rows, [50, 75]) + 9 * (rows >= 50)
        assert_same_scores(hb.train({}, hb.DMatrix(sign * rows, labels), 3), sign * rows)


def test_a_missing_marker_is_not_taken_for_a_categorys_code():
    model = hb.XGBRegressor(n_estimators=5, missing=0).fit(FRAME, SIGNAL)
    with pytest.raises(ValueError, match="also the code of a category.*by_name=True"):
        model.to_onnx()
    town = FRAME[["town"]].dropna()
    model.fit(town, SIGNAL[town.index])
    found = scored(model.to_onnx(by_name=True), {"town": town["town"].to_numpy(object)})
    assert_array_equal(found["prediction"], model.predict(town))


def test_very_deep_trees():
    assert_same_scores(chain(10_000), np.array([[5], [9_998], [1e6]], dtype=np.float32))
    with pytest.raises(ValueError, match="10,001 deep"):
        chain(10_001).to_onnx()


def test_small_probabilities_keep_their_digits():
    booster = hb.train(
        {"objective": "binary:logistic", "eta": 9, "base_score": 1e-6, "min_child_weight": 0},
        hb.DMatrix(CODES, np.zeros(len(CODES))),
        1,
    )
    assert booster.inplace_predict(CODES).max() < 1e-6
    assert_same_scores(booster, CODES)


@pytest.mark.parametrize("kind", ["dart", "forest"])
def test_rounds_and_missing_value(kind):
    assert_same_scores(model_of(kind), CODES, iteration_range=(1, 3), missing=2.0)
    with pytest.raises(ValueError, match="iteration_range"):
        model_of(kind).to_onnx(iteration_range=(0, 5))


def test_no_rounds_no_rows_one_row_and_several_threads():
    assert_same_scores(hb.train({}, hb.DMatrix(CODES, SIGNAL), 0), CODES)
    booster = model_of("multi:softprob")
    for rows in (CODES[:0], CODES[:1], CODES):
        predictions = scored(booster.to_onnx(), rows, threads=2)["prediction"]
        expected = knowing_only_codes(booster).inplace_predict(rows, strict_shape=True)
        assert_allclose(predictions, expected, rtol=1e-5)


def test_categories_by_name(tmp_path):
    booster = model_of("reg:squarederror")
    frame = FRAME.assign(
        town=FRAME["town"].astype(object).replace("Rome", "Atlantis"),
        shop=FRAME["shop"].astype(float).replace(0, 1000).fillna(-1).astype(int).astype("category"),
    )
    inputs = {
        **{name: frame[name].to_numpy(np.float32) for name in ("size", "count", "open")},
        "town": frame["town"].fillna("").to_numpy(object),
        "side": frame["side"].to_numpy(object),
        "shop": frame["shop"].to_numpy(np.int64),
    }
    booster.to_onnx(tmp_path / "model.onnx", by_name=True, missing=3)
    model = onnx.load(tmp_path / "model.onnx")
    assert [each.name for each in model.graph.input] == list(FRAME)
    expected = booster.inplace_predict(frame, missing=3)
    assert_array_equal(scored(model, inputs)["prediction"], expected)
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    assert metadata["feature_names"] == list(FRAME)
    assert metadata["categories"]["shop"] == FRAME["shop"].cat.categories.tolist()


def test_odd_names_stay_as_they_are():
    names = ["prediction", "Concat_0", "constant_1", "東京 / <b>"]
    frame = pd.DataFrame(CODES[:, [0, 2, 4]], columns=names[:3])
    frame[names[3]] = np.array(["é", "", "東京"], dtype=object)[GRADE]
    model = hb.XGBRegressor(n_estimators=3).fit(frame, SIGNAL)
    inputs = {name: frame[name].to_numpy() for name in names}
    results = scored(model.to_onnx(by_name=True), inputs)
    assert_array_equal(results["prediction_"], model.predict(frame))


@pytest.mark.parametrize(
    ("labels", "objective"),
    [
        (np.array(["no", "já"])[YES], "binary:logistic"),
        (np.array(["a", "b", "c"], dtype=object)[GRADE], "multi:softmax"),
        (np.array([-5, 7, 90])[GRADE], "binary:logistic"),
        (YES.astype(bool), "binary:logitraw"),
        (YES + 0.5, "binary:hinge"),
        (YES, "multi:softprob"),
        (np.column_stack([YES, GRADE > 0]), "binary:logistic"),
    ],
)
def test_classifiers_give_labels_and_probabilities(labels, objective):
    model = hb.XGBClassifier(n_estimators=3, objective=objective).fit(FRAME, labels)
    results = scored(model.to_onnx(), CODES)
    assert results["label"].tolist() == model.predict(FRAME).tolist()
    assert_close(results["probabilities"], model.predict_proba(FRAME), atol=2e-7)


def test_estimators_stop_at_their_best_round():
    rows = np.nan_to_num(CODES, nan=-99)
    model = hb.XGBRegressor(learning_rate=1, early_stopping_rounds=3, missing=-99)
    model.fit(rows[:400], SIGNAL[:400], eval_set=[(rows[400:], SIGNAL[400:])], verbose=False)
    assert model.best_iteration + 1 < model.get_booster().num_boosted_rounds()
    assert_array_equal(scored(model.to_onnx(), rows)["prediction"], model.predict(rows))


def test_what_cannot_be_expressed_is_refused(tmp_path):
    days = np.array(["2024-01-01", "2024-01-02"], dtype="datetime64[D]")[YES]
    with pytest.raises(ValueError, match="no type for class labels"):
        hb.XGBClassifier(n_estimators=1).fit(CODES, days).to_onnx(tmp_path / "model.onnx")
    nameless = hb.XGBRegressor(n_estimators=1).fit(FRAME.rename(columns={"town": ""}), SIGNAL)
    with pytest.raises(ValueError, match="column 1 has an empty name"):
        nameless.to_onnx(tmp_path / "model.onnx", by_name=True)
    with pytest.raises(ValueError, match="trained|no model"):
        hb.Booster().to_onnx(tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
