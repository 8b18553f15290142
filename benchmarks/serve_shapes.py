#!/usr/bin/env python3
"""Time batch prediction in XGBoost and in Hornbeam on models and data of many shapes.

Hornbeam trains each model on 20,000 rows, and both libraries load it. Timing is as in serve.py.

    serve_shapes.py [--device cuda] [--rows 100000] [--shapes deep sparse]
"""

import argparse
import importlib
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse
import xgboost
from serve import timed
from workloads import load

import hornbeam

TRAINING_ROWS = 20_000
CLASSES = {"objective": "multi:softprob", "num_class": 7}
# The workload, the rounds and the parameters.
SHAPES: dict[str, tuple[str, int, dict[str, Any]]] = {
    "stumps": ("tall", 200, {"max_depth": 1}),
    "few-trees": ("tall", 10, {}),
    "deep": ("tall", 100, {"max_depth": 14}),
    "leaf-wise": ("tall", 100, {"max_depth": 0, "max_leaves": 255, "grow_policy": "lossguide"}),
    "4096-bins": ("tall", 200, {"max_bin": 4096}),
    "dart": ("tall", 100, {"booster": "dart", "rate_drop": 0.02}),
    "classes": ("classes", 30, CLASSES),
    "vector-leaves": ("classes", 100, {**CLASSES, "multi_strategy": "multi_output_tree"}),
    "missing": ("holes", 100, {}),
    "sparse": ("sparse", 200, {}),
}


def on_gpu(x: Any) -> Any:
    if scipy.sparse.issparse(x):
        return x
    return importlib.import_module("cupy").asarray(x)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    settings = {"device": args.device, "nthread": args.threads}
    loaded = None
    for name in args.shapes:
        workload, rounds, params = SHAPES[name]
        if workload != loaded:
            (x, y), _ = load(loaded := workload, args.rows)
            rows = on_gpu(x) if args.device == "cuda" else x
        matrix = hornbeam.DMatrix(x[:TRAINING_ROWS], y[:TRAINING_ROWS])
        raw = hornbeam.train({"eta": 0.1, **params, **settings}, matrix, rounds).save_raw()
        (peer_seconds, expected), (seconds, result) = (
            timed(partial(library.Booster(settings, model_file=raw).inplace_predict, rows))
            for library in (xgboost, hornbeam)
        )
        np.testing.assert_allclose(result, expected, atol=1e-4)
        times = f"xgboost {peer_seconds:8.5f} s  hornbeam {seconds:8.5f} s"
        print(f"{name:14} {workload:8} {times} {peer_seconds / seconds:6.2f}x", flush=True)


if __name__ == "__main__":
    main()
