"""Memory and threads follow the job. The times are in benchmarks/costs.py."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse
from batches import cut
from environments import run_ranks
from numpy.testing import assert_array_equal

import hornbeam as hb

WIDTH = 2**19


def printed_by(code, gigabytes=8, **variables):
    limit = int(gigabytes * 2**30)
    start = "import os, resource, numpy as np, scipy.sparse, hornbeam as hb\n"
    start += f"resource.setrlimit(resource.RLIMIT_DATA, ({limit}, {limit}))\n"
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("OMP_")}
    environment = inherited | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"} | variables
    done = subprocess.run(
        [sys.executable, "-c", start + code],
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def hashed(rows=400, used=60):
    """The same rows with only their own columns, and spread over many; then where those went."""
    rng = np.random.default_rng(0)
    values = rng.integers(1, 9, (rows, used)) * (rng.random((rows, used)) < 0.1)
    values[:, :3] = rng.integers(1, 9, (rows, 3))
    narrow = scipy.sparse.csr_array(values.astype(float))
    numbers = np.sort(rng.choice(WIDTH, used, replace=False))
    wide = scipy.sparse.csr_array(
        (narrow.data, numbers[narrow.indices], narrow.indptr), (rows, WIDTH)
    )
    return narrow, wide, numbers, values @ rng.normal(size=used)


@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_empty_columns_change_no_prediction(kind, device, tmp_path):
    narrow, wide, numbers, label = hashed()
    directions = np.zeros(numbers[1] + 1, int)
    directions[numbers[:2]] = [1, -1]
    constraints = [
        {"monotone_constraints": (1, -1), "interaction_constraints": [[0, 5], [1, 2, 7]]},
        {
            "monotone_constraints": tuple(directions),
            "interaction_constraints": [numbers[[0, 5]].tolist(), numbers[[1, 2, 7]].tolist()],
        },
    ]
    plain, booster = (
        hb.train({"device": device, **params}, kind(data, label), 5)
        for params, data in zip(constraints, (narrow, wide))
    )
    expected, matrix = plain.inplace_predict(narrow), kind(wide)
    matrix.save_binary(tmp_path / "rows")
    assert_array_equal(booster.inplace_predict(wide), expected)
    assert_array_equal(booster.predict(kind(tmp_path / "rows")), expected)
    assert_array_equal(booster.predict(matrix.slice([7, 3])), expected[[7, 3]])
    assert_array_equal(booster.predict(hb.QuantileDMatrix(wide[:9], ref=matrix)), expected[:9])
    assert (matrix.get_data() != wide).nnz == 0
    assert_array_equal(
        booster.shap_values(matrix.slice([0]))[:, [*numbers, -1]], plain.shap_values(narrow[:1])
    )
    few = hb.QuantileDMatrix(wide[:2])
    assert_array_equal(booster.predict(few), expected[:2])
    assert_array_equal(booster.shap_values(few), booster.shap_values(wide[:2]))


def test_leaving_empty_columns_out_changes_no_draw():
    _, wide, _, label = hashed()
    params = {"colsample_bytree": 0.8, "colsample_bylevel": 0.8, "colsample_bynode": 0.8}
    params |= {"random_thresholds": 2, "max_depth": 3}
    # Stored NaNs are missing, but keep their columns in the binning.
    filled = wide.tolil()
    filled[0, np.setdiff1d(np.arange(WIDTH), wide.indices)] = np.nan
    expected = hb.train(params, hb.DMatrix(filled.tocsr(), label), 2).save_raw()
    assert hb.train(params, hb.DMatrix(wide, label), 2).save_raw() == expected
    batched = hb.QuantileDMatrix(cut(150, data=wide, label=label))
    assert hb.train(params, batched, 2).save_raw() == expected

    def train_on_half(rank):
        rows = slice(200 * rank, 200 * rank + 200)
        return hb.train(params, hb.DMatrix(wide[rows], label[rows]), 2).save_raw()

    assert run_ranks(2, train_on_half) == [expected, expected]


@pytest.mark.parametrize(
    "model",
    [
        "hb.train({}, data := hb.DMatrix(x, y), 3, evals=[(data, 'rows')], verbose_eval=False)",
        "hb.train({'colsample_bytree': 0.9}, hb.QuantileDMatrix(x, y), 3)",
        "hb.HornbeamRegressor(effort=0.05).fit(x, y).get_booster()",
    ],
)
def test_hashed_columns_take_memory_for_their_entries(model):
    code = f"""
y = np.arange(100) % 2
x = scipy.sparse.csr_array((1.0 + y, np.full(100, 2**24 - 1), np.arange(101)))
booster = hb.Booster(model_file={model}.save_raw())
assert (booster.inplace_predict(x) == booster.predict(hb.DMatrix(x))).all()
print(*booster.get_score(), np.corrcoef(booster.inplace_predict(x), y)[0, 1] > 0.99)
"""
    assert printed_by(code, 0.5) == "f16777215 True"


@pytest.mark.parametrize(
    "model", ["HornbeamRegressor(effort=0.01)", "XGBRegressor(n_estimators=2, max_depth=0)"]
)
def test_a_small_wide_table_reserves_little(model):
    code = f"x = np.random.default_rng(0).random((200, 1000)); hb.{model}.fit(x, x[:, 0]); print(1)"
    assert printed_by(code, 0.6) == "1"


@pytest.mark.parametrize(
    ("variables", "nthread", "helpers"),
    [
        ({"OMP_NUM_THREADS": "1"}, 0, 0),
        ({"OMP_NUM_THREADS": "1,4"}, -1, 0),
        ({"OMP_NUM_THREADS": "8", "OMP_THREAD_LIMIT": "1"}, 0, 0),
        ({"OMP_NUM_THREADS": "1"}, 2, 1),
    ],
)
def test_openmps_variables_set_the_default_thread_count(variables, nthread, helpers):
    code = f"""
x = np.random.default_rng(0).random((100_000, 8))
before = len(os.listdir('/proc/self/task'))
hb.train({{'nthread': {nthread}}}, hb.DMatrix(x, x[:, 0]), 2)
print(len(os.listdir('/proc/self/task')) - before)
"""
    assert printed_by(code, **variables) == str(helpers)
