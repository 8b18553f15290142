#!/usr/bin/env python3
"""Train Hornbeam and XGBoost with equal settings on real tables; print their training losses.

FOLDER holds Parquet files and a catalog.json that lists each one's `name` and `task`. The label is
the column `target` (or `target_0`, `target_1`, ...); `exposure`, `event` and `qid` serve counts,
survival times and ranking.

    real_tables.py FOLDER [--rounds 100] [--threads 2]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xgboost

import hornbeam

OBJECTIVES = {
    "binary": "binary:logistic",
    "multiclass": "multi:softprob",
    "regression": "reg:squarederror",
    "multioutput": "reg:squarederror",
    "count": "count:poisson",
    "ranking": "rank:ndcg",
    "survival": "survival:cox",
}


def load(path: Path, task: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The arguments of a DMatrix, and the training parameters."""
    frame = pd.read_parquet(path)
    targets = frame.filter(regex=r"^target(_\d+)?$")
    frame = frame.drop(columns=targets.columns)
    data: dict[str, Any] = {"label": targets.to_numpy(np.float32)}
    params: dict[str, Any] = {"objective": OBJECTIVES[task], "eta": 0.1}
    if task == "multiclass":
        params["num_class"] = int(data["label"].max()) + 1
    elif task == "count":
        data["base_margin"] = np.log(frame.pop("exposure").to_numpy())
    elif task == "ranking":
        data["qid"] = pd.factorize(frame.pop("qid"))[0]
    elif task == "survival":
        data["label"] = data["label"][:, 0] * np.where(frame.pop("event"), 1, -1)
    return {"data": frame, **data}, params


def training_score(
    library: Any, data: dict[str, Any], params: dict[str, Any], rounds: int
) -> tuple[str, float]:
    matrix = library.DMatrix(**data)
    name, value = library.train(params, matrix, rounds).eval(matrix).split("eval-")[1].split(":")
    return name, float(value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--threads", type=int, default=0)
    args = parser.parse_args()
    for table in json.loads((args.folder / "catalog.json").read_text()):
        data, params = load(args.folder / f"{table['name']}.parquet", table["task"])
        params["nthread"] = args.threads
        metric, ours = training_score(hornbeam, data, params, args.rounds)
        _, theirs = training_score(xgboost, data, params, args.rounds)
        scores = f"hornbeam {ours:12.6f}  xgboost {theirs:12.6f}  {ours / theirs - 1:+.2%}"
        print(f"{table['name']:21} {metric:16} {scores}", flush=True)


if __name__ == "__main__":
    main()
