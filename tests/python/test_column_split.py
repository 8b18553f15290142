"""Data that is split by column gives what one process makes of the joined table."""

import numpy as np
import pytest
import scipy.sparse
from batches import cut, smallest_limit
from clusters import SAMPLED, model_bytes, queries, table
from environments import pages_of, run_ranks
from test_collective import mpirun

import hornbeam as hb
from hornbeam.core import XGBoostError

FRAME, Y = table(700)
TEST_FRAME, TEST_Y = table(300, seed=1)
X = np.random.default_rng(0).normal(size=(700, 9)).astype(np.float32)
SIGNAL = X[:, 0] * X[:, 8] + X[:, 4]
WEIGHT = np.arange(700) % 4


def own(data, bounds, rank):
    return (data.iloc if hasattr(data, "iloc") else data)[:, bounds[rank] : bounds[rank + 1]]


def check_same(bounds, work):
    """`work` gets a function that makes a rank's share of a matrix, with the fields on rank 0."""

    def on_rank(rank, bounds=bounds, mode=1):
        def matrix(data, kind=hb.DMatrix, options=None, **fields):
            fields = fields if rank == 0 else {}
            return kind(own(data, bounds, rank), **fields, **options or {}, data_split_mode=mode)

        return work(matrix)

    alone = on_rank(0, [0, None], 0)
    for outcome in run_ranks(len(bounds) - 1, on_rank):
        np.testing.assert_equal(outcome, alone)


def outcome_of(params, data, test=None, **options):
    history, test = {}, test or data
    options |= {"evals": [(test, "test")], "evals_result": history, "verbose_eval": False}
    model = hb.train({"nthread": 1, **params}, data, 3, **options)
    return model_bytes(model), history, model.predict(test), model.predict(test, pred_leaf=True)


@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
@pytest.mark.parametrize("bounds", [[0, 5], [0, 4, 5], [0, 0, 1, 5], [0, 1, 1, 2, 5, 5]], ids=str)
def test_frames_with_categories_on_uneven_and_empty_shares(device, bounds, kind):
    def work(matrix):
        data = matrix(FRAME, kind, label=Y, weight=WEIGHT)
        options = {"ref": data} if kind is hb.QuantileDMatrix else {}
        test = matrix(TEST_FRAME, kind, options, label=TEST_Y)
        params = {**SAMPLED, "device": device, "monotone_constraints": {"b": 1}}
        return outcome_of(params, data, test)

    check_same(bounds, work)


@pytest.mark.parametrize(
    ("params", "fields"),
    [
        ({"objective": "multi:softprob", "num_class": 3}, {"label": (SIGNAL > 0) + WEIGHT // 3}),
        ({"objective": "reg:absoluteerror"}, {"label": SIGNAL, "base_margin": X[:, 1]}),
        ({"objective": "binary:logistic", "eval_metric": "auc"}, {"label": SIGNAL > 0}),
        ({"objective": "rank:ndcg"}, {"label": SIGNAL > 0, "qid": queries(700)[0]}),
        (
            {"objective": "survival:aft"},
            {"label_lower_bound": WEIGHT, "label_upper_bound": WEIGHT + 1},
        ),
        ({"tree_method": "exact", "max_depth": 3}, {"label": SIGNAL}),
        ({"subsample": 0.4, "sampling_method": "gradient_based"}, {"label": SIGNAL}),
        ({"min_split_loss": 1e9}, {"label": SIGNAL}),
    ],
    ids=lambda given: "-".join(map(str, given.values())) if "label" not in str(given) else "",
)
def test_objectives_and_their_fields(device, params, fields):
    params = params | {"device": device}
    check_same([0, 2, 9], lambda matrix: outcome_of(params, matrix(X, **fields)))


@pytest.mark.parametrize("kind", [hb.DMatrix, hb.QuantileDMatrix])
def test_hashed_sparse_columns(device, kind):
    rows, columns = np.nonzero(X > 0)
    cells = (X[rows, columns], (rows, columns * 20_000 + rows % 7))
    sparse = scipy.sparse.csr_matrix(cells, shape=(700, 200_000))
    params = {"device": device, "colsample_bytree": 0.8}
    check_same(
        [0, 90_000, 90_100, 100_002, 200_000],
        lambda matrix: outcome_of(params, matrix(sparse, kind, label=SIGNAL)),
    )


@pytest.mark.parametrize("kind", [hb.DMatrix, hb.ExtMemQuantileDMatrix])
def test_each_rank_may_page_in_its_own_way(device, kind, tmp_path):
    params = {**SAMPLED, "device": device, "rate_drop": 0.5, "one_drop": True}
    limits = {"memory_limit": smallest_limit(), "cache_dir": tmp_path}

    def work(rank):
        fields = {"label": SIGNAL} if rank == 1 else {}
        with pages_of(77 + 100 * rank):
            batches = cut(150 + rank, data=own(X, [0, 3, 3, 7, 9], rank), **fields)
            if rank == 3:
                return outcome_of(
                    params,
                    hb.QuantileDMatrix(batches, data_split_mode=1)
                    if kind is not hb.DMatrix
                    else kind(X[:, 7:], data_split_mode=1),
                )
            return outcome_of(params, kind(batches, **limits, data_split_mode=1))

    for outcome in run_ranks(4, work):
        np.testing.assert_equal(outcome, outcome_of(params, hb.DMatrix(X, SIGNAL)))


def test_many_rows_and_trees_go_down_in_parts(tmp_path):
    x = np.random.default_rng(1).standard_normal((300_001, 6), np.float32)
    y, limits = x[:, 0] * x[:, 5], {"memory_limit": smallest_limit(), "cache_dir": tmp_path}

    def work(matrix):
        data = matrix(x, options=limits, label=y)
        model = hb.train({"max_depth": 3, "num_parallel_tree": 5, "subsample": 0.5}, data, 2)
        return model_bytes(model), model.predict(data), model.predict(data, pred_leaf=True)

    check_same([0, 2, 6], work)


@pytest.mark.gpu
def test_pages_that_stream_to_the_gpu(tmp_path):
    x = np.random.default_rng(1).standard_normal((1_500_000, 64), np.float32)
    y, params = x[:, 0] * x[:, 40], {"device": "cuda", "subsample": 0.8}
    limits = {"memory_limit": "2GB", "device_memory_limit": "64MiB", "cache_dir": tmp_path}
    before = hb._native.cuda_streamed_bytes()[0]

    def work(rank):
        share = own(x, [0, 60, 64], rank)
        data = hb.ExtMemQuantileDMatrix(share, label=y, **limits, data_split_mode=1)
        return model_bytes(hb.train(params, data, 2))

    assert run_ranks(2, work) == [model_bytes(hb.train(params, hb.QuantileDMatrix(x, y), 2))] * 2
    assert hb._native.cuda_streamed_bytes()[0] > before


@pytest.mark.parametrize("options", [{}, {"memory_limit": "1GB"}], ids=["in memory", "paged"])
def test_an_empty_share_need_not_know_the_number_of_rows(options):
    def work(rank):
        share = (X, SIGNAL) if rank else (np.empty((0, 0)),)
        return outcome_of({}, hb.DMatrix(*share, **options, data_split_mode=1))

    np.testing.assert_equal(run_ranks(2, work), [outcome_of({}, hb.DMatrix(X, SIGNAL))] * 2)


def test_custom_functions_see_all_rows_and_their_labels():
    def objective(margins, data):
        return margins - data.get_label(), np.ones_like(margins)

    def metric(margins, data):
        return "total", float(np.abs(margins - data.get_label()).sum())

    options = {"obj": objective, "custom_metric": metric}
    check_same([0, 4, 9], lambda matrix: outcome_of({}, matrix(X, label=SIGNAL), **options))


@pytest.mark.parametrize("params", [{}, {"process_type": "update", "updater": "refresh"}])
def test_a_model_is_trained_further_on_other_columns_and_categories(params):
    start = hb.train({}, hb.DMatrix(FRAME, Y), 3)
    shuffled = TEST_FRAME[["kind", "d", "a", "c", "b"]].iloc[100:]
    shuffled = shuffled.assign(kind=shuffled.kind.cat.remove_unused_categories())
    check_same(
        [0, 2, 5],
        lambda matrix: outcome_of(params, matrix(shuffled, label=TEST_Y[100:]), xgb_model=start),
    )


def test_fields_follow_the_rank_that_was_given_them():
    def work(matrix):
        data = matrix(X, label=X[:, 1], weight=WEIGHT)
        first = outcome_of({}, data)
        if hb.collective.get_rank() == 0:
            data.set_info(label=SIGNAL, weight=[])
        return first, outcome_of({}, data), outcome_of({}, data.slice(range(100))), data.get_label()

    check_same([0, 4, 9], work)


def test_saved_shares_with_their_own_feature_weights(tmp_path):
    params, odds = {"colsample_bynode": 0.4}, np.arange(9)

    def work(rank):
        share, path = slice(*[0, 4, 9][rank : rank + 2]), tmp_path / str(rank)
        hb.DMatrix(X[:, share], SIGNAL, feature_weights=odds[share]).save_binary(path)
        return outcome_of(params, hb.QuantileDMatrix(path, data_split_mode=1))

    alone = outcome_of(params, hb.DMatrix(X, SIGNAL, feature_weights=odds))
    np.testing.assert_equal(run_ranks(2, work), [alone, alone])


def halves(rank, **fields):
    return hb.DMatrix(own(X, [0, 4, 9], rank), **{"label": SIGNAL} | fields, data_split_mode=1)


def trained(rank, **params):
    return hb.train(params, halves(rank), 2)


MISTAKES = {
    "worker 0 has 700 and worker 1 has 699": lambda rank: hb.QuantileDMatrix(
        X[rank:], data_split_mode=1
    ),
    "workers 0 and 1 differ in their label": lambda rank: hb.train(
        {}, halves(rank, label=np.roll(SIGNAL, rank))
    ),
    "'a' is repeated": lambda rank: hb.train({}, hb.DMatrix(FRAME, Y, data_split_mode=1)),
    "all workers name their columns or none": lambda rank: hb.train(
        {}, halves(rank, feature_names=None if rank else list("abcd"))
    ),
    "feature_weights of its own columns": lambda rank: hb.train(
        {}, halves(rank, feature_weights=None if rank else np.ones(4))
    ),
    "growing different trees": lambda rank: hb.train(
        {}, halves(rank), obj=lambda margins, _: (SIGNAL + rank, np.ones_like(margins))
    ),
    "made different calls": lambda rank: hb.train({}, hb.DMatrix(X, SIGNAL, data_split_mode=rank)),
    "predict with the same trees": lambda rank: trained(rank).predict(
        halves(rank), iteration_range=(0, 1 + rank)
    ),
    "expected 9 columns, but the data has 8": lambda rank: trained(rank).predict(
        hb.DMatrix(scipy.sparse.csr_matrix(X[:, :4]), data_split_mode=1)
    ),
    "cannot be used with booster=gblinear": lambda rank: trained(rank, booster="gblinear"),
    "split by column cannot be used with": lambda rank: trained(rank, column_sums="[[0, 1]]"),
    "explanations need whole rows": lambda rank: trained(rank).predict(
        halves(rank), pred_contribs=True
    ),
    "needs its folds": lambda rank: hb.cv({}, halves(rank)),
    "ref is not split by column": lambda rank: hb.QuantileDMatrix(
        X, ref=hb.QuantileDMatrix(X), data_split_mode=1
    ),
}


@pytest.mark.parametrize("message", MISTAKES)
def test_a_mistake_is_an_error_on_every_rank(message):
    def work(rank):
        with pytest.raises(XGBoostError, match=message):
            MISTAKES[message](rank)

    run_ranks(2, work)


def test_mpi(tmp_path):
    code = """
x = np.random.default_rng(0).normal(size=(500, 9))
y = x[:, 0] * x[:, 8]
alone = hb.train({"nthread": 1}, hb.DMatrix(x, y), 3)
expected = alone.inplace_predict(x)
with collective.CommunicatorContext():
    rank = collective.get_rank()
    data = hb.DMatrix(np.split(x, [2, 2], axis=1)[rank], None if rank else y, data_split_mode=1)
    together = hb.train({"nthread": 1}, data, 3)
    assert together.save_raw() == alone.save_raw()
    assert (together.predict(data) == expected).all()
open(f"{rank}.done", "w").close()
"""
    done = mpirun(tmp_path, code)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("*.done"))) == 3


def test_dask_arrays_that_are_chunked_by_column():
    distributed = pytest.importorskip("distributed")
    import dask.array as da

    import hornbeam.dask as dhb

    about = {"feature_names": list("abcdefghi"), "feature_weights": np.arange(1, 10)}
    history, whole = {}, hb.DMatrix(X, SIGNAL, weight=WEIGHT, **about)
    test = hb.DMatrix(X[:200], SIGNAL[:200], **about)
    alone = hb.train(SAMPLED, whole, 3, evals=[(test, "test")], evals_result=history)
    options = {
        "processes": False,
        "protocol": "tcp",
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.Client(n_workers=3, threads_per_worker=1, **options) as client:

        def matrix(rows, chunks, mode=1, **fields):
            fields = {name: da.from_array(values[:rows]) for name, values in fields.items()}
            data = da.from_array(X[:rows], chunks)
            return dhb.DaskDMatrix(client, data, **fields, **about, data_split_mode=mode)

        data = matrix(700, (300, (1, 2, 4, 2)), label=SIGNAL, weight=WEIGHT)
        evals = [(matrix(200, (200, 5), label=SIGNAL), "test")]
        widths = hb.callback.TrainingCallback()
        widths.after_training = lambda model: (
            model.set_attr(workers=str(hb.collective.get_world_size())) or model
        )
        result = dhb.train(client, SAMPLED, data, 3, evals=evals, callbacks=[widths])
        assert result["booster"].attr("workers") == "3"
        result["booster"].set_attr(workers=None)
        assert model_bytes(result["booster"]) == model_bytes(alone)
        assert result["history"] == history
        np.testing.assert_equal(dhb.predict(client, result, data).compute(), alone.predict(whole))
        with pytest.raises(XGBoostError, match="one data_split_mode"):
            dhb.train(client, {}, data, evals=[(matrix(200, 100, 0, label=SIGNAL), "rows")])
