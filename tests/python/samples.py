"""Seeded data that the tests of the Python layer share."""

import numpy as np

_random = np.random.default_rng(7)
X = _random.standard_normal((3000, 5)).astype(np.float32)
Y = (np.sin(X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + 0.1 * _random.standard_normal(3000)).astype("f4")
BINARY = (Y > 0).astype(int)
THREE_CLASSES = np.digitize(Y, [-0.5, 0.5])
# With fewer distinct values than bins, XGBoost considers the same splits as Hornbeam.
COARSE = np.round(X * 4)
