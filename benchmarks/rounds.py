#!/usr/bin/env python3
"""Time what a round does besides growing trees: gradients, metrics and dropout.

Each figure is the median time of a round, per row. The trees are stumps on two columns unless
--columns and --depth say otherwise, so the `plain` row shows what growing them costs. Runs are
libraries, or hornbeam:LIMIT for a matrix that is paged under that memory limit.

    rounds.py hornbeam xgboost lightgbm --rows 1e6
    rounds.py hornbeam hornbeam:64MiB --rows 1e6 3e6 1e7 --only auc aucpr cox ndcg quantile
"""

import argparse
import importlib
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class Task(NamedTuple):
    labels: str
    params: dict[str, Any]
    lightgbm: dict[str, Any] | None = None
    later_rounds: int = 0  # untimed, for a cost that grows with the model


def _binary(metric: str, lightgbm_metric: str) -> Task:
    params = {"objective": "binary:logistic", "eval_metric": metric}
    return Task("binary", params, {"objective": "binary", "metric": lightgbm_metric})


def _ranking(name: str, labels: str, metric: str, pairs: str = "topk") -> Task:
    params = {"objective": name, "eval_metric": f"{metric}@10", "lambdarank_pair_method": pairs}
    return Task(labels, params, {"objective": "lambdarank", "metric": metric, "eval_at": 10})


TASKS = {
    "plain": Task("real", {}, {}),
    "logistic": Task("binary", {"objective": "binary:logistic"}, {"objective": "binary"}),
    "tweedie": Task("binary", {"objective": "reg:tweedie"}, {"objective": "tweedie"}),
    "softmax": Task(
        "grades",
        {"objective": "multi:softprob", "num_class": 7},
        {"objective": "multiclass", "num_class": 7},
    ),
    "quantile": Task("real", {"objective": "reg:quantileerror", "quantile_alpha": 0.3}),
    "cox": Task("real", {"objective": "survival:cox", "eval_metric": "cox-nloglik"}),
    "rmse": Task("real", {"eval_metric": "rmse"}, {"metric": "rmse"}),
    "logloss": _binary("logloss", "binary_logloss"),
    "auc": _binary("auc", "auc"),
    "aucpr": _binary("aucpr", "average_precision"),
    "ndcg": _ranking("rank:ndcg", "grades", "ndcg"),
    "pairwise": _ranking("rank:pairwise", "grades", "ndcg"),
    "map": _ranking("rank:map", "binary", "map"),
    "mean-pairs": _ranking("rank:ndcg", "grades", "ndcg", "mean"),
    "dart": Task(
        "real", {"rate_drop": 0.1, "booster": "dart"}, {"boosting": "dart", "skip_drop": 0}, 100
    ),
}


def make_arrays(task: Task, rows: int, columns: int) -> dict[str, Any]:
    """Starting scores differ from row to row, as a model's do after some rounds."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((rows, columns), np.float32)
    start = rng.standard_normal(rows, np.float32) / 2
    signal = x[:, 0] * np.tanh(x[:, 1]) + start + rng.standard_normal(rows, np.float32) / 2
    labels = {"real": signal, "binary": signal > 0.5, "grades": np.digitize(signal, [0, 1, 1.5, 2])}
    arrays = {"data": x, "label": labels[task.labels].astype(np.float32)}
    if "num_class" not in task.params:
        arrays["base_margin"] = start
    if task.params.get("objective", "").startswith("rank:"):
        arrays["qid"] = np.repeat(np.arange(rows // 20), rng.integers(20, 221, rows // 20))[:rows]
    return arrays


def lightgbm_round(task: Task, arrays: dict[str, Any], args: argparse.Namespace) -> Any:
    import lightgbm

    params = {"max_depth": args.depth, "num_leaves": 2**args.depth, "num_threads": args.threads}
    params |= {"verbose": -1, "metric": "None", **(task.lightgbm or {})}
    group = np.bincount(arrays["qid"]) if "qid" in arrays else None
    data = lightgbm.Dataset(
        arrays["data"], arrays["label"], group=group, init_score=arrays.get("base_margin")
    )
    booster = lightgbm.Booster(params, data)
    return lambda _: (booster.update(), booster.eval_train())


def one_batch(library: Any, arrays: dict[str, Any]) -> Any:
    class OneBatch(library.DataIter):
        given = False

        def reset(self) -> None:
            self.given = False

        def next(self, input_data: Any) -> bool:
            if self.given:
                return False
            input_data(**arrays)
            self.given = True
            return True

    return OneBatch()


def round_of(run: str, task: Task, arrays: dict[str, Any], args: argparse.Namespace) -> Any:
    if run == "lightgbm":
        return lightgbm_round(task, arrays, args)
    name, _, limit = run.partition(":")
    library = importlib.import_module(name)
    if limit:
        data = library.ExtMemQuantileDMatrix(one_batch(library, arrays), memory_limit=limit)
    else:
        data = library.QuantileDMatrix(**arrays, nthread=args.threads)
    params = {"max_depth": args.depth, "eta": 0.1, "device": args.device, "nthread": args.threads}
    booster = library.Booster(params | task.params, [data])
    watched = "eval_metric" in task.params
    return lambda number: (booster.update(data, number), watched and booster.eval(data))


def median_seconds(one_round: Callable[[int], Any], task: Task, args: argparse.Namespace) -> float:
    clock = time.process_time if args.cpu_time else time.perf_counter
    ends = []
    for number in range(task.later_rounds + args.rounds + 1):
        one_round(number)
        ends.append(clock())
    return float(np.median(np.diff(ends[task.later_rounds :])))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--only", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--rows", nargs="+", type=float, default=[1e6])
    parser.add_argument("--columns", type=int, default=2)
    parser.add_argument("--depth", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=9)
    parser.add_argument("--threads", type=int, default=0, help="0 for all")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--cpu-time", action="store_true", help="in place of wall time")
    args = parser.parse_intermixed_args()
    print(f"{'ns per row':12}{'rows':>10}", *(f"{run:>16}" for run in args.runs))
    for name in args.only:
        task = TASKS[name]
        for rows in map(int, args.rows):
            arrays = make_arrays(task, rows, args.columns)
            cells = []
            for run in args.runs:
                if run == "lightgbm" and task.lightgbm is None:
                    cells.append("-")
                    continue
                seconds = median_seconds(round_of(run, task, arrays, args), task, args)
                cells.append(f"{1e9 * seconds / rows:.2f}")
            print(f"{name:12}{rows:10}", *(f"{cell:>16}" for cell in cells), flush=True)


if __name__ == "__main__":
    main()
