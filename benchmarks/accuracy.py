#!/usr/bin/env python3
"""Test loss and time of each library's estimator, with no arguments, on real tables.

FOLDER holds Parquet files whose label is the column `target`, and a catalog.json that lists each
one's `name` and `task`. Each table is shuffled, cut to 40,000 rows and split 75/25; --splits above
1 adds other shuffles. Ratios are Hornbeam's loss over each peer's, so below 1 is better.

    accuracy.py FOLDER [--peers xgboost,lightgbm,catboost] [--splits 1] [--set effort=2] [TABLE ...]
"""

import argparse
import ast
import importlib
import json
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from contests import test_loss

TASKS = ("binary", "multiclass", "regression")
PREFIXES = {"hornbeam": "Hornbeam", "xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
QUIET = {"lightgbm": {"verbose": -1}, "catboost": {"verbose": False, "allow_writing_files": False}}


def measure(
    library: str, table: pd.DataFrame, task: str, arguments: dict[str, Any]
) -> tuple[float, float]:
    """The loss, and the seconds that fitting took."""
    y, table = table["target"].to_numpy(), table.drop(columns="target")
    if library == "catboost":  # it refuses missing categories
        categorical = list(table.select_dtypes("category"))
        table = table.assign(**{name: table[name].cat.codes for name in categorical})
        arguments = {**arguments, "cat_features": categorical}
    kind = PREFIXES[library] + ("Regressor" if task == "regression" else "Classifier")
    model = getattr(importlib.import_module(library), kind)(**arguments)
    cut = len(y) * 3 // 4
    start = time.perf_counter()
    model.fit(table[:cut], y[:cut])
    seconds = time.perf_counter() - start
    predicted = (model.predict if task == "regression" else model.predict_proba)(table[cut:])
    return test_loss(task, y[cut:], predicted[:, 1] if task == "binary" else predicted), seconds


def setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    return name, ast.literal_eval(value)


def print_row(name: str, loss: str, ratios: np.ndarray, seconds: np.ndarray) -> None:
    cells = [name, loss, *(f"{each:.3f}" for each in ratios), *(f"{s:.1f} s" for s in seconds)]
    print(f"| {' | '.join(cells)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--peers", default="xgboost,lightgbm,catboost")
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--set", type=setting, action="append", default=[])
    args = parser.parse_intermixed_args()
    peers = [peer for peer in args.peers.split(",") if peer]
    libraries = {"hornbeam": dict(args.set), **{peer: QUIET.get(peer, {}) for peer in peers}}
    catalog = json.loads((args.folder / "catalog.json").read_text(encoding="utf-8"))
    tasks = {entry["name"]: entry["task"] for entry in catalog if entry["task"] in TASKS}

    heads = ["Table", "Loss", *(f"Against {peer}" for peer in peers), *libraries]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    all_ratios, all_seconds = [], []
    for name in args.tables or tasks:
        whole = pd.read_parquet(args.folder / f"{name}.parquet")
        runs = []
        for split in range(args.splits):
            table = whole.sample(frac=1, random_state=split).head(40_000)
            runs.append([measure(each, table, tasks[name], own) for each, own in libraries.items()])
        losses, seconds = np.mean(runs, axis=0).T
        all_ratios.append(losses[0] / losses[1:])
        all_seconds.append(seconds)
        print_row(f"`{name}`", f"{losses[0]:.5g}", all_ratios[-1], seconds)
    means = np.exp(np.log(all_ratios).mean(axis=0))
    print_row("Geometric mean, total", "", means, np.sum(all_seconds, axis=0))


if __name__ == "__main__":
    main()
