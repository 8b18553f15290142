"""SHAP values as a `shap.Explanation`."""

from typing import Any

import numpy as np

from .._base.optional import require
from .._data.matrix import DMatrix
from .._inputs import prediction_table
from .._model.booster import BoosterBase
from .._model.classes import stored_classes
from .._model.columns import ModelColumns
from .._model.learner import objective_of
from .._native import Task

# shap's plots treat a column as categories only if all its cells are text.
_MISSING_CATEGORY = "(missing)"


def explanation(
    booster: BoosterBase,
    data: Any,
    *,
    missing: float,
    validate_features: bool,
    classes: np.ndarray | None = None,
    **options: Any,
) -> Any:
    shap = require("shap", "explain")
    if not isinstance(data, DMatrix):
        data = prediction_table(data, booster._engine, missing, validate_features)
    contributions = booster.shap_values(
        data, missing=missing, validate_features=validate_features, strict_shape=True, **options
    )
    if hasattr(contributions, "get"):
        contributions = contributions.get()  # from a GPU
    values, base_values = contributions[:, :, :-1].transpose(0, 2, 1), contributions[:, :, -1]
    outputs = values.shape[2]
    columns = ModelColumns(booster, data, by_name=validate_features)
    return shap.Explanation(
        values=values[:, :, 0] if outputs == 1 else values,
        base_values=base_values[:, 0] if outputs == 1 else base_values,
        data=columns.values,
        display_data=columns.with_category_names(_MISSING_CATEGORY),
        feature_names=columns.names,
        output_names=None if outputs == 1 else output_names(booster, outputs, classes),
    )


def output_names(
    booster: BoosterBase, outputs: int, classes: np.ndarray | None = None
) -> list[str]:
    """The class that each output scores, or else its number."""
    classes = stored_classes(booster) if classes is None else classes
    if classes is None or objective_of(booster).task != Task.MULTICLASS:
        return [str(output) for output in range(outputs)]
    if len(classes) != outputs:
        raise ValueError(f"the model names {len(classes)} classes, but scores {outputs}")
    return [str(label) for label in classes]
