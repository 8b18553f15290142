#!/usr/bin/env python3
"""Test loss, time and size of each library's estimator, with no arguments, on real tables.

FOLDER holds Parquet files whose label is the column `target`, and a catalog.json that lists each
one's `name` and `task`. Each table is shuffled, cut to 40,000 rows and split 75/25; --splits above
1 adds other shuffles. Tables with a `split` in the catalog cannot be shuffled, and are left out.

`catboost-bagged` is the mean of five CatBoost models, each stopped early on a fold of its own.
A size is that of the pickled models. Ratios are Hornbeam's figure over the peer's, so below 1 is
better. With --keep, the peers' results go to a file, and those that it has are not measured again.

    accuracy.py FOLDER [--peers catboost-bagged,xgboost] [--splits 1] [--set effort=2] [TABLE ...]
"""

import argparse
import ast
import importlib
import json
import pickle
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from contests import test_loss
from sklearn.model_selection import KFold, StratifiedKFold

TASKS = ("binary", "multiclass", "regression")
PREFIXES = {"hornbeam": "Hornbeam", "xgboost": "XGB", "lightgbm": "LGBM", "catboost": "CatBoost"}
QUIET = {"verbose": False, "allow_writing_files": False}
STOPPED = {"iterations": 5000, "learning_rate": 0.05, "early_stopping_rounds": 100}
PEERS = {
    "catboost-bagged": QUIET | STOPPED,
    "catboost": QUIET,
    "xgboost": {},
    "lightgbm": {"verbose": -1},
}


class Result(NamedTuple):
    loss: float
    seconds: float
    megabytes: float


def measure(library: str, table: pd.DataFrame, task: str, arguments: dict[str, Any]) -> Result:
    module, _, bagged = library.partition("-")
    y, x = table["target"].to_numpy(), table.drop(columns="target")
    if module == "lightgbm":  # it refuses some characters in names
        x.columns = [f"x{number}" for number in range(x.shape[1])]
    if module == "catboost":  # it refuses missing categories
        categorical = list(x.select_dtypes("category"))
        x = x.assign(**{name: x[name].cat.codes for name in categorical})
        arguments = {**arguments, "cat_features": categorical}
    kind = PREFIXES[module] + ("Regressor" if task == "regression" else "Classifier")
    make = getattr(importlib.import_module(module), kind)
    cut = len(y) * 3 // 4
    start = time.perf_counter()
    if bagged:
        folds = (KFold if task == "regression" else StratifiedKFold)(
            5, shuffle=True, random_state=0
        )
        models = [
            make(**arguments).fit(x.iloc[own], y[own], eval_set=(x.iloc[held], y[held]))
            for own, held in folds.split(x[:cut], y[:cut])
        ]
    else:
        models = [make(**arguments).fit(x[:cut], y[:cut])]
    seconds = time.perf_counter() - start
    method = "predict" if task == "regression" else "predict_proba"
    predicted = np.mean([getattr(model, method)(x[cut:]) for model in models], axis=0)
    loss = test_loss(task, y[cut:], predicted[:, 1] if task == "binary" else predicted)
    return Result(float(loss), seconds, len(pickle.dumps(models)) / 1e6)


class KeptResults:
    """The peers' results by table, split and library, in a file if there is one."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.results = json.loads(path.read_text("utf-8")) if path and path.exists() else {}

    def of(self, key: str, peer: str, table: pd.DataFrame, task: str) -> Result:
        if f"{key} {peer}" not in self.results:
            self.results[f"{key} {peer}"] = measure(peer, table, task, PEERS[peer])
            if self.path:
                self.path.write_text(json.dumps(self.results, indent=1), "utf-8")
        return Result(*self.results[f"{key} {peer}"])


def setting(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    return name, ast.literal_eval(value)


def print_row(name: str, own: list[str], ratios: np.ndarray) -> None:
    print(f"| {' | '.join([name, *own, *(f'{each:.3f}' for each in ratios.flat)])} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*")
    parser.add_argument("--peers", default="catboost-bagged", help=",".join(PEERS))
    parser.add_argument("--splits", type=int, default=1)
    parser.add_argument("--set", type=setting, action="append", default=[])
    parser.add_argument("--keep", type=Path)
    args = parser.parse_intermixed_args()
    peers = [peer for peer in args.peers.split(",") if peer]
    kept = KeptResults(args.keep)
    tasks = {
        entry["name"]: entry["task"]
        for entry in json.loads((args.folder / "catalog.json").read_text("utf-8"))
        if entry["task"] in TASKS and "split" not in entry
    }

    figures = ["Loss", "Time", "Size"]
    heads = ["Table", *figures, *(f"{figure} / {peer}" for peer in peers for figure in figures)]
    print(f"| {' | '.join(heads)} |\n{'|---' * len(heads)}|")
    all_ratios = []
    for name in args.tables or tasks:
        whole = pd.read_parquet(args.folder / f"{name}.parquet")
        runs = []
        for split in range(args.splits):
            table = whole.sample(frac=1, random_state=split).head(40_000)
            ours = measure("hornbeam", table, tasks[name], dict(args.set))
            runs.append([ours, *(kept.of(f"{name} {split}", p, table, tasks[name]) for p in peers)])
        means = np.mean(runs, axis=0)
        all_ratios.append(means[0] / means[1:])
        loss, seconds, megabytes = means[0]
        own = [f"{loss:.5g}", f"{seconds:.2f} s", f"{megabytes:.2f} MB"]
        print_row(f"`{name}`", own, all_ratios[-1])
    print_row("Geometric mean", [""] * 3, np.exp(np.log(all_ratios).mean(axis=0)))
    print_row("Highest", [""] * 3, np.max(all_ratios, axis=0))


if __name__ == "__main__":
    main()
