"""Self-tuning in a group of workers gives the model of one process."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from clusters import many_rows, model_bytes
from environments import run_ranks

import hornbeam as hb
from hornbeam._base.environment import rows_at
from hornbeam.core import XGBoostError

ROWS = 6000
# The third of the three ranks gets no rows, and the others' runs cut through queries.
RUNS = [[(0, 703), (2501, 3499)], [(703, 1798)], []]


def case(name):
    """An estimator, and the keywords of a matrix. It is so wide that the trials get a sample."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((ROWS, 400), np.float32)
    y = x[:, 0] * x[:, 1] + x[:, 2]
    options = {"effort": 0.002, "colsample_bytree": 0.1, "max_bin": 16}
    if name == "classes":
        labels = np.where(np.arange(ROWS) > 5000, 2, y > 0)  # one rank lacks a class
        return hb.HornbeamClassifier(**options), {"data": x, "label": labels}
    if name == "queries":
        fields = {"label": np.digitize(y, [0, 1]), "qid": np.arange(ROWS) // 20}
        return hb.HornbeamRanker(**options), {"data": x, **fields}
    if name == "far labels":
        labels = np.where(np.arange(ROWS) == 3000, 1e5, y.astype(float)) + 2.46e6
        return hb.HornbeamRegressor(**options), {"data": x, "label": labels}
    if name == "sparse":
        x = scipy.sparse.csr_matrix(np.where(x > 0, x, 0))
    fields = {"label": np.c_[y, -y], "weight": rng.random(ROWS), "base_margin": np.c_[y, y] / 9}
    return hb.HornbeamRegressor(**options), {"data": x, **fields}


def matrix_of(kind, fields, runs):
    rows = np.concatenate([np.arange(first, first + count) for first, count in [(0, 0), *runs]])
    with rows_at(runs):
        binning = {} if kind is hb.DMatrix else {"max_bin": 16}
        return kind(**{name: values[rows] for name, values in fields.items()}, **binning)


@pytest.mark.parametrize(
    "name, kind",
    [
        ("dense", hb.DMatrix),
        ("sparse", hb.QuantileDMatrix),
        ("classes", hb.QuantileDMatrix),
        ("far labels", hb.QuantileDMatrix),
        ("queries", hb.QuantileDMatrix),
    ],
)
@pytest.mark.filterwarnings("ignore:1 of the labels")
def test_each_rank_holds_its_share_in_a_matrix(name, kind, device):
    def fit(runs, device):
        estimator, fields = case(name)
        return estimator.set_params(device=device).fit(matrix_of(kind, fields, runs))

    expected = fit([(0, ROWS)], "cpu")
    for model in run_ranks(3, lambda rank: fit(RUNS[rank], device)):
        assert model.chosen_params_ == expected.chosen_params_
        assert model_bytes(model) == model_bytes(expected)


def test_ranks_agree_under_a_time_limit():
    def fit(rank):
        estimator, fields = case("dense")
        estimator.set_params(effort=1, time_limit=[0.01, 0.3, 1][rank])
        return model_bytes(estimator.fit(matrix_of(hb.QuantileDMatrix, fields, RUNS[rank])))

    assert len({bytes(each) for each in run_ranks(3, fit)}) == 1


@pytest.mark.parametrize("options", [{}, {"cv": 2}], ids=["one model", "folds"])
def test_ranks_that_hold_all_rows_divide_the_work(options, device):
    x, y = many_rows()
    frame = pd.DataFrame(x, columns=["a", "b"]).assign(c=pd.Categorical(np.arange(len(x)) % 300))
    y = y + frame.c.cat.codes % 7

    def fit(device):
        return hb.HornbeamRegressor(effort=0.01, device=device, **options).fit(frame, y)

    expected = fit("cpu")
    assert expected.target_statistics_
    for model in run_ranks(2, lambda rank: fit(device)):
        assert model_bytes(model) == model_bytes(expected)
        assert model.validation_score_ == expected.validation_score_


def test_what_a_group_refuses():
    x, y = (each[:200] for each in many_rows())
    halves = [slice(100), slice(100, None)]
    with pytest.raises(XGBoostError, match="given different rows.* share as a matrix"):
        run_ranks(2, lambda rank: hb.HornbeamRegressor().fit(x[halves[rank]], y[halves[rank]]))
    with pytest.raises(XGBoostError, match="time_limit only if each has its rows in a matrix"):
        run_ranks(2, lambda rank: hb.HornbeamRegressor(time_limit=1).fit(x, y))

    def by_column(rank):
        hb.HornbeamRegressor().fit(hb.DMatrix(x[:, [rank]], y, data_split_mode=1))

    with pytest.raises(XGBoostError, match="split by column"):
        run_ranks(2, by_column)
