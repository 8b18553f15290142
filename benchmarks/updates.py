#!/usr/bin/env python3
"""The time that training takes on one core, divided by the histogram updates that its trees need.

An update adds one present value of one row to a histogram. A tree needs those of its root, and of
the smaller child of each split whose children may be split in turn.

    updates.py [--scale 1] [--rounds 20]
"""

import argparse
import json
import time
from typing import Any

import numpy as np
import scipy.sparse
from contests import SHAPES, Sizing

import hornbeam

OBJECTIVES = {
    "binary": "binary:logistic",
    "regression": "reg:squarederror",
    "multiclass": "multi:softprob",
}


def updates_for(tree: dict[str, Any], leaves: np.ndarray, values: np.ndarray, depth: int) -> float:
    """`leaves` has each row's leaf, and `values` its number of present values."""
    in_leaves = np.bincount(leaves, values, len(tree["left_children"]))

    def below(node: int, level: int) -> tuple[float, float]:
        """The values in a node, and the updates for its descendants."""
        if tree["left_children"][node] < 0:
            return in_leaves[node], 0
        children = (tree[side][node] for side in ("left_children", "right_children"))
        sizes, updates = zip(*(below(child, level + 1) for child in children))
        return sum(sizes), sum(updates) + (min(sizes) if level + 1 < depth else 0)

    return sum(below(0, 0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--scale", type=float, default=1, help="multiplies the row counts")
    parser.add_argument("--rounds", type=int, default=20)
    args = parser.parse_args()
    for name, contest in SHAPES.items():
        (x, y), _test = contest.data(Sizing("cpu", args.scale))
        task, depth = contest.settings.task, contest.settings.depth
        params = {"objective": OBJECTIVES[task], "max_depth": depth, "eta": 0.1, "nthread": 1}
        if task == "multiclass":
            params["num_class"] = int(y.max()) + 1
        matrix = hornbeam.QuantileDMatrix(x, y)
        start = time.perf_counter()
        model = hornbeam.train(params, matrix, args.rounds)
        seconds = time.perf_counter() - start
        values = np.diff(x.indptr) if scipy.sparse.issparse(x) else (~np.isnan(x)).sum(axis=1)
        trees = json.loads(model.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
        leaves = model.predict(hornbeam.DMatrix(x), pred_leaf=True).astype(np.int32).T
        updates = sum(updates_for(*each, values, depth) for each in zip(trees, leaves, strict=True))
        print(f"{name:8} {1e9 * seconds / updates:.2f} ns", flush=True)


if __name__ == "__main__":
    main()
