#!/usr/bin/env python3
"""Time jobs at a small and a large size, to show that their cost follows the work.

Batches should take about as many times longer as there are more of them. The other jobs grow
only in what they need not look at, so they should take about as long.
Times are those of one thread.

    costs.py [--jobs batches row hashed]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import scipy.sparse

import hornbeam

Jobs = Iterator[tuple[str, Callable[[], Any]]]


class Frames(hornbeam.DataIter):
    def __init__(self, frames: list[Any]) -> None:
        super().__init__()
        self.frames = frames
        self.reset()

    def reset(self) -> None:
        self.left = iter(self.frames)

    def next(self, input_data: Callable[..., None]) -> bool:
        for frame in self.left:
            input_data(data=frame, label=np.zeros(len(frame)))
            return True
        return False


def batches(count: int) -> Jobs:
    names = [[f"{batch}_{row}" for row in range(200)] for batch in range(count)]
    frames = [pd.DataFrame({"c": pd.Categorical(each)}) for each in names]
    yield "iterator", lambda: hornbeam.QuantileDMatrix(Frames(frames))
    chunks = pa.table(
        {"c": pa.chunked_array([pa.array(each).dictionary_encode() for each in names])}
    )
    yield "Arrow dictionaries", lambda: hornbeam.QuantileDMatrix(chunks)
    text = pa.table({"c": pa.chunked_array(names)})
    yield "Arrow text", lambda: hornbeam.QuantileDMatrix(Frames([text]))


def row(categories: int) -> Jobs:
    rng = np.random.default_rng(0)
    codes = np.tile(np.arange(categories), 3)
    label = rng.random(categories)[codes]
    for kind, levels in [("text", np.char.add("c", codes.astype(str))), ("integer", 7 * codes)]:
        frame = pd.DataFrame({"c": pd.Categorical(levels)})
        rows = {"frame": pd.DataFrame({"c": levels[7:8]}), "categorical": frame[7:8]}
        rows |= {"Arrow": pa.table(frame[7:8]), "array": levels[7:8, None]}
        for estimator in (hornbeam.XGBRegressor, hornbeam.HornbeamRegressor):
            booster = estimator(n_estimators=2, max_depth=3).fit(frame, label).get_booster()
            name = f"{estimator.__name__} {kind}"
            for form, data in rows.items():
                yield f"{name} {form}", lambda b=booster, x=data: b.inplace_predict(x)
            yield f"{name} SHAP", lambda b=booster, x=rows["frame"]: b.shap_values(x)


def hashed(columns: int) -> Jobs:
    rng = np.random.default_rng(0)
    words = rng.integers(0, 500, (2000, 10))
    where = (np.repeat(np.arange(2000), 10), rng.choice(columns, 500, replace=False)[words.ravel()])
    x = scipy.sparse.csr_array((np.ones(words.size), where), (2000, columns))
    label = rng.normal(size=500)[words].sum(axis=1)
    yield "train", lambda: hornbeam.train({}, hornbeam.DMatrix(x, label), 10)
    yield (
        "colsample_bytree",
        lambda: hornbeam.train({"colsample_bytree": 0.5}, hornbeam.DMatrix(x, label), 10),
    )
    yield "self-tune", lambda: hornbeam.HornbeamRegressor(effort=0.05).fit(x, label)
    booster = hornbeam.XGBRegressor(n_estimators=10).fit(x, label).get_booster()
    yield (
        "load and predict",
        lambda: hornbeam.Booster(model_file=booster.save_raw()).inplace_predict(x),
    )
    yield "importances", booster.get_score


SIZES = {batches: (50, 800), row: (100, 100_000), hashed: (2**10, 2**24)}


def seconds(job: Callable[[], Any]) -> float:
    job()
    runs, start = 0, time.process_time()
    while time.process_time() - start < 0.1:
        job()
        runs += 1
    return (time.process_time() - start) / runs


def main() -> None:
    names = [jobs.__name__ for jobs in SIZES]
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", nargs="+", choices=names, default=names)
    wanted = parser.parse_args().jobs
    hornbeam.set_config(nthread=1)
    for jobs, sizes in SIZES.items():
        if jobs.__name__ not in wanted:
            continue
        print(f"{jobs.__name__:40} {sizes[0]:13,} {sizes[1]:13,}")
        for (name, small), (_, large) in zip(*map(jobs, sizes)):
            times = " ".join(f"{1000 * seconds(job):10.3f} ms" for job in (small, large))
            print(f"  {name:38} {times}", flush=True)


if __name__ == "__main__":
    main()
