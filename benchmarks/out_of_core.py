#!/usr/bin/env python3
"""Train on batches from disk under a memory limit; print time, peak memory and the model's hash.

The rows are the `tall` workload's, written once to FOLDER. Every run is a fresh process, timed from
the first batch to the trained model. Its peak is the growth of its resident memory, the iterator's
own batch included. Runs are named LIBRARY:LIMIT, where a limit of `none` keeps all in memory.

    out_of_core.py FOLDER --gigabytes 10 hornbeam:512MB hornbeam:none xgboost:paged
"""

import argparse
import hashlib
import importlib
import multiprocessing
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from workloads import coin, signal

BATCH_VALUES = 3_500_000
DEPTH = 8


def write_batch(path: Path, columns: int) -> None:
    if path.exists():
        return
    rng = np.random.default_rng(int(path.stem))
    x = rng.standard_normal((BATCH_VALUES // columns, columns), np.float32)
    np.exp(x[:, ::2], out=x[:, ::2])
    y = coin(rng, signal(np.random.default_rng(0), x))
    path.write_bytes(x.tobytes() + y.tobytes())


def batches_of(library: Any, paths: list[Path], columns: int, on_gpu: bool) -> Any:
    rows = BATCH_VALUES // columns

    class Batches(library.DataIter):
        def reset(self) -> None:
            self.left = list(paths)

        def next(self, input_data: Any) -> bool:
            if not self.left:
                return False
            values = np.fromfile(self.left.pop(0), np.float32)
            if on_gpu:
                values = importlib.import_module("cupy").asarray(values)
            input_data(data=values[:-rows].reshape(rows, columns), label=values[-rows:])
            return True

    batches = Batches(cache_prefix=str(paths[0].parent / "cache"))
    batches.reset()
    return batches


def memory_status(name: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(1024 * int(line.split()[1]) for line in lines if line.startswith(name))


def run(name: str, paths: list[Path], args: argparse.Namespace) -> str:
    library_name, limit = name.split(":")
    library = importlib.import_module(library_name)
    on_gpu = args.device == "cuda"
    params = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": 0.1, "device": args.device}
    library.train(params, library.DMatrix(np.eye(2), [0, 1]), 1)
    # XGBoost pages for a GPU only what is given to it there.
    batches = batches_of(library, paths, args.columns, on_gpu and library_name == "xgboost")
    limits = {"memory_limit": limit} if library_name == "hornbeam" and limit != "none" else {}

    before = memory_status("VmRSS")
    start = time.perf_counter()
    kind = library.QuantileDMatrix if limit == "none" else library.ExtMemQuantileDMatrix
    matrix = kind(batches, **limits)
    binned = time.perf_counter()
    booster = library.Booster(params, [matrix])
    ends = [binned]
    for number in range(args.rounds):
        booster.update(matrix, number)
        ends.append(time.perf_counter())
    per_round = float(np.median(np.diff(ends)))
    return (
        f"{name:16} {ends[-1] - start:8.2f} s  binning {binned - start:7.2f} s  "
        f"round {per_round:7.3f} s  peak {(memory_status('VmHWM') - before) / 1e6:6.0f} MB  "
        f"model {hashlib.sha256(booster.save_raw('ubj')).hexdigest()[:8]}"
    )


def run_each_afresh(
    measure: Callable[[str, list[Path], argparse.Namespace], str],
    names: list[str],
    args: argparse.Namespace,
) -> None:
    """Writes any missing batches, and prints what a new process measures for each name."""
    folder = args.folder / f"{args.columns}-columns"
    folder.mkdir(parents=True, exist_ok=True)
    count = round(args.gigabytes * 1e9 / (4 * BATCH_VALUES))
    paths = [folder / f"{number}.batch" for number in range(count)]
    fresh = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=fresh) as pool:
        list(pool.map(write_batch, paths, [args.columns] * count))
    for name in names:
        with ProcessPoolExecutor(1, mp_context=fresh) as pool:
            print(pool.submit(measure, name, paths, args).result(), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--gigabytes", type=float, default=1, help="of raw float32 features")
    parser.add_argument("--columns", type=int, default=28)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_intermixed_args()
    run_each_afresh(run, args.runs, args)


if __name__ == "__main__":
    main()
