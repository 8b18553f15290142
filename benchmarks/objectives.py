#!/usr/bin/env python3
"""Test loss of Hornbeam over XGBoost's, with equal settings, for each objective on real tables.

FOLDER is as for real_tables.py. Each table is shuffled, cut to --rows and split 75/25. A library's
loss is its lowest on the test rows within 200 rounds at a rate of 0.1. Below 1 is better.

    objectives.py FOLDER [--rows 12000] [CASE ...]
"""

import argparse
import json
from pathlib import Path
from typing import Any

import numpy as np
import xgboost
from real_tables import load

import hornbeam

# For each case: the tasks of its tables, whether their labels must be positive, and its settings.
CASES: dict[str, tuple[tuple[str, ...], bool, dict[str, Any]]] = {
    "softmax": (("multiclass",), False, {}),
    "poisson": (("count", "regression"), True, {"objective": "count:poisson"}),
    "tweedie": (
        ("count", "regression"),
        True,
        {"objective": "reg:tweedie", "tweedie_variance_power": 1.2},
    ),
    "gamma": (("regression",), True, {"objective": "reg:gamma"}),
    "absolute": (("regression",), False, {"objective": "reg:absoluteerror"}),
    "huber": (("regression",), False, {"objective": "reg:pseudohubererror"}),
    "quantile": (("regression",), False, {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
    "squaredlog": (("regression",), True, {"objective": "reg:squaredlogerror"}),
    "categories": (("binary", "multiclass", "regression"), False, {"max_cat_to_onehot": None}),
}


def least_loss(labels: np.ndarray, power: float) -> float:
    """The metric for perfect predictions. Losses are measured from it."""
    from scipy.special import gammaln, xlogy

    if power == 1:
        return float(np.mean(gammaln(labels + 1) + labels - xlogy(labels, labels)))
    return float(np.mean(labels ** (2 - power)) * (1 / (2 - power) - 1 / (1 - power)))


def test_loss(
    library: Any, data: dict[str, Any], params: dict[str, Any], rows: np.ndarray
) -> float:
    training, test = (
        library.DMatrix(**{name: values.take(part, axis=0) for name, values in data.items()})
        for part in np.split(rows, [len(rows) * 3 // 4])
    )
    log: dict[str, Any] = {}
    library.train(params, training, 200, evals=[(test, "t")], evals_result=log, verbose_eval=False)
    ((metric, scores),) = next(iter(log.values())).items()
    power = params.get("tweedie_variance_power", 1)
    floor = least_loss(test.get_label().astype(float), power) if "nloglik" in metric else 0
    return float(np.nanmin(scores)) - floor


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--rows", type=int, default=12_000)
    args = parser.parse_intermixed_args()
    for case in args.cases:
        tasks, needs_positive, settings = CASES[case]
        ratios = {}
        for table in json.loads((args.folder / "catalog.json").read_text()):
            if table["task"] not in tasks:
                continue
            data, params = load(args.folder / f"{table['name']}.parquet", table["task"])
            if needs_positive and table["task"] != "count" and data["label"].min() <= 0:
                continue
            if case == "categories" and data["data"].select_dtypes("category").empty:
                continue
            params |= {"max_cat_to_onehot": 4, "nthread": 1, **settings}
            rows = np.random.default_rng(0).permutation(len(data["label"]))[: args.rows]
            ours, theirs = (test_loss(each, data, params, rows) for each in (hornbeam, xgboost))
            ratios[table["name"]] = ours / theirs
        mean = np.exp(np.mean(np.log(list(ratios.values()))))
        print(f"{case} {mean:.3f}:", *(f"{name} {ratio:.3f}" for name, ratio in ratios.items()))


if __name__ == "__main__":
    main()
