"""Ranking metrics give no credit for the order of rows whose scores are equal."""

import itertools

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, roc_auc_score

import hornbeam as hb


def score(metric, labels, scores, grouped=True):
    rows = len(labels)
    group = [rows] if grouped else None
    data = hb.DMatrix(np.ones((rows, 1)), labels, base_margin=scores, group=group)
    params = {"objective": "rank:pairwise", "eval_metric": metric, "ndcg_exp_gain": False}
    return float(hb.Booster(params, [data]).eval(data).rpartition(":")[2])


@pytest.mark.parametrize("metric", ["ndcg", "ndcg@3", "map", "map@2", "map@4-", "pre@3", "auc"])
@pytest.mark.parametrize("scores", [[0, 0, 0, 0, 0], [2, 1, 1, 1, 0], [1, 1, 0, 0, 0]])
def test_a_metric_is_its_mean_over_the_orders_of_ties(metric, scores):
    labels, scores = [1, 0, 1, 1, 0], np.array(scores, float)
    broken = [
        score(metric, labels, scores + np.array(order) / 10)
        for order in itertools.permutations(range(5))
    ]
    assert score(metric, labels, scores) == pytest.approx(np.mean(broken))


def test_metrics_of_a_query_agree_with_scikit_learn():
    grades, scores = np.random.default_rng(0).integers(0, 4, (2, 30)).astype(float)
    assert score("ndcg@7", grades, scores) == pytest.approx(ndcg_score([grades], [scores], k=7))
    assert score("auc", grades > 1, scores) == pytest.approx(roc_auc_score(grades > 1, scores))


@pytest.mark.parametrize("metric", ["ams@0.25", "ams@0", "auc", "aucpr"])
@pytest.mark.parametrize("grouped", [False, True])
def test_the_order_of_rows_does_not_change_a_metric(metric, grouped):
    labels, scores = np.arange(40) < 15, np.arange(40) % 2.0
    forward = score(metric, labels, scores, grouped)
    assert score(metric, labels[::-1], scores[::-1], grouped) == pytest.approx(forward)


@pytest.mark.parametrize("objective", ["rank:ndcg", "rank:map", "rank:pairwise"])
def test_a_ranker_learns_as_well_from_rows_sorted_by_label(objective):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((6000, 4))
    labels, qid = x[:, 0] + x[:, 1] + rng.standard_normal(6000) > 1, np.arange(6000) // 60
    new = hb.DMatrix(x[3000:], labels[3000:], qid=qid[3000:])
    results = []
    for sign in (0, 1, -1):
        rows = np.lexsort((sign * labels[:3000], qid[:3000]))
        data = hb.DMatrix(x[rows], labels[rows], qid=qid[rows])
        model = hb.train({"objective": objective, "max_depth": 3}, data, 20)
        results.append(float(model.eval(new).rpartition(":")[2]))
    assert np.ptp(results) < 0.02
