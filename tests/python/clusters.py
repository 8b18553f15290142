"""What the tests of clusters share."""

import os

import numpy as np
import pandas as pd
import pytest

from hornbeam._native import MANY_ROWS

slow = pytest.mark.skipif(
    not os.environ.get("HORNBEAM_SLOW_TESTS"), reason="slow: set HORNBEAM_SLOW_TESTS=1"
)
SAMPLED = {"subsample": 0.7, "colsample_bynode": 0.8, "max_depth": 4, "seed": 3}


def table(rows=3000, seed=0):
    """Numbers with gaps, a category whose levels come and go along the rows, and a target."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 4)).astype(np.float32), columns=list("abcd"))
    frame.loc[rng.random(rows) < 0.2, "c"] = np.nan
    level = rng.integers(5, size=rows) + np.arange(rows) * 6 // rows
    frame["kind"] = pd.Categorical([f"level {9 - n}" for n in level])
    return frame, (frame.a * frame.b + level % 3).astype(np.float32).rename("y")


def queries(rows=3000, seed=0):
    """A qid for each row, with one query far longer than the others; and their weights by row."""
    ends = np.random.default_rng(seed).random(rows) < 0.05
    ends[rows // 4 : rows * 5 // 8] = False
    qid = np.cumsum(ends)
    return qid, (1 + qid % 3).astype(np.float32)


def model_bytes(model):
    return bytes((model.get_booster() if hasattr(model, "get_booster") else model).save_raw("ubj"))


def many_rows():
    """Just enough for self-tuning to divide them among workers."""
    rng = np.random.default_rng(0)
    x = rng.standard_normal((MANY_ROWS + 1000, 2), np.float32)
    return x, np.sin(x[:, 0]) * x[:, 1] + rng.standard_normal(len(x))
