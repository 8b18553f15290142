"""hornbeam.dask on a local cluster of processes."""

import asyncio
import os
import pickle
import sys
import time
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statistic_models
from clusters import SAMPLED, many_rows, model_bytes, queries, slow, table

import hornbeam as hb

distributed = pytest.importorskip("distributed")
import cloudpickle  # noqa: E402
import dask  # noqa: E402
import dask.array as da  # noqa: E402
import dask.dataframe as dd  # noqa: E402

import hornbeam.dask as dhb  # noqa: E402

cloudpickle.register_pickle_by_value(sys.modules[__name__])

LOCAL = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
# Uneven, with an empty partition.
BOUNDS = [0, 130, 800, 800, 1201, 1700, 2400, 3000]


@pytest.fixture(scope="module")
def client():
    with (
        distributed.LocalCluster(n_workers=3, **LOCAL) as cluster,
        distributed.Client(cluster) as own,
    ):
        yield own


def dealt(client, values, each=lambda part: part):
    """A collection whose partitions go round the workers, so that no neighbours lie together."""
    workers = sorted(client.nthreads())
    rows = values.iloc if hasattr(values, "iloc") else values
    parts = [each(rows[begin:end]) for begin, end in pairwise(BOUNDS)]
    futures = [
        client.scatter([part], workers=[workers[number % len(workers)]], hash=False)[0]
        for number, part in enumerate(parts)
    ]
    if hasattr(values, "iloc"):
        with dask.config.set({"dataframe.convert-string": False}):
            return dd.from_delayed(futures, meta=dd.utils.clear_known_categories(values.iloc[:0]))
    blocks = [
        da.from_delayed(future, (part.shape[0], *values.shape[1:]), meta=values[:0])
        for future, part in zip(futures, parts)
    ]
    return da.concatenate(blocks)


def numbers():
    frame, y = table()
    return frame.iloc[:, :4].to_numpy(), y.to_numpy(copy=True)


@pytest.mark.parametrize("options", [{}, {"max_bin": 40}, {"memory_limit": "200MB"}])
def test_the_model_and_scores_are_those_of_one_process(client, options, device):
    x, y = numbers()
    y = (y > 1).astype(np.float32)
    weight = np.linspace(0.5, 2, len(y), dtype=np.float32)
    params = SAMPLED | {"objective": "binary:logistic", "eval_metric": ["auc", "logloss"]}
    params |= {"max_bin": options.get("max_bin", 256)}
    history = {}
    alone = hb.DMatrix(x, y, weight=weight)
    evals = [(alone, "train"), (hb.DMatrix(-x, y), "test")]
    expected = hb.train(params, alone, 5, evals=evals, evals_result=history, verbose_eval=False)

    dx, dy, dw = (dealt(client, values) for values in (x, y, weight))
    data = dhb.DaskQuantileDMatrix(client, dx, dy, weight=dw, **options)
    evals = [(data, "train"), (dhb.DaskDMatrix(client, da.from_array(-x, (3000, 2)), dy), "test")]
    result = dhb.train(
        client, params | {"device": device}, data, 5, evals=evals, verbose_eval=False
    )
    assert model_bytes(result["booster"]) == model_bytes(expected)
    assert result["history"] == history


def test_workers_on_several_machines_give_the_same_bytes(client):
    x, y = numbers()
    data = dhb.DaskDMatrix(client, dealt(client, x), dealt(client, y))
    apart = hb.collective.Config(shared_memory=False)
    result = dhb.train(client, SAMPLED, data, 5, coll_cfg=apart)
    assert model_bytes(result["booster"]) == model_bytes(hb.train(SAMPLED, hb.DMatrix(x, y), 5))


def test_partitions_stay_where_they_lie(client):
    x, y = numbers()
    data = dhb.DaskDMatrix(client, dealt(client, x), dealt(client, y))
    before = client.who_has(data._partitions)
    sizes = dhb.train(client, {}, data, 1, callbacks=[RecordWorkers()])["booster"].attr("workers")
    assert client.who_has(data._partitions) == before
    assert int(sizes) == len({worker for (worker,) in before.values()}) > 1


class RecordWorkers(hb.callback.TrainingCallback):
    def after_training(self, model):
        model.set_attr(workers=str(hb.collective.get_world_size()))
        return model


def test_partitions_with_different_categories(client):
    frame, y = table()
    dx = dealt(
        client, frame, lambda part: part.assign(kind=part.kind.cat.remove_unused_categories())
    )
    result = dhb.train(client, SAMPLED, dhb.DaskDMatrix(client, dx, dealt(client, y)), 4)
    expected = hb.train(SAMPLED, hb.DMatrix(frame, y), 4)
    assert model_bytes(result["booster"]) == model_bytes(expected)
    predicted = dhb.predict(client, result, dx).compute()
    pd.testing.assert_series_equal(
        predicted, pd.Series(expected.inplace_predict(frame), name="prediction")
    )


def test_sparse_partitions(client):
    x, y = numbers()
    x = scipy.sparse.csr_matrix(np.where(x > 0.3, x, 0))
    dx = da.from_array(x, (700, -1), asarray=False)
    result = dhb.train(client, SAMPLED, dhb.DaskDMatrix(client, dx, da.from_array(y, 999)), 3)
    assert model_bytes(result["booster"]) == model_bytes(hb.train(SAMPLED, hb.DMatrix(x, y), 3))


def test_continuing_with_a_custom_objective_and_metric(client, capsys):
    x, y = numbers()
    start = hb.train({}, hb.DMatrix(x[:500] + 0.01, y[:500]), 2)

    def objective(margins, data):
        return margins - data.get_label(), np.ones_like(margins)

    def metric(predictions, data):
        return "trend", float(np.median(np.diff(predictions - data.get_label())))

    options = {"obj": objective, "custom_metric": metric, "xgb_model": start}
    history, alone = {}, hb.DMatrix(x, y)
    expected = hb.train(SAMPLED, alone, 3, evals=[(alone, "all")], evals_result=history, **options)
    printed = capsys.readouterr().out
    data = dhb.DaskDMatrix(client, dealt(client, x), dealt(client, y))
    result = dhb.train(client, SAMPLED, data, 3, evals=[(data, "all")], **options)
    assert model_bytes(result["booster"]) == model_bytes(expected)
    assert result["history"] == history
    forwarded, deadline = "", time.monotonic() + 20
    while forwarded != printed and time.monotonic() < deadline:
        time.sleep(0.05)
        forwarded += capsys.readouterr().out
    assert forwarded == printed


@pytest.mark.parametrize(
    "kind", ["output_margin", "pred_leaf", "pred_contribs", "pred_interactions"]
)
def test_predictions(client, kind):
    x, y = numbers()
    model = hb.train(
        {"objective": "multi:softprob", "num_class": 3}, hb.DMatrix(x, np.abs(y).astype(int) % 3), 2
    )
    expected = model.predict(hb.DMatrix(x), **{kind: True})
    dx = dealt(client, x)
    for data in (dx, dhb.DaskDMatrix(client, dx), dealt(client, pd.DataFrame(x))):
        lazy = dhb.predict(client, model, data, validate_features=False, **{kind: True})
        assert np.array_equal(np.asarray(lazy.compute()), expected)


def test_predictions_with_target_statistics(client):
    model, frame = statistic_models.model_of("classes"), pd.concat([statistic_models.FRAME] * 2)
    rows = dealt(client, frame.reset_index(drop=True))
    expected = model.inplace_predict(frame)
    for lazy in (dhb.predict(client, model, rows), dhb.inplace_predict(client, model, rows)):
        assert np.array_equal(np.asarray(lazy.compute()), expected)
    explained = dhb.predict(client, model, dhb.DaskDMatrix(client, rows), pred_contribs=True)
    assert np.array_equal(explained.compute(), model.shap_values(frame))


def test_inplace_predictions_with_margins(client):
    x, y = numbers()
    model = hb.train({}, hb.DMatrix(x, y), 3)
    lazy = dhb.inplace_predict(
        None,
        client.scatter(model),
        da.from_array(x, 700),
        base_margin=da.from_array(y, 512),
        iteration_range=(1, 3),
    )
    assert lazy.shape == y.shape
    assert np.array_equal(
        lazy.compute(), model.inplace_predict(x, base_margin=y, iteration_range=(1, 3))
    )


@pytest.mark.parametrize("name", ["Regressor", "Classifier", "RFRegressor", "RFClassifier"])
def test_estimators_equal_the_local_ones(client, name, tmp_path):
    frame, y = table()
    if "Classifier" in name:
        y = pd.Series(np.array(["low", "mid", "high"], object)[np.digitize(y, [0.5, 1.5])])
    options = {"n_estimators": 4, "max_depth": 3} | (
        {} if "RF" in name else {"early_stopping_rounds": 1, "learning_rate": 1.9}
    )
    local = getattr(hb, f"XGB{name}")(**options).fit(
        frame, y, eval_set=[(frame[::-1], y)], verbose=False
    )
    dx, dy = dealt(client, frame), dealt(client, y)
    model = getattr(dhb, f"DaskXGB{name}")(**options)
    model.client = client
    reverse = dealt(client, frame[::-1].reset_index(drop=True))
    assert model.fit(dx, dy, eval_set=[(reverse, dy)], verbose=False) is model
    assert model_bytes(model) == model_bytes(local)
    assert model.evals_result() == local.evals_result()
    model = pickle.loads(pickle.dumps(model))
    for method in ("predict", "apply", "predict_proba")[: 2 + ("Classifier" in name)]:
        assert np.array_equal(getattr(model, method)(dx).compute(), getattr(local, method)(frame))


def test_queries_may_span_partitions(client):
    frame, y = table()
    grade = pd.Series(np.digitize(y, [0.5, 1.5, 2.5]))
    frame["qid"], weight = queries()
    options = {
        "n_estimators": 3,
        "eval_metric": ["ndcg@5", lambda truth, scores: float(truth[scores.argmax()])],
        "subsample": 0.8,
    }
    by_query = weight[np.unique(frame.qid, return_index=True)[1]]
    local = hb.XGBRanker(**options).fit(
        frame, grade, sample_weight=by_query, eval_set=[(frame, grade)], verbose=False
    )
    dx, dy = dealt(client, frame), dealt(client, grade)
    model = dhb.DaskXGBRanker(**options).fit(
        dx, dy, sample_weight=dealt(client, pd.Series(weight)), eval_set=[(dx, dy)], verbose=False
    )
    assert model_bytes(model) == model_bytes(local)
    assert model.evals_result() == local.evals_result()
    assert np.array_equal(model.predict(dx).compute(), local.predict(frame))


def test_an_asynchronous_client(client):
    x, y = numbers()

    async def work():
        async with distributed.Client(
            client.scheduler.address, asynchronous=True, set_as_default=False
        ) as own:
            dx, dy = da.from_array(x, (900, 4)), da.from_array(y, 900)
            result = await dhb.train(own, {}, await dhb.DaskDMatrix(own, dx, dy), 2)
            model = dhb.DaskXGBRegressor(n_estimators=2)
            model.client = own
            await model.fit(dx, dy)
            return result["booster"], await own.compute(await model.predict(dx))

    booster, predicted = asyncio.run(work())
    assert model_bytes(booster) == model_bytes(hb.train({}, hb.DMatrix(x, y), 2))
    assert np.array_equal(predicted, booster.inplace_predict(x))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"label": np.zeros(8)}, "label must be a Dask array"),
        (
            {"label": dd.from_pandas(pd.Series(range(8)), npartitions=4)},
            "4 partitions, but data has 2",
        ),
        ({"group": da.ones(2)}, "give qid"),
        ({"data_split_mode": 2}, "data_split_mode must be"),
    ],
)
def test_bad_matrices_are_refused(client, arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        dhb.DaskDMatrix(client, da.ones((8, 2), chunks=4), **arguments)


def texts():
    """A table for self-tuning, with text that must be read, and classes."""
    frame, y = table()
    frame["price"] = pd.Series([f"${n % 97}.50" for n in range(len(y))], dtype="str")
    return frame, y, pd.Series(np.where(y > 1, "high", "low"), name="y")


QUICK = {"effort": 0.02, "n_models": 1}


def test_self_tuning_gives_the_bytes_of_one_process(client):
    frame, y, classes = texts()
    dx, weights = dealt(client, frame), (1 + np.arange(len(y)) % 3).astype(np.float32)
    expected = hb.HornbeamClassifier(**QUICK).fit(dx.compute(), classes, weights)
    model = dhb.DaskHornbeamClassifier(**QUICK)
    model.fit(dx, dealt(client, classes), dealt(client, weights))
    assert model_bytes(model) == model_bytes(expected)
    assert model.chosen_params_ == expected.chosen_params_
    model = pickle.loads(pickle.dumps(model))
    assert np.array_equal(model.predict(dx).compute(), expected.predict(frame))
    assert np.array_equal(model.predict_proba(dx).compute(), expected.predict_proba(frame))

    x, y = numbers()
    dx, dy = dealt(client, x), dealt(client, y)
    expected = hb.HornbeamRegressor(**QUICK).fit(x, y, eval_set=[(x[:900], y[:900])])
    model = dhb.DaskHornbeamRegressor(**QUICK).fit(dx, dy, eval_set=[(dx[:900], dy[:900])])
    assert model_bytes(model) == model_bytes(expected)
    assert np.array_equal(model.predict_interval(dx).compute(), expected.predict_interval(x))
    assert model.score(dx, dy) == expected.score(x, y)


def test_self_tuning_on_a_matrix_leaves_the_rows_where_they_are(client):
    x, y = numbers()
    y = np.digitize(y, [0.5, 1.5])
    training = hb.QuantileDMatrix(x, y)
    expected = hb.HornbeamClassifier(**QUICK)
    expected.fit(training, eval_set=[hb.QuantileDMatrix(x[:900], y[:900], ref=training)])
    dx, dy = dealt(client, x), dealt(client, y)
    model = dhb.DaskHornbeamClassifier(**QUICK, coll_cfg=hb.collective.Config(timeout=60)).fit(
        dhb.DaskDMatrix(client, dx, dy, memory_limit="200MB"),
        eval_set=[dhb.DaskDMatrix(client, dx[:900], dy[:900])],
    )
    assert model_bytes(model) == model_bytes(expected)
    assert model.evals_result_ == expected.evals_result_
    assert model.chosen_params_ == expected.chosen_params_
    assert np.array_equal(model.predict(dx).compute(), expected.predict(x))


def test_gathered_categories_do_not_depend_on_the_partitions(client):
    frame = pd.DataFrame({"name": [f"n{7 * at % 150}" for at in range(400)]})
    y = pd.Series(np.sin(7 * np.arange(400) % 150))
    expected = hb.HornbeamRegressor(**QUICK).fit(frame.astype("category"), y)
    model = dhb.DaskHornbeamRegressor(**QUICK)
    model.fit(dd.from_pandas(frame, 3).astype("category"), dd.from_pandas(y, 3))
    assert model_bytes(model) == model_bytes(expected)


def test_combined_columns_are_refused_by_name(client):
    data = dhb.DaskDMatrix(client, *(dealt(client, each) for each in numbers()))
    with pytest.raises(hb.core.XGBoostError, match="do not take column_sums"):
        dhb.train(client, {"column_ratios": [[0, 1]]}, data, 1)


class NoteGroup(hb.callback.TrainingCallback):
    def __init__(self, folder):
        self.folder = folder

    def after_iteration(self, model, epoch, evals_log):
        (self.folder / f"{hb.collective.get_rank()} of {hb.collective.get_world_size()}").touch()
        return False


def test_all_workers_tune_many_gathered_rows(client, tmp_path):
    x, y = many_rows()
    options = {"effort": 0.01, "callbacks": [NoteGroup(tmp_path)]}
    model = dhb.DaskHornbeamRegressor(**options)
    model.fit(da.from_array(x, (70_000, -1)), da.from_array(y, 70_000))
    assert sorted(os.listdir(tmp_path)) == ["0 of 3", "1 of 3", "2 of 3"]
    assert model_bytes(model) == model_bytes(hb.HornbeamRegressor(**options).fit(x, y))


def test_self_tuning_refuses_what_it_cannot_do(client, monkeypatch):
    x, y = (dealt(client, each) for each in numbers())
    with pytest.raises(hb.core.XGBoostError, match="no memory_limit: give it a DaskDMatrix"):
        dhb.DaskHornbeamRegressor(memory_limit="1GB").fit(x, y)
    with pytest.raises(hb.core.XGBoostError, match="no checkpoint_dir"):
        dhb.DaskHornbeamRegressor(checkpoint_dir="kept").fit(x, y)
    with pytest.raises(hb.core.XGBoostError, match="cannot go with groups"):
        dhb.DaskHornbeamRegressor().fit(dhb.DaskDMatrix(client, x, y), groups=y)
    with pytest.raises(TypeError, match="Dask array, frame or matrix, not ndarray"):
        dhb.DaskHornbeamRegressor().fit(*numbers())
    monkeypatch.setattr("hornbeam._cluster.tuning._COPIES_OF_THE_ROWS", 10**9)
    with pytest.raises(hb.core.XGBoostError, match="gathers all rows.* give it a DaskDMatrix"):
        dhb.DaskHornbeamRegressor().fit(x, y)


class Fault(hb.callback.TrainingCallback):
    """Strikes the last of several workers after round 6, unless `marker` exists."""

    def __init__(self, act, marker):
        self.act, self.marker = act, Path(marker)

    def after_iteration(self, model, epoch, evals_log):
        last = hb.collective.get_rank() == hb.collective.get_world_size() - 1 > 0
        if epoch == 6 and last and not self.marker.exists():
            self.marker.touch()
            self.act()
        return False


def die():
    os._exit(1)


def computed(client):
    """A matrix that Dask can compute again, spread over all workers."""
    x, y = numbers()
    dx = da.from_array(x, (250, 4)).map_blocks(lambda part: time.sleep(0.2) or part, meta=x[:0])
    data = dhb.DaskDMatrix(client, dx, da.from_array(y, 250))
    assert (
        len({worker for held in client.who_has(data._partitions).values() for worker in held}) > 1
    )
    return data


def test_an_exception_on_one_worker_fails_the_job_with_its_cause(client, tmp_path):
    x, y = numbers()
    data = dhb.DaskDMatrix(client, dealt(client, x), dealt(client, y))
    with pytest.raises(ZeroDivisionError):
        dhb.train(
            client,
            {},
            data,
            20,
            callbacks=[Fault(lambda: 1 / 0, tmp_path / "hit")],
            checkpoint_dir=tmp_path,
        )
    assert [path.name for path in tmp_path.iterdir()] == ["hit"]
    y[2000] = np.nan
    with pytest.raises(hb.core.XGBoostError, match="label"):
        dhb.train(client, {}, dhb.DaskDMatrix(client, dealt(client, x), dealt(client, y)))
    assert dhb.train(client, {}, data, 1)["booster"].num_boosted_rounds() == 1


def test_a_job_that_loses_a_worker_ends_at_the_same_bytes(client, tmp_path):
    x, y = numbers()

    def options():
        schedule = hb.callback.LearningRateScheduler(lambda epoch: 0.9 / (1 + epoch % 3))
        return {"early_stopping_rounds": 9, "verbose_eval": False}, [schedule]

    history, (plain, callbacks) = {}, options()
    evals = [(hb.DMatrix(x[::-1], y), "noise")]
    expected = hb.train(
        SAMPLED,
        hb.DMatrix(x, y),
        30,
        evals=evals,
        evals_result=history,
        callbacks=callbacks,
        **plain,
    )
    assert 7 < expected.num_boosted_rounds() < 30

    plain, callbacks = options()
    evals = [
        (dhb.DaskDMatrix(client, da.from_array(x[::-1], 1000), da.from_array(y, 1000)), "noise")
    ]
    with pytest.warns(UserWarning, match="goes on from the last checkpoint"):
        result = dhb.train(
            client,
            SAMPLED,
            computed(client),
            30,
            evals=evals,
            callbacks=[*callbacks, Fault(die, tmp_path / "hit")],
            checkpoint_dir=tmp_path,
            checkpoint_interval=4,
            **plain,
        )
    assert model_bytes(result["booster"]) == model_bytes(expected)
    assert result["history"] == history
    assert [path.name for path in tmp_path.iterdir()] == ["hit"]


def test_without_checkpoints_a_death_fails_the_job(client, tmp_path):
    client.wait_for_workers(2)
    with pytest.raises(dhb.WorkerLost, match="died"):
        dhb.train(client, {}, computed(client), 20, callbacks=[Fault(die, tmp_path / "hit")])


class Once(hb.callback.TrainingCallback):
    """Kills the first process that calls it, unless `marker` exists."""

    def __init__(self, marker):
        self.marker = Path(marker)

    def after_iteration(self, model, epoch, evals_log):
        if not self.marker.exists():
            self.marker.touch()
            die()
        return False


@slow
def test_self_tuning_starts_again_if_its_worker_dies(client, tmp_path):
    x, y = numbers()
    options = QUICK | {"callbacks": [Once(tmp_path / "hit")]}
    with pytest.warns(UserWarning, match="died; training starts again"):
        model = dhb.DaskHornbeamRegressor(**options).fit(da.from_array(x, 900), da.from_array(y))
    assert model_bytes(model) == model_bytes(hb.HornbeamRegressor(**options).fit(x, y))
