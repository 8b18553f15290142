"""The checks that scikit-learn expects of `fit` and `predict`, made without copying the data."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from sklearn.utils import check_array

from .._inputs.arrays import as_array

# The arguments of one DMatrix: "data", "label", "weight" and so on.
Rows: TypeAlias = dict[str, Any]


def on_gpu(array: Any) -> bool:
    # A PyTorch tensor that tracks gradients raises when asked for the interface.
    return getattr(array, "is_cuda", None) is True or hasattr(array, "__cuda_array_interface__")


def checked_features(X: Any, estimator: Any, expected_columns: int | None = None) -> Any:
    """Check `X` for fitting or, given `expected_columns`, for predicting.

    Data frames, sparse matrices, tensors and file names are left to the engine.
    """
    if isinstance(X, list | tuple) or (hasattr(X, "__array__") and not hasattr(X, "shape")):
        X = as_array(X)
    if not isinstance(X, np.ndarray):
        return X
    if X.ndim == 1 and expected_columns == 1:
        X = X[:, np.newaxis]
    if X.ndim != 2 or X.size == 0:
        X = check_array(
            X,
            dtype=None,
            ensure_all_finite=False,
            ensure_min_samples=1 if expected_columns is None else 0,
            estimator=estimator,
        )
    if expected_columns not in (None, X.shape[1]):
        raise ValueError(
            f"X has {X.shape[1]} features, but {type(estimator).__name__} is expecting "
            f"{expected_columns} features as input."
        )
    return X


def checked_target(y: Any, estimator: Any) -> Any:
    if y is None:
        raise ValueError(
            f"{type(estimator).__name__} requires y to be passed, but the target y is None"
        )
    return y


def evaluation_rows(
    eval_set: Sequence[tuple[Any, Any]] | None, **fields: tuple[str, Sequence[Any] | None]
) -> list[Rows]:
    """Join `eval_set` with the lists that run beside it, given as `field=(argument, list)`."""
    pairs = list(eval_set or ())
    if not all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs):
        raise ValueError("eval_set must be a list of pairs (X, y)")
    sets = [{"data": X, "label": y} for X, y in pairs]
    for field, (argument, values) in fields.items():
        if values is not None and len(values) != len(sets):
            raise ValueError(
                f"{argument} has length {len(values)}, but eval_set has length {len(sets)}"
            )
        for position, rows in enumerate(sets):
            rows[field] = None if values is None else values[position]
    return sets
