#!/usr/bin/env python3
"""Self-tuning on data that is not a shuffled table of independent rows.

groups     new patients of `parkinsons`, with and without `groups`, over four splits
time       the last quarter of `metro_traffic`, from a timestamp and the weather alone
intervals  how many test labels the 90% intervals hold, on the regression tables
ranking    NDCG@10 on held-out queries beside LightGBM and CatBoost, over five splits
large      the time to reach the loss of early-stopped XGBoost on `tall`

FOLDER is as for real_tables.py.

    real_work.py FOLDER PART ... [--device cuda] [--rows 1e6]
"""

import argparse
import json
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from contests import test_loss
from sklearn.metrics import ndcg_score
from sklearn.model_selection import GroupShuffleSplit
from workloads import load

import hornbeam


def read(args: argparse.Namespace, name: str) -> tuple[pd.DataFrame, np.ndarray]:
    table = pd.read_parquet(args.folder / f"{name}.parquet")
    return table.drop(columns="target"), table["target"].to_numpy()


def tables_for(args: argparse.Namespace, task: str) -> list[dict[str, Any]]:
    catalog = json.loads((args.folder / "catalog.json").read_text())
    return [table for table in catalog if table["task"] == task]


def group_splits(groups: Any, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    splitter = GroupShuffleSplit(count, test_size=0.25, random_state=0)
    yield from splitter.split(groups, groups=groups)


def new_groups(args: argparse.Namespace) -> None:
    x, y = read(args, "parkinsons")
    groups = x.pop("group").to_numpy()
    warnings.filterwarnings("ignore", "neighbouring rows")
    for seen, new in group_splits(groups, 4):
        of_mean = test_loss("regression", y[new], np.full(len(new), y[seen].mean()))
        line = f"the mean {of_mean:6.2f}"
        for name, given in (("with groups", groups[seen]), ("without", None)):
            model = hornbeam.HornbeamRegressor().fit(x.iloc[seen], y[seen], groups=given)
            error = test_loss("regression", y[new], model.predict(x.iloc[new]))
            line += f"  {name} {error:6.2f}, reported {model.validation_score_:6.2f}"
        print(line, flush=True)


def later_rows(args: argparse.Namespace) -> None:
    x, y = read(args, "metro_traffic")
    parts = ["year", "month", "day", "hour"]
    x["time"] = pd.to_datetime(x[parts])
    x = x.drop(columns=[*parts, "weekday", "hours_since_start", "holiday"])
    cut = len(y) * 3 // 4
    for column in ("time", None):
        model = hornbeam.HornbeamRegressor().fit(x[:cut], y[:cut], time=column)
        error = test_loss("regression", y[cut:], model.predict(x[cut:]))
        print(
            f"time={column}  RMSE {error:.0f}, reported {model.validation_score_:.0f}", flush=True
        )


def intervals(args: argparse.Namespace) -> None:
    for table in tables_for(args, "regression"):
        if "split" in table or table["rows"] <= 5000:
            continue
        x, y = read(args, table["name"])
        rows = np.random.RandomState(0).permutation(len(y))[:40_000]
        seen, new = np.split(rows, [len(rows) * 3 // 4])
        model = hornbeam.HornbeamRegressor().fit(x.iloc[seen], y[seen])
        low, high = model.predict_interval(x.iloc[new]).T
        holds = (low <= y[new]) & (y[new] <= high)
        is_wide = high - low > np.median(high - low)
        halves = f"narrower half {holds[~is_wide].mean():.1%}, wider {holds[is_wide].mean():.1%}"
        print(f"{table['name']:20} {holds.mean():.1%}  {halves}", flush=True)


def mean_ndcg(y: np.ndarray, scores: np.ndarray, queries: np.ndarray) -> float:
    """Over the queries that have something to rank."""
    members = (queries == query for query in np.unique(queries))
    ranked = [rows for rows in members if np.ptp(y[rows]) > 0]
    return float(
        np.mean([ndcg_score([2.0 ** y[rows] - 1], [scores[rows]], k=10) for rows in ranked])
    )


def fit_ranker(library: str, x: np.ndarray, y: np.ndarray, queries: np.ndarray) -> Any:
    """Each query's rows follow each other."""
    if library == "lightgbm":
        import lightgbm

        sizes = np.bincount(pd.factorize(queries)[0])
        return lightgbm.LGBMRanker(verbose=-1).fit(x, y, group=sizes)
    if library == "catboost":
        import catboost

        ranker = catboost.CatBoostRanker(verbose=False, allow_writing_files=False)
        return ranker.fit(x, y, group_id=queries)
    return hornbeam.HornbeamRanker().fit(x, y, qid=queries)


def ranking(args: argparse.Namespace) -> None:
    warnings.filterwarnings("ignore", "X does not have valid feature names")
    for table in tables_for(args, "ranking"):
        frame, y = read(args, table["name"])
        queries, x = frame.pop("qid").to_numpy(), frame.to_numpy(np.float32)
        for library in args.libraries:
            start, scores = time.perf_counter(), []
            for seen, new in group_splits(queries, 5):
                model = fit_ranker(library, x[seen], y[seen], queries[seen])
                scores.append(mean_ndcg(y[new], model.predict(x[new]), queries[new]))
            seconds = (time.perf_counter() - start) / len(scores)
            print(
                f"{table['name']:16} {library:9} {np.mean(scores):.4f} {seconds:5.1f} s", flush=True
            )


def large(args: argparse.Namespace) -> None:
    (x, y), (test_x, test_y) = load("tall", int(args.rows))
    cut = len(y) * 9 // 10
    hornbeam.HornbeamClassifier(device=args.device).fit(x[:2000], y[:2000])
    for library in args.libraries:
        start = time.perf_counter()
        if library == "hornbeam":
            model = hornbeam.HornbeamClassifier(device=args.device).fit(x, y)
        else:
            import xgboost

            settings = {"n_estimators": 3000, "learning_rate": 0.05, "max_depth": 7}
            model = xgboost.XGBClassifier(device=args.device, early_stopping_rounds=50, **settings)
            model.fit(x[:cut], y[:cut], eval_set=[(x[cut:], y[cut:])], verbose=False)
        seconds = time.perf_counter() - start
        loss = test_loss("binary", test_y, model.predict_proba(test_x)[:, 1])
        print(f"{library:9} {seconds:7.2f} s  loss {loss:.5f}", flush=True)


PARTS = {
    "groups": (new_groups, []),
    "time": (later_rows, []),
    "intervals": (intervals, []),
    "ranking": (ranking, ["lightgbm", "catboost"]),
    "large": (large, ["xgboost"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="+", choices=list(PARTS))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu", help="for `large`")
    parser.add_argument("--rows", type=float, default=1e6, help="for `large`")
    parser.add_argument("--no-peers", action="store_true")
    args = parser.parse_args()
    for name in args.parts:
        measure, peers = PARTS[name]
        args.libraries = ["hornbeam", *([] if args.no_peers else peers)]
        measure(args)


if __name__ == "__main__":
    main()
