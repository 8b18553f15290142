"""Between a user's class labels and the codes 0, 1, ... that the engine trains on.

Labels on the GPU are coded there; only the list of classes comes to the host.
"""

from typing import Any

import numpy as np
import scipy.sparse
from sklearn.utils import column_or_1d

from ._inputs import on_gpu

# Labels such as 0.5 and 1.5 are classes if they are this few; more suggest a regression target.
_MOST_FRACTIONAL_CLASSES = 32


def array_module(array: Any) -> Any:
    if not on_gpu(array):
        return np
    import cupy

    return cupy


def _is_missing(label: Any) -> bool:
    # The comparison is False for NaN and NaT, and is no boolean at all for pandas.NA.
    return label is None or not isinstance(same := label == label, bool | np.bool_) or not same


def label_array(y: Any) -> Any:
    """Return `y` as a vector, or as a matrix with a column for each of several binary tasks."""
    xp = array_module(y)
    labels = xp.asarray(y.toarray() if scipy.sparse.issparse(y) else y)
    if isinstance(y, list | tuple) and labels.dtype.kind == "U":
        # NumPy turns any number or NaN in a list with text into text too.
        objects = np.asarray(y, dtype=object)
        labels = labels if all(isinstance(each, str) for each in objects.flat) else objects
    if labels.ndim != 2 or labels.shape[1] == 1:
        labels = column_or_1d(labels, warn=True) if xp is np else labels.reshape(-1)

    if labels.dtype.kind == "O":
        missing = np.frompyfunc(_is_missing, 1, 1)(labels).astype(bool)
    else:
        missing = ~xp.isfinite(labels) if labels.dtype.kind in "fMm" else xp.zeros(1, bool)
    if missing.any():
        row = int(xp.argwhere(missing)[0, 0])
        raise ValueError(f"the label in row {row} is missing (NaN) or infinite")
    return labels


def find_classes(labels: Any) -> np.ndarray:
    """Return the distinct labels, in order."""
    if on_gpu(labels):
        classes = array_module(labels).unique(labels).get()
    elif labels.dtype.kind == "O":
        try:
            classes = np.fromiter(sorted(set(labels.flat)), dtype=object)
        except TypeError as error:
            raise ValueError(f"the class labels are of mixed types: {error}") from None
        if all(isinstance(label, int | float | np.number | np.bool_) for label in classes):
            classes = np.array(classes.tolist())
    else:
        classes = np.unique(labels)

    fractional = classes.dtype.kind == "f" and (classes % 1 != 0).any()
    if fractional and len(classes) > min(_MOST_FRACTIONAL_CLASSES, len(labels) / 2):
        raise ValueError(
            f"Unknown label type: continuous. y has {len(classes)} distinct values, some of them "
            "fractional; for a numeric target use XGBRegressor or HornbeamRegressor"
        )
    return classes


def encode(labels: Any, classes: np.ndarray, where: str) -> Any:
    """Return each label's position in `classes`, which need not be sorted."""
    xp = array_module(labels)
    if labels.dtype.kind in "biuf" and classes.dtype.kind in "biuf":
        if np.array_equal(classes, np.arange(len(classes))):  # the usual case needs no search
            codes = xp.rint(labels.astype(np.float32).clip(0, len(classes) - 1))
            if (codes == labels).all():
                return codes
        order, known = xp.asarray(np.argsort(classes)), xp.asarray(np.sort(classes))
        nearest = xp.searchsorted(known, labels).clip(max=len(classes) - 1)
        codes = xp.where(known[nearest] == labels, order[nearest], -1).astype(np.float32)
    else:
        code_of = {label: code for code, label in enumerate(classes)}
        codes = np.array([code_of.get(label, -1) for label in labels.flat], dtype=np.float32)
        codes = xp.asarray(codes.reshape(labels.shape))
    if (codes < 0).any():
        position = tuple(xp.argwhere(codes < 0)[0].tolist())
        raise ValueError(
            f"the label {labels[position]} in row {position[0]} of {where} is not one of the "
            f"model's {len(classes)} classes"
        )
    return codes


def decode(codes: Any, classes: np.ndarray) -> Any:
    """Return the class of each code. A GPU holds only numbers, so other labels go to the host."""
    if not on_gpu(codes):
        return classes[codes]
    if classes.dtype.kind in "biuf":
        return array_module(codes).asarray(classes)[codes]
    return classes[codes.get()]


def on_host(values: Any) -> Any:
    return array_module(values).asarray(values).get() if on_gpu(values) else values
