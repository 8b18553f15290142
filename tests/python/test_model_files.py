"""Model files, dumps and importances, against XGBoost's old releases and the installed one."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam

xgboost = pytest.importorskip("xgboost")

FIXTURES = Path(__file__).parents[1] / "fixtures" / "xgboost"
FIXTURE_ROWS = np.float32(json.loads((FIXTURES / "rows.json").read_text())["rows"]).reshape(-1, 4)
TOWNS = ["Bern", "Graz", "Oslo", "Pisa", "Riga", "York"]
WORLD_TOWNS = ["Bern", "Oslo", "Zürich", "Łódź", "東京", "서울"]
OLD_XGBOOST = tuple(map(int, xgboost.__version__.split(".")[:2])) < (3, 4)
needs_new_xgboost = pytest.mark.skipif(OLD_XGBOOST, reason="XGBoost differs here before 3.4")
pytestmark = pytest.mark.filterwarnings("ignore:.*booster=dart")


def table(towns=TOWNS, rows=400):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            'size "é"': random.standard_normal(rows).astype(np.float32),
            "age": np.where(random.random(rows) < 0.2, np.nan, random.random(rows)),
            "rooms": random.integers(1, 9, rows),
            "garden": random.random(rows) < 0.5,
            "floor": pd.Categorical(random.choice(np.int16([-3, 5, 700]), rows)),
            "town": pd.Categorical(random.choice(towns, rows)),
        }
    )
    label = frame.iloc[:, 0] + frame.age.fillna(2) + frame.rooms / 3 + frame.garden
    return frame, (label + (frame.floor == 5) + frame.town.cat.codes % 2).to_numpy()


FRAME, Y = table()
GRADES = np.digitize(Y, np.quantile(Y, [0.4, 0.7]))
MODELS = {
    "regression": ({}, Y),
    "logistic": ({"objective": "binary:logistic", "scale_pos_weight": 2}, GRADES > 0),
    "classes": ({"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}, GRADES),
    "poisson": ({"objective": "count:poisson"}, GRADES),
    "tweedie": ({"objective": "reg:tweedie", "tweedie_variance_power": 1.2}, GRADES),
    "ranking": ({"objective": "rank:ndcg", "lambdarank_unbiased": True}, GRADES),
    "median": ({"objective": "reg:quantileerror", "quantile_alpha": 0.5}, Y),
    "dart": ({"booster": "dart", "rate_drop": 0.5, "one_drop": True}, Y),
    "lossguide": ({"grow_policy": "lossguide", "max_leaves": 9}, Y),
    "targets": ({}, np.c_[Y, GRADES]),
    "vector": ({"multi_strategy": "multi_output_tree"}, np.c_[Y, GRADES, -Y, Y * Y]),
}
# Older versions cannot mix vector leaves and categories.
SHARED_MODELS = [
    pytest.param(name, marks=needs_new_xgboost if name == "vector" else ()) for name in MODELS
]


# One thread throughout, since OpenMP makes tiny fits slow on a busy machine.
def matrix(library, frame=FRAME, label=None):
    return library.DMatrix(frame, label, enable_categorical=True, nthread=1)


def trained(library, name, **more):
    params, label = MODELS[name]
    return library.train(
        {"max_depth": 4, "nthread": 1, **params}, matrix(library, label=label), 4, **more
    )


def moved(booster, library, raw_format="ubj"):
    return library.Booster({"nthread": 1}, model_file=bytearray(booster.save_raw(raw_format)))


def assert_same_predictions(ours, theirs, frame=FRAME):
    for options in ({}, {"pred_leaf": True}, {"iteration_range": (1, 3)}):
        np.testing.assert_allclose(
            ours.predict(matrix(hornbeam, frame), **options),
            theirs.predict(matrix(xgboost, frame), **options),
            rtol=1e-5,
            atol=1e-5,
        )


def fixture_data(case):
    if case not in ("towns", "unicode"):
        return FIXTURE_ROWS
    size, age, floor, town = FIXTURE_ROWS.T
    towns = TOWNS if case == "towns" else WORLD_TOWNS
    return pd.DataFrame(
        {
            'size "é"': size,
            "age": age,
            "floor": pd.Categorical.from_codes(floor.astype(int), [-3, 5, 700]),
            "town": pd.Categorical.from_codes(town.astype(int), towns),
        }
    )


@pytest.mark.filterwarnings("ignore:XGBoost before 3.4")
@pytest.mark.parametrize("version", sorted(path.name for path in FIXTURES.glob("?.?")))
def test_models_of_each_version_predict_what_they_did(version):
    for name, expected in json.loads((FIXTURES / version / "expected.json").read_text()).items():
        booster = hornbeam.Booster(model_file=FIXTURES / version / name)
        predictions = booster.predict(hornbeam.DMatrix(fixture_data(Path(name).stem)))
        np.testing.assert_allclose(
            predictions.ravel(), expected["predictions"], rtol=1e-5, atol=1e-6, err_msg=name
        )


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
def test_xgboost_loads_old_models_that_we_saved_again(raw_format):
    for version in ("1.0", "2.1"):
        for name, expected in json.loads(
            (FIXTURES / version / "expected.json").read_text()
        ).items():
            theirs = moved(
                hornbeam.Booster(model_file=FIXTURES / version / name), xgboost, raw_format
            )
            np.testing.assert_allclose(
                theirs.inplace_predict(FIXTURE_ROWS).ravel(),
                expected["predictions"],
                rtol=1e-5,
                atol=1e-6,
                err_msg=f"{version}/{name}",
            )


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
@pytest.mark.parametrize("name", SHARED_MODELS)
def test_xgboost_loads_our_models(name, raw_format):
    ours = trained(hornbeam, name)
    theirs = moved(ours, xgboost, raw_format)
    assert_same_predictions(ours, theirs)
    assert trained(xgboost, name, xgb_model=theirs).num_boosted_rounds() == 8


@pytest.mark.parametrize("raw_format", ["json", "ubj"])
@pytest.mark.parametrize("name", SHARED_MODELS)
def test_we_load_xgboosts_models(name, raw_format):
    theirs = trained(xgboost, name)
    assert_same_predictions(moved(theirs, hornbeam, raw_format), theirs)


@needs_new_xgboost
@pytest.mark.parametrize("raw_format", ["json", "ubj"])
@pytest.mark.parametrize(
    "towns", [WORLD_TOWNS, np.uint32([1, 2, 2**31, 2**32 - 1])], ids=["text", "uint32"]
)
def test_xgboost_finds_our_categories_by_value(towns, raw_format):
    frame, label = table(towns)
    ours = hornbeam.train({}, matrix(hornbeam, frame, label), 4)
    frame["town"] = frame.town.cat.reorder_categories(frame.town.cat.categories[::-1])
    assert_same_predictions(ours, moved(ours, xgboost, raw_format), frame)


@needs_new_xgboost
@pytest.mark.parametrize("name", ["regression", "classes", "dart", "vector"])
def test_dumps_tables_and_importances_equal_xgboosts(name):
    theirs = trained(xgboost, name)
    ours = moved(theirs, hornbeam)
    styled = 'dot:{"graph_attrs": {"rankdir": "LR"}, "edge": {"yes_color": "green"}}'
    for dump_format in ("text", "json", "dot", styled):
        for with_stats in (False, True):
            options = {"dump_format": dump_format, "with_stats": with_stats}
            assert ours.get_dump(**options) == theirs.get_dump(**options)
    pd.testing.assert_frame_equal(ours.trees_to_dataframe(), theirs.trees_to_dataframe())
    for kind in ("weight", "gain", "cover", "total_gain", "total_cover"):
        expected = theirs.get_score(importance_type=kind)
        assert ours.get_score(importance_type=kind) == pytest.approx(expected, rel=1e-5)
    assert ours[0:4:2].get_dump() == theirs[0:4:2].get_dump()


def test_feature_maps_equal_xgboosts(tmp_path):
    path = tmp_path / "map.txt"
    path.write_text("0\ta\tint\n1\tb\ti\n2\tc\tq\n3\td\tfloat\n")
    theirs = xgboost.Booster(model_file=FIXTURES / "3.0" / "regression.json")
    ours = moved(theirs, hornbeam)
    for dump_format in ("text", "json", "dot"):
        assert ours.get_dump(path, dump_format=dump_format) == theirs.get_dump(
            path, dump_format=dump_format
        )
    assert ours.get_score(path) == theirs.get_score(path)


def leaves_of(config, path=()):
    if isinstance(config, dict):
        return {
            at: value
            for key in config
            for at, value in leaves_of(config[key], (*path, key)).items()
        }
    return {path: config}


@needs_new_xgboost
@pytest.mark.parametrize("name", ["logistic", "classes", "poisson", "median", "lossguide"])
def test_configuration_has_xgboosts_shape(name):
    pytest.importorskip("xgboost", minversion="3.5")
    ours, theirs = trained(hornbeam, name), trained(xgboost, name)
    our_values = leaves_of(json.loads(ours.save_config())["learner"])
    their_values = leaves_of(json.loads(theirs.save_config())["learner"])
    # XGBoost repeats the section learner_model_param in another.
    lacking = {path[-1] for path in their_values} - {path[-1] for path in our_values}
    assert lacking == {
        "fail_on_invalid_gpu_id",
        "seed_per_iteration",
        "sparse_threshold",
    }
    differing = {
        path
        for path in our_values.keys() & their_values.keys()
        if our_values[path] != their_values[path]
    }
    assert differing <= {
        ("learner_model_param", "base_score"),
        ("gradient_booster", "updater"),
        ("generic_param", "rng_state"),
        ("metrics",),
    }

    theirs.load_config(ours.save_config())
    assert (
        leaves_of(json.loads(theirs.save_config())["learner"])[
            "gradient_booster", "tree_train_param", "max_depth"
        ]
        == "4"
    )
