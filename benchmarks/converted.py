#!/usr/bin/env python3
"""Convert models of LightGBM and CatBoost, and compare their results and speed with the originals'.

    converted.py agree FOLDER [--rounds 30] [--rows 5000]    FOLDER is as for real_tables.py
    converted.py speed FOLDER TABLE... [--rounds 300] [--threads 1]

A difference is the largest over all rows, as a share of the library's largest value.
"""

import argparse
import json
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import catboost
import lightgbm
import numpy as np
import pandas as pd

import hornbeam

# LightGBM's objective, and CatBoost's loss and type of prediction.
TASKS = {
    "binary": ("binary", "Logloss", "Probability"),
    "multiclass": ("multiclass", "MultiClass", "Probability"),
    "regression": ("regression", "RMSE", "RawFormulaVal"),
    "multioutput": ("regression", "MultiRMSE", "RawFormulaVal"),
    "count": ("poisson", "Poisson", "Exponent"),
    "ranking": ("lambdarank", "YetiRank", "RawFormulaVal"),
    "survival": ("regression", "RMSE", "RawFormulaVal"),
}
MOST_ONE_HOT = 255
EXPLAINED_ROWS = 2000


class Table(NamedTuple):
    task: str
    frame: pd.DataFrame
    training: np.ndarray  # row numbers
    labels: np.ndarray  # of those rows, with a column for each target
    queries: np.ndarray | None


class Pair(NamedTuple):
    """A library's model and its conversion, with the frame that both take."""

    frame: pd.DataFrame
    ours: hornbeam.Booster
    predict: Callable[[pd.DataFrame], np.ndarray]
    explain: Callable[[pd.DataFrame], np.ndarray]


def load(folder: Path, name: str, task: str, most_rows: int) -> Table:
    frame = pd.read_parquet(folder / f"{name}.parquet")
    targets = frame.filter(regex=r"^target(_\d+)?$")
    training = np.sort(np.random.default_rng(0).permutation(len(frame))[:most_rows])
    queries = pd.factorize(frame["qid"].iloc[training])[0] if task == "ranking" else None
    frame = frame.drop(columns=[*targets.columns, "qid", "event"], errors="ignore")
    frame.columns = frame.columns.str.replace(
        r"[][{}:,\"]", "_", regex=True
    )  # LightGBM refuses these
    return Table(task, frame, training, targets.to_numpy(float)[training], queries)


def with_lightgbm(table: Table, rounds: int, threads: int) -> Pair:
    labels = table.labels[:, 0]
    params = {"objective": TASKS[table.task][0], "verbose": -1, "num_threads": threads}
    if table.task == "multiclass":
        params["num_class"] = int(labels.max()) + 1
    sizes = None if table.queries is None else np.bincount(table.queries)
    data = lightgbm.Dataset(table.frame.iloc[table.training], labels, group=sizes)
    model = lightgbm.train(params, data, rounds)
    return Pair(
        table.frame,
        hornbeam.from_lightgbm(model),
        lambda rows: model.predict(rows, num_threads=threads),
        lambda rows: model.predict(rows, pred_contrib=True, num_threads=threads),
    )


def with_catboost(table: Table, rounds: int, threads: int) -> Pair:
    """Columns with too many categories for one-hot splits are given as their codes."""
    frame, categorical = table.frame.copy(), []
    for name, column in table.frame.select_dtypes("category").items():
        if len(column.cat.categories) >= MOST_ONE_HOT:
            frame[name] = column.cat.codes
        else:
            frame[name] = column.astype(object).fillna("missing").astype(str).astype("category")
            categorical.append(name)
    _, loss, kind = TASKS[table.task]
    params = {"loss_function": loss, "iterations": rounds, "one_hot_max_size": MOST_ONE_HOT}
    params |= {"learning_rate": 0.1, "thread_count": threads}
    labels = table.labels.squeeze()
    pool = catboost.Pool(
        frame.iloc[table.training], labels, cat_features=categorical, group_id=table.queries
    )
    model = catboost.CatBoost(params | {"verbose": 0, "allow_writing_files": False}).fit(pool)

    def predict(rows: pd.DataFrame) -> np.ndarray:
        scores = model.predict(rows, prediction_type=kind, thread_count=threads)
        return scores[:, 1] if table.task == "binary" else scores

    def explain(rows: pd.DataFrame) -> np.ndarray:
        data = catboost.Pool(rows, cat_features=categorical, thread_count=threads)
        return model.get_feature_importance(data, type="ShapValues", thread_count=threads)

    return Pair(frame, hornbeam.from_catboost(model, pool), predict, explain)


def difference(ours: np.ndarray, theirs: np.ndarray) -> float:
    return float(np.abs(ours - theirs.reshape(ours.shape)).max() / np.abs(theirs).max())


def agreement(pair: Pair) -> str:
    few = pair.frame[:200]
    predictions = difference(pair.ours.inplace_predict(pair.frame), pair.predict(pair.frame))
    shap = difference(pair.ours.shap_values(few), pair.explain(few))
    ranked = len(pair.ours._engine.info().ranked_columns)
    return f"predictions {predictions:.1e}  SHAP {shap:.1e}  ranked columns {ranked}"


def best_seconds(call: Callable[[pd.DataFrame], Any], rows: pd.DataFrame) -> np.ndarray:
    """The least wall time and the least CPU time of three calls."""
    spans = []
    for _ in range(3):
        start = np.array([time.perf_counter(), time.process_time()])
        call(rows)
        spans.append([time.perf_counter(), time.process_time()] - start)
    return np.min(spans, axis=0)


def speed(pair: Pair) -> str:
    parts = []
    for title, ours, theirs, rows in (
        ("predict", pair.ours.inplace_predict, pair.predict, pair.frame[:50_000]),
        ("SHAP", pair.ours.shap_values, pair.explain, pair.frame[:EXPLAINED_ROWS]),
    ):
        before, after = best_seconds(theirs, rows), best_seconds(ours, rows)
        wall, cpu = before / after
        times = f"{before[0] * 1e3:.1f} -> {after[0] * 1e3:.1f} ms"
        parts.append(f"{title} {len(rows)} rows {times}, {wall:.1f}x ({cpu:.1f}x in CPU time)")
    return "; ".join(parts)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("measure", choices=["agree", "speed"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("tables", nargs="*", help="all by default")
    parser.add_argument("--rounds", type=int)
    parser.add_argument("--rows", type=int, default=5000, help="the most to train on")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    measure, rounds = (agreement, 30) if args.measure == "agree" else (speed, 300)
    hornbeam.set_config(nthread=args.threads)
    for entry in json.loads((args.folder / "catalog.json").read_text()):
        if args.tables and entry["name"] not in args.tables:
            continue
        table = load(args.folder, entry["name"], entry["task"], args.rows)
        for library, convert in ("LightGBM", with_lightgbm), ("CatBoost", with_catboost):
            result = measure(convert(table, args.rounds or rounds, args.threads))
            print(f"{entry['name']:21} {library}  {result}", flush=True)


if __name__ == "__main__":
    main()
