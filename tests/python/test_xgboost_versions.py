"""What XGBoost 3.5 added to files and to training, and that 3.4 still reads ours."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from model_kinds import FRAME, KINDS, model_of
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

RANDOM = np.random.default_rng(0)
NAMES = ["zé", "za", "Ärger", "b", "東京", "z"]
CODES = RANDOM.integers(0, len(NAMES), 400)
TOWNS = pd.DataFrame(
    {"x": RANDOM.integers(0, 9, 400), "town": pd.Categorical.from_codes(CODES, NAMES)}
)
REORDERED = TOWNS.assign(town=TOWNS["town"].cat.reorder_categories(sorted(NAMES)))
Y = CODES**2 + TOWNS["x"].to_numpy()
X = RANDOM.normal(size=(2000, 6))
TARGETS = np.sin(X[:, :3]) @ RANDOM.normal(size=(3, 24)) + RANDOM.normal(size=(2000, 24))
PROJECTED = {"multi_strategy": "multi_output_tree", "multi_projection_ratio": 0.25, "max_depth": 3}


@pytest.fixture
def xgboost():
    return pytest.importorskip("xgboost", minversion="3.5")


@pytest.mark.parametrize("form", ["json", "ubj"])
@pytest.mark.filterwarnings("ignore:.*encoding")
def test_categories_go_both_ways_in_both_encodings(xgboost, form):
    theirs = xgboost.train({}, xgboost.DMatrix(TOWNS, Y), 5)
    expected = theirs.inplace_predict(TOWNS)
    assert_allclose(
        hb.train({}, hb.DMatrix(TOWNS, Y), 5).inplace_predict(TOWNS), expected, atol=1e-4
    )
    ours = hb.Booster(model_file=theirs.save_raw(form))
    assert_array_equal(ours.inplace_predict(REORDERED), expected)
    for version in ("3.4", "3.5"):
        ours.set_param("xgboost_version", version)
        assert (b"utf8_bytes" in ours.save_raw(form)) == (version == "3.5")
        back = xgboost.Booster(model_file=ours.save_raw(form))
        assert_array_equal(back.inplace_predict(REORDERED), expected)
    cats = [
        json.loads(each.save_raw("json"))["learner"]["gradient_booster"]["model"]["cats"]
        for each in (ours, theirs)
    ]
    assert cats[0] == cats[1]


@pytest.mark.skipif("XGBOOST_3_4" not in os.environ, reason="scripts/test sets XGBOOST_3_4")
def test_xgboost_3_4_reads_what_is_written_by_default(tmp_path):
    new = ("reg:normal", "reg:squaredlog1perror")
    cases = [(model_of(kind), FRAME) for kind in KINDS if kind not in new]
    cases.append((hb.train({}, hb.DMatrix(TOWNS, Y), 5), REORDERED))
    pd.to_pickle(
        [(m.save_raw(), rows, m.inplace_predict(rows)) for m, rows in cases], tmp_path / "all"
    )
    program = """
import numpy, pandas, xgboost
assert xgboost.__version__.startswith("3.4.")
for raw, rows, expected in pandas.read_pickle("all"):
    predicted = xgboost.Booster(model_file=raw).predict(xgboost.DMatrix(rows))
    numpy.testing.assert_allclose(predicted, expected, rtol=1e-5, atol=1e-5)
"""
    environment = {**os.environ, "PYTHONPATH": os.environ["XGBOOST_3_4"]}
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, env=environment, check=True)


def test_a_projected_model_of_xgboosts_is_read(xgboost):
    theirs = xgboost.train(PROJECTED, xgboost.DMatrix(X, TARGETS), 3)
    ours = hb.from_xgboost(theirs)
    assert_allclose(ours.inplace_predict(X), theirs.inplace_predict(X), atol=1e-6)
    assert_allclose(ours.shap_values(X[:9]).sum(axis=2), ours.inplace_predict(X[:9]), atol=1e-5)
    assert_array_equal(ours.to_xgboost().inplace_predict(X), theirs.inplace_predict(X))


def test_a_projection_loses_little_and_its_leaves_fit_every_output(device):
    data, test = hb.DMatrix(X[:1000], TARGETS[:1000]), X[1000:]
    whole, projected = (
        hb.train({**PROJECTED, "multi_projection_ratio": ratio, "device": device}, data, 20)
        for ratio in (1, 0.25)
    )
    errors = [np.std(each.inplace_predict(test) - TARGETS[1000:]) for each in (whole, projected)]
    assert errors[0] != errors[1] < 1.03 * errors[0]
    one = hb.train({**PROJECTED, "eta": 1, "lambda": 0, "device": device}, data, 1)
    means = (
        pd.DataFrame(TARGETS[:1000])
        .groupby(one.predict(data, pred_leaf=True).ravel())
        .transform("mean")
    )
    assert_allclose(one.predict(data), means, atol=1e-5)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"multi_strategy": "one_output_per_tree"}, "multi_output_tree"),
        ({"multi_projection_ratio": 0.01}, "at least one"),
        ({"monotone_constraints": [1]}, "monotone"),
    ],
)
def test_a_projection_that_cannot_work_is_refused(change, words):
    with pytest.raises(ValueError, match=words):
        hb.train({**PROJECTED, **change}, hb.DMatrix(X, TARGETS), 1)


def test_the_largest_values_of_xgboosts_parameters_are_taken():
    largest = {"max_cached_hist_node": 2**31, "max_cat_to_onehot": 2**32 - 1}
    data = hb.DMatrix(TOWNS, Y)
    assert hb.train(largest, data, 2).save_raw() == hb.train({}, data, 2).save_raw()
