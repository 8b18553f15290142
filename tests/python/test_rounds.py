"""What a round keeps from the last, or works out in slices, equals working it out afresh."""

import numpy as np
import pytest
from batches import cut, smallest_limit

import hornbeam as hb

RNG = np.random.default_rng(4)
X = RNG.standard_normal((500, 4)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + X[:, 2]
CLASSES = np.digitize(Y, [-0.5, 0.5])
DROPOUT = {"rate_drop": 0.3, "skip_drop": 0.2, "max_depth": 3}
DROPOUT_CASES = [
    (Y, {}),
    (np.where(np.arange(500) == 7, 1e6, Y), {"base_score": 0, "normalize_type": "forest"}),
    (CLASSES, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
    (np.column_stack([Y, -3 * Y]), {"multi_strategy": "multi_output_tree"}),
]


@pytest.mark.parametrize(("label", "params"), DROPOUT_CASES)
def test_dropout_does_not_depend_on_what_was_kept(label, params, device):
    params, data = {**DROPOUT, **params, "device": device}, hb.DMatrix(X, label)
    kept, afresh = hb.Booster(params, [data]), hb.Booster(params, [data])
    for number in range(30):
        kept.update(data, number)
        afresh.reset().update(data, number)
        assert kept.eval(data) == afresh.reset().eval(data)
        if number % 7 == 0:
            np.testing.assert_array_equal(kept.predict(data), afresh.inplace_predict(X))
    assert kept.save_raw() == afresh.save_raw()


def test_dropout_leaves_out_whole_trees_with_their_weights(device):
    data = hb.DMatrix(X, Y)
    # Sampling keeps a tree from repeating one that was dropped.
    params = {**DROPOUT, "skip_drop": 0, "subsample": 0.5, "base_score": 0, "device": device}
    model = hb.train(params, data, 20)
    trees = np.column_stack([tree.inplace_predict(X) for tree in model])
    margins = model.predict(data, output_margin=True, training=True)
    shares = np.linalg.lstsq(trees.astype(float), margins, rcond=None)[0]
    assert set(shares.round(3)) == {0, 1}
    rmse = np.sqrt(np.mean((model.inplace_predict(X) - Y) ** 2))
    assert float(model.eval(data).split(":")[1]) == pytest.approx(rmse, rel=1e-6)


@pytest.fixture(scope="module")
def many_rows():
    """So many that the smallest limit pages what is kept for each, and sorts them in runs."""
    x = np.random.default_rng(5).standard_normal((900_000, 2), np.float32)
    return x, x[:, 0] + np.sin(100 * x[:, 1])


@pytest.mark.parametrize(
    "params",
    [
        {"objective": "binary:logistic", "eval_metric": ["auc", "aucpr"]},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.3},
        {"objective": "survival:cox"},
        {"objective": "rank:ndcg", "lambdarank_num_pair_per_sample": 4},
        {"objective": "rank:map", "lambdarank_pair_method": "mean"},
        {"process_type": "update", "updater": "refresh"},
    ],
    ids=lambda params: params.get("objective", "refresh"),
)
def test_sorting_within_a_limit_changes_nothing(params, many_rows):
    x, signal = many_rows
    objective = params.get("objective", "")
    fields = {"label": signal > 0 if objective.startswith(("rank", "binary")) else signal}
    if objective.startswith("rank"):
        fields["qid"] = np.arange(len(x)) // 37
    else:
        fields["weight"] = np.abs(x[:, 1]).round(1)
    # Without a base margin the first trees' scores would nearly all tie.
    arrays = {"data": x, "base_margin": x[:, 1], **fields}
    start = None if objective else hb.train({"max_depth": 3}, hb.DMatrix(x[:900], signal[:900]), 1)
    results = []
    for data in (
        hb.QuantileDMatrix(**arrays),
        hb.ExtMemQuantileDMatrix(cut(37 * 3000, **arrays), memory_limit=smallest_limit()),
    ):
        model = hb.train({"max_depth": 2, **params}, data, 1, xgb_model=start)
        results.append((model.save_raw(), model.eval(data)))
    assert results[0] == results[1]
