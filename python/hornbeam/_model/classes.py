"""A classifier's labels, in the model attribute that `src/model/model_info.h` describes."""

from typing import Any

import numpy as np

from .._native import CLASSES_ATTRIBUTE
from .booster import BoosterBase
from .records import RecordAttribute

_ATTRIBUTE = RecordAttribute(CLASSES_ATTRIBUTE, version=1)


def _plain(label: Any) -> bool | int | float | str:
    value = label.item() if isinstance(label, np.generic) else label
    if not isinstance(value, bool | int | float | str):
        raise ValueError(
            f"a model file cannot hold the class label {label!r}: use numbers, text or "
            "numpy.datetime64, or pickle the model"
        )
    return value


def store_classes(booster: BoosterBase, classes: np.ndarray) -> None:
    """Record the label of each class code. Raises ValueError for labels that JSON cannot hold."""
    kind = classes.dtype.kind
    if kind in "iuf" and np.array_equal(classes, np.arange(len(classes))):
        _ATTRIBUTE.store(booster, None)
        return
    record = {
        "dtype": "str" if kind in "UT" else classes.dtype.name,
        "labels": [_plain(label) for label in (classes.astype(str) if kind == "M" else classes)],
    }
    _ATTRIBUTE.store(booster, record)


def stored_classes(booster: BoosterBase) -> np.ndarray | None:
    """Return what `store_classes` recorded, or None if the codes are the labels."""
    return _ATTRIBUTE.load(booster, _parse_classes)


def _parse_classes(record: Any) -> np.ndarray:
    dtype = np.dtype(record["dtype"])
    if dtype.kind not in "biufMOU" or dtype.itemsize > 16:
        raise ValueError(f"labels cannot be of type {dtype}")
    return np.array([_plain(label) for label in record["labels"]], dtype=dtype)


def are_positions(classes: np.ndarray) -> bool:
    """Whether the labels are 0, 1, ..., as XGBoost's always are."""
    return classes.dtype.kind in "biuf" and np.array_equal(classes, np.arange(len(classes)))
