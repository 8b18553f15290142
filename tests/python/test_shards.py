"""Ranks that hold unlike shards of the data train the model that one process does."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import Batches
from environments import run_ranks

import hornbeam as hb
from hornbeam.collective import holding_rows

ROWS = 45_000  # more than a sample holds, so that bins depend on the rows' numbers
RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((ROWS, 3), dtype=np.float32)
Y = X[:, 0] + X[:, 2] + np.arange(ROWS) // 9000
# The first rank holds nothing, and the last the first rows.
RUNS = [[], [range(9000, 20_000), range(30_000, ROWS)], [range(9000), range(20_000, 30_000)]]
KINDS = ["DMatrix", "paged DMatrix", "QuantileDMatrix", "ExtMemQuantileDMatrix"]


def dense(rows):
    return {"data": X[rows], "label": Y[rows], "feature_weights": [1, 2, 9]}


def sparse(rows):
    values = X[rows] * (X[rows] > 0)
    if all(row < 9000 or 20_000 <= row < 30_000 for row in (rows[0], rows[-1])):
        values = values[:, :2]
    return {"data": scipy.sparse.csr_matrix(values), "label": Y[rows]}


def frame(rows):
    towns = np.array(list("qzamb"))[np.asarray(rows) // 9000]
    return {"data": pd.DataFrame({"x": X[rows, 0], "town": towns}), "label": Y[rows]}


def matrix_of(kind, batches, **options):
    if kind != "DMatrix":
        return getattr(hb, kind.split()[-1])(Batches(batches), **options)
    return hb.DMatrix(**batches[0]) if batches else hb.DMatrix(np.empty((0, 0)))


def trained(training, watched):
    params = {"max_depth": 3, "colsample_bynode": 0.7, "subsample": 0.5, "nthread": 1}
    history = {}
    booster = hb.train(
        params, training, 2, evals=[(watched, "rows")], evals_result=history, verbose_eval=False
    )
    return booster.save_raw("ubj"), history


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("part", [dense, sparse, frame])
def test_unlike_shards_give_the_model_of_one_process(kind, part):
    def work(rank):
        runs = RUNS[rank]
        parts = [np.concatenate(runs)] if kind == "DMatrix" and runs else runs
        batches = [part(np.array(rows)) for rows in parts]
        with holding_rows(runs):
            training = matrix_of(kind, batches)
            options = {"ref": training} if "Quantile" in kind else {}
            return trained(training, matrix_of(kind, batches, **options))

    whole = part(np.arange(ROWS))
    if part is sparse:
        values = whole["data"].toarray()
        values[np.concatenate(RUNS[2]), 2] = 0
        whole["data"] = scipy.sparse.csr_matrix(values)
    assert run_ranks(3, work) == [trained(hb.DMatrix(**whole), hb.DMatrix(**whole))] * 3


@pytest.mark.parametrize("kind", ["DMatrix", "QuantileDMatrix"])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"data": X[:9, :2], "feature_names": None}, "has 3 columns and another has 2"),
        ({"feature_names": list("abd")}, "has no column 'c'"),
        ({"feature_types": list("qcq")}, "column 'b' must be numeric"),
        ({"feature_weights": [1, 2, 3]}, "different feature_weights"),
    ],
)
def test_shards_that_cannot_agree_are_refused_on_every_rank(kind, other, message):
    def work(rank):
        given = {"data": X[:9], "label": Y[:9], "feature_names": list("abc")}
        if "data" not in other:
            given["feature_types"] = list("qqq")
        with pytest.raises(hb.core.XGBoostError, match=message):
            hb.train({}, getattr(hb, kind)(**given | (other if rank else {})), 1)

    run_ranks(2, work)


def test_a_query_ends_where_a_run_does():
    with holding_rows([range(2), range(2, 3), range(5, 8)]):
        matrix = hb.DMatrix(X[:6], qid=[4, 7, 7, 7, 7, 9])
        assert list(matrix.get_group()) == [1, 2, 2, 1]
        assert matrix._matrix.row_runs() == [(0, 2), (2, 1), (5, 3)]
        assert matrix._matrix.boundary_qids() == [4, 7, 7, 9]
        with pytest.raises(ValueError, match="give qid"):
            hb.DMatrix(X[:6], group=[1, 4, 1])
