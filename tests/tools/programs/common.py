"""Columns with few values and no sampling, so that XGBoost and Hornbeam grow the same trees."""

import pickle
from pathlib import Path

import numpy as np

_random = np.random.default_rng(0)
X = _random.integers(0, 12, (1500, 4)).astype(np.float32)
y = (np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 40 + _random.normal(0, 0.3, len(X))).astype(np.float32)
is_high = (y > np.median(y)).astype(int)
SMALL = {"n_estimators": 6, "max_depth": 3, "n_jobs": 1}


def report(**results):
    Path("results.pickle").write_bytes(pickle.dumps(results))
