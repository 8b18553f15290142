"""What the libraries race on: the seven workloads, the common options, and real tables."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
from workloads import WORKLOADS, Table, coin, load, signal

Split = tuple[Table, Table]  # training rows and held-out rows
QUERY_ROWS = 100


@dataclass(frozen=True)
class Settings:
    task: str  # binary, regression, multiclass, poisson or ranking
    depth: int  # 0 for no limit
    leaves: int = 0  # if not 0, trees grow best leaf first up to this many
    sampled: float = 1  # the share of the rows, and of the columns, that a tree sees
    watches_auc: bool = False  # on the held-out rows, every round
    bins: int = 256


@dataclass(frozen=True)
class Sizing:
    device: str
    scale: float = 1  # multiplies the row counts
    folder: Path | None = None  # of the real tables

    def rows(self, on_cpu: int, on_gpu: int) -> int:
        return int(self.scale * (on_gpu if self.device == "cuda" else on_cpu))


@dataclass(frozen=True)
class Contest:
    source: Callable[[Sizing], Split]
    settings: Settings

    def data(self, sizing: Sizing) -> Split:
        """Made once for all contests that share a source."""
        return _made(self.source, sizing)


@functools.cache
def _made(source: Callable[[Sizing], Split], sizing: Sizing) -> Split:
    return source(sizing)


def _held_out(x: pd.DataFrame | np.ndarray, y: np.ndarray, rows: int) -> Split:
    return (x[:rows], y[:rows]), (x[rows:], y[rows:])


def _workload(name: str) -> Contest:
    work = WORKLOADS[name]
    return Contest(
        lambda sizing: load(name, sizing.rows(work.cpu_rows, work.gpu_rows)),
        Settings(work.task, work.depth),
    )


def _queries(sizing: Sizing) -> Split:
    """136 continuous columns and five grades, in queries of equal size (the shape of MSLR)."""
    rng = np.random.default_rng(0)
    queries = sizing.rows(100_000, 1_000_000) // QUERY_ROWS
    x = rng.standard_normal(((queries + min(queries, 500)) * QUERY_ROWS, 136), np.float32)
    score = signal(rng, x) + rng.standard_normal(len(x), np.float32) / 2
    grades = np.digitize(score, [0, 1, 2, 2.6]).astype(np.float32)
    return _held_out(x, grades, queries * QUERY_ROWS)


def _frame(sizing: Sizing) -> Split:
    """A pandas frame: six float64 columns, two of integers, and eight of 3 to 2,000 categories."""
    rng = np.random.default_rng(0)
    rows = sizing.rows(500_000, 5_000_000)
    total = rows + min(rows, 100_000)
    effects = [rng.standard_normal(total) for _ in range(6)]
    effects += [rng.poisson(mean, total) for mean in (3, 400)]
    columns = {f"number_{index}": values for index, values in enumerate(effects)}
    for levels in (3, 5, 8, 12, 30, 60, 200, 2000):
        codes = (levels * rng.random(total) ** 2).astype(np.int32)
        names = [f"level_{code}" for code in range(levels)]
        columns[f"category_{levels}"] = pd.Categorical.from_codes(codes, names)
        effects.append(rng.standard_normal(levels)[codes])
    y = coin(rng, signal(rng, np.array(effects, np.float32).T))
    return _held_out(pd.DataFrame(columns), y, rows)


def _real_table(name: str, task: str) -> Contest:
    """NAME.parquet, shuffled, with its label in the column `target` and a fifth held out."""

    def read(sizing: Sizing) -> Split:
        if sizing.folder is None:
            raise SystemExit(f"{name} needs --data, the folder that holds {name}.parquet")
        frame = pd.read_parquet(sizing.folder / f"{name}.parquet")
        frame = frame.sample(frac=min(sizing.scale, 1), random_state=0, ignore_index=True)
        y = frame.pop("target").to_numpy(np.float32)
        return _held_out(frame, y, len(y) * 4 // 5)

    return Contest(read, Settings(task, 6))


SHAPES = {name: _workload(name) for name in WORKLOADS}


def _tall_with(**changes: float) -> Contest:
    return Contest(SHAPES["tall"].source, replace(SHAPES["tall"].settings, **changes))


OPTIONS = {
    "lossguide": _tall_with(depth=0, leaves=255),
    "sampled": _tall_with(sampled=0.5),
    "deep": _tall_with(depth=12),
    "auc": _tall_with(watches_auc=True),
    "fine": _tall_with(bins=1024),
    "ranking": Contest(_queries, Settings("ranking", 6)),
    "categories": Contest(_frame, Settings("binary", 6)),
}
_REAL_TASKS = {
    "binary": "adult amazon_access bank_marketing covertype_binary credit_default higgs_sample "
    "hr_job_change insurance_lapse magic online_shoppers",
    "multiclass": "covertype_50k diabetes_readmission dry_bean",
    "regression": "bike_sharing california_housing diamonds metro_traffic parkinsons power_plant "
    "protein sgemm wine_quality",
    "poisson": "bemtpl97 fremtpl2",
}
REAL_TABLES = {
    name: _real_table(name, task) for task, names in _REAL_TASKS.items() for name in names.split()
}
CONTESTS = SHAPES | OPTIONS | REAL_TABLES


def test_loss(task: str, y: np.ndarray, predicted: np.ndarray) -> float:
    """RMSE, Poisson deviance, 1 - NDCG@10 or log loss, as the task calls for."""
    predicted = np.asarray(predicted, np.float64)
    if task == "regression":
        return float(np.sqrt(np.mean((predicted - y) ** 2)))
    if task == "poisson":
        return float(2 * np.mean(y * np.log(y.clip(1e-15) / predicted) - y + predicted))
    if task == "ranking":
        gains = 2.0 ** y.reshape(-1, QUERY_ROWS) - 1
        found = np.take_along_axis(gains, np.argsort(-predicted.reshape(gains.shape)), axis=1)
        discounts = 1 / np.log2(np.arange(2, 12))
        best = np.sort(gains)[:, ::-1]
        return float(1 - np.mean(found[:, :10] @ discounts / (best[:, :10] @ discounts)))
    if task == "binary":
        predicted = np.stack([1 - predicted, predicted], axis=1)
    return float(-np.log(predicted[np.arange(len(y)), y.astype(int)].clip(1e-15)).mean())
