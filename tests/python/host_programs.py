"""What the hosts of `test_hosts.py` run, in the folder that they share."""

import os
import sys
import time
import warnings
from pathlib import Path

import numpy as np

import hornbeam as hb

PARAMS = {"subsample": 0.7, "colsample_bynode": 0.8, "max_depth": 4, "seed": 3}
ROUNDS = 8
SCHEDULER_PORT = 8786


def rows():
    x = np.random.default_rng(0).normal(size=(3000, 6)).astype(np.float32)
    return x, x[:, 0] * x[:, 1]


def bytes_of_one_process():
    return hb.train(PARAMS, hb.DMatrix(*rows()), ROUNDS).save_raw()


class Pause(hb.callback.TrainingCallback):
    """Stops once, halfway, for the test to strike. Notes the size of the group in each round."""

    def __init__(self):
        self.folder = Path.cwd()

    def after_iteration(self, model, epoch, evals_log):
        if hb.collective.get_rank() == 0:
            with (self.folder / "rounds").open("a") as notes:
                notes.write(f"{model.num_boosted_rounds()}:{hb.collective.get_world_size()} ")
            if epoch == ROUNDS // 2:
                (self.folder / "halfway").touch()
                while not (self.folder / "go on").exists():
                    time.sleep(0.02)
        return False


def with_warnings(train):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        return train().save_raw(), " ".join(str(each.message) for each in caught)


def on_dask(listening, workers, config, checkpoint_dir):
    """Runs the scheduler and the client. Each worker gets partitions that Dask can make again."""
    import dask
    import dask.array as da
    import distributed

    import hornbeam.dask as dhb

    where = {"host": listening, "port": SCHEDULER_PORT, "dashboard_address": f"{listening[0]}:0"}
    cluster = distributed.SpecCluster(scheduler={"cls": distributed.Scheduler, "options": where})
    client = distributed.Client(cluster)
    client.wait_for_workers(workers)
    addresses = sorted(client.nthreads())

    def dealt(values):
        blocks = []
        for number, part in enumerate(np.array_split(values, 2 * workers)):
            place = {"workers": [addresses[number % workers]], "allow_other_workers": True}
            held = client.compute(dask.delayed(np.copy)(part), **place)
            distributed.wait(held)
            blocks.append(da.from_delayed(held, part.shape, part.dtype))
        return da.concatenate(blocks)

    data = dhb.DaskDMatrix(client, *map(dealt, rows()))
    options = {"coll_cfg": config, "checkpoint_dir": checkpoint_dir, "checkpoint_interval": 2}
    return with_warnings(
        lambda: dhb.train(client, PARAMS, data, ROUNDS, callbacks=[Pause()], **options)["booster"]
    )


def on_spark(master, workers, config, checkpoint_dir):
    from pyspark.sql import SparkSession

    from hornbeam.spark import SparkXGBRegressor

    settings = {
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.executor.memory": "512m",
        "spark.executor.extraJavaOptions": os.environ["SPARK_DAEMON_JAVA_OPTS"],
        "spark.executor.heartbeatInterval": "2s",
        "spark.network.timeout": "25s",
        "spark.network.timeoutInterval": "2s",
        "spark.cores.max": str(workers),
        "spark.scheduler.minRegisteredResourcesRatio": "1",
        "spark.scheduler.maxRegisteredResourcesWaitingTime": "200s",
    }
    spark = SparkSession.builder.master(master).config(map=settings).getOrCreate()
    x, y = rows()
    frame = spark.createDataFrame(zip(x.tolist(), y.tolist()), "features array<float>, label float")
    estimator = SparkXGBRegressor(
        **PARAMS,
        n_estimators=ROUNDS,
        num_workers=workers,
        callbacks=[Pause()],
        coll_cfg=config,
        checkpoint_dir=checkpoint_dir,
        checkpoint_interval=2,
    )
    return with_warnings(lambda: estimator.fit(frame).get_booster())


def on_mpi(timeout):
    with hb.collective.CommunicatorContext(timeout=timeout):
        rank, size = hb.collective.get_rank(), hb.collective.get_world_size()
        data = hb.QuantileDMatrix(*(np.array_split(each, size)[rank] for each in rows()))
        booster = hb.train(PARAMS | {"nthread": 1}, data, ROUNDS, callbacks=[Pause()])
    Path(f"model-{rank}").write_bytes(booster.save_raw())


if __name__ == "__main__":
    on_mpi(float(sys.argv[1]))
