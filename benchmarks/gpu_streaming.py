#!/usr/bin/env python3
"""Train on a GPU that may use a share of the binned data's size; print how fast pages stream.

The batches are those of out_of_core.py. Every library runs in a fresh process. Hornbeam counts the
bytes that it streams, and a rate is those of a round over the whole of the round's time. XGBoost
has no limit to set, so it is told to keep the rest of its pages on the host.

    gpu_streaming.py FOLDER --columns 28 hornbeam xgboost
"""

import argparse
import hashlib
import importlib
import math
import time
from pathlib import Path

import numpy as np
from out_of_core import BATCH_VALUES, DEPTH, batches_of, run_each_afresh

PARAMS = {"objective": "binary:logistic", "max_depth": DEPTH, "eta": 0.1, "device": "cuda"}


def pinned_copy_rate() -> float:
    import cupy
    import cupyx

    host, device = cupyx.zeros_pinned(1 << 28, np.uint8), cupy.empty(1 << 28, np.uint8)
    times = []
    for _ in range(5):
        start = time.perf_counter()
        device.set(host)
        cupy.cuda.Device().synchronize()
        times.append(time.perf_counter() - start)
    return host.nbytes / min(times)


def run(name: str, paths: list[Path], args: argparse.Namespace) -> str:
    import cupy

    from hornbeam._native import cuda_streamed_bytes

    library = importlib.import_module(name)
    library.train(PARAMS, library.DMatrix(np.eye(2), [0, 1]), 1)
    binned_bytes = len(paths) * (BATCH_VALUES // args.columns) * math.ceil(args.columns / 32) * 32
    limit = int(args.share * binned_bytes)
    options = {
        "hornbeam": {"memory_limit": args.memory_limit, "device_memory_limit": limit},
        "xgboost": {"cache_host_ratio": 1 - args.share},
    }[name]
    # XGBoost pages for a GPU only what is given to it there.
    batches = batches_of(library, paths, args.columns, name == "xgboost")
    # By default XGBoost joins batches into pages that are far larger than the limit.
    batches.min_cache_page_bytes = limit // 4

    free_before = cupy.cuda.Device().mem_info[0]
    start = time.perf_counter()
    matrix = library.ExtMemQuantileDMatrix(batches, **options)
    booster = library.Booster(PARAMS, [matrix])
    booster.update(matrix, 0)
    cupy.cuda.Device().synchronize()
    streamed_before, first_done = np.array(cuda_streamed_bytes()), time.perf_counter()
    for number in range(1, args.rounds):
        booster.update(matrix, number)
    cupy.cuda.Device().synchronize()
    end = time.perf_counter()
    per_round = (end - first_done) / (args.rounds - 1)
    used = free_before - cupy.cuda.Device().mem_info[0]
    line = (
        f"{name:8} total {end - start:6.2f} s  later round {per_round:.3f} s  "
        f"GPU {used / 1e6:.0f} MB of {limit / 1e6:.0f}  "
        f"model {hashlib.sha256(booster.save_raw('ubj')).hexdigest()[:8]}"
    )
    if name != "hornbeam":
        return line
    pages, gradients = (cuda_streamed_bytes() - streamed_before) / (end - first_done)
    pinned = pinned_copy_rate()
    return (
        f"{line}\n{'':8} pages {pages / 1e9:.1f} GB/s = {pages / pinned:.0%} of a pinned copy's "
        f"{pinned / 1e9:.1f}; with gradients {(pages + gradients) / pinned:.0%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("libraries", nargs="+", choices=["hornbeam", "xgboost"])
    parser.add_argument("--gigabytes", type=float, default=3, help="of raw float32 features")
    parser.add_argument("--columns", type=int, default=28)
    parser.add_argument("--rounds", type=int, default=10, help="at least 2")
    parser.add_argument("--share", type=float, default=0.25, help="of the binned data")
    parser.add_argument("--memory-limit", default="32GB", help="Hornbeam's, on the host")
    args = parser.parse_intermixed_args()
    run_each_afresh(run, args.libraries, args)


if __name__ == "__main__":
    main()
