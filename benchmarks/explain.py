"""Time every kind of explanation in Hornbeam, and in XGBoost where it has it.

Models have 500 trees and are trained by XGBoost. Each time includes making the DMatrix, and is the
best of three after a warm-up. The outputs of the two must agree.

    explain.py [--device cuda] [--threads N] [--frame FILE.parquet ...]
"""

import argparse
import importlib
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost
from workloads import load

import hornbeam

TREES = 500
BACKGROUND_ROWS = 100


def timed(job: Callable[[], Any]) -> tuple[float, Any]:
    times = []
    for _ in range(4):
        start = time.perf_counter()
        result = job()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def cases(device: str, frames: list[Path]) -> Iterator[tuple[str, int, Any, Any]]:
    """Each one's name, depth, rows and labels."""
    (x, y), _ = load("tall", 100_000)
    if device == "cuda":
        x = importlib.import_module("cupy").asarray(x)
    yield from (("tall", depth, x, y) for depth in (6, 8))
    for path in frames:
        frame = pd.read_parquet(path)
        label = frame.pop("target") > 0
        yield path.stem, 6, frame, label


def contributions(library: Any, model: Any, rows: Any, **keywords: bool) -> Any:
    return model.predict(library.DMatrix(rows, enable_categorical=True), **keywords)


def race(data: Any, raw: bytearray, settings: dict[str, Any]) -> Iterator[str]:
    ours, peer = (library.Booster(settings, model_file=raw) for library in (hornbeam, xgboost))
    peer.set_param(settings)
    on_gpu = settings["device"] == "cuda"
    many = data[: 50_000 if on_gpu else 2_000]
    shared = [
        ("values", many, {"pred_contribs": True}),
        ("values", data[:1], {"pred_contribs": True}),
        ("interactions", data[: 5_000 if on_gpu else 200], {"pred_interactions": True}),
    ]
    if not on_gpu:
        shared.append(("approximate", many, {"pred_contribs": True, "approx_contribs": True}))
    for name, rows, keywords in shared:
        peer_seconds, expected = timed(partial(contributions, xgboost, peer, rows, **keywords))
        seconds, result = timed(partial(contributions, hornbeam, ours, rows, **keywords))
        np.testing.assert_allclose(result, expected, atol=1e-4)
        versus = f"xgboost {peer_seconds:7.4f} s {peer_seconds / seconds:6.1f}x"
        yield f"{name:18} {len(rows):6} rows {seconds:7.4f} s  {versus}"
    many = many[:10_000]
    for name, job in {
        "background": partial(ours.shap_values, many, background=data[-BACKGROUND_ROWS:]),
        "partial dependence": partial(ours.partial_dependence, many, 0),
    }.items():
        yield f"{name:18} {len(many):6} rows {timed(job)[0]:7.4f} s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument(
        "--frame", type=Path, action="append", default=[], help="with its label in 'target'"
    )
    args = parser.parse_args()
    settings = {"device": args.device, "nthread": args.threads}
    for name, depth, data, label in cases(args.device, args.frame):
        params = {"objective": "binary:logistic", "max_depth": depth, "eta": 0.05, **settings}
        matrix = xgboost.QuantileDMatrix(data, label, enable_categorical=True)
        for line in race(data, xgboost.train(params, matrix, TREES).save_raw("ubj"), settings):
            print(f"{name:20} depth {depth}  {line}", flush=True)


if __name__ == "__main__":
    main()
