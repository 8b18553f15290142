"""SHAP values under the name and in the form that `xgboost.interpret` gives them."""

import math
from typing import Any

from ._model.explanations import PartialDependence
from .core import Booster, DMatrix

__all__ = ["PartialDependence", "shap_values"]

# Pickles record a class's module, so it must be the public one, which never moves.
PartialDependence.__module__ = __name__


def shap_values(
    model: Any,
    X: Any,
    *,
    X_background: Any = None,
    output_margin: bool = False,
    iteration_range: tuple[int, int] | None = None,
    missing: float | None = None,
    validate_features: bool = True,
) -> tuple[Any, Any]:
    """Return each feature's contribution to each row's margin, and the rest of the margin.

    They are shaped (rows, features) and (rows,), or (rows, outputs, features) and (rows, outputs).

    Parameters
    ----------
    model
        A Booster, or a fitted estimator, whose best round and `missing` are then the defaults.
    X
        A DMatrix, an array or a frame.
    X_background
        Rows to compare with, for interventional values.
    output_margin
        Has no effect, as in XGBoost: it is always the margin that is explained.
    iteration_range, missing, validate_features
        As for `Booster.inplace_predict`.
    """
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise TypeError(f"model must be a Booster or a fitted estimator, not {type(model)}")
    if missing is not None and isinstance(X, DMatrix):
        raise ValueError("a DMatrix has its own missing value, so missing must be None")
    if hasattr(model, "_rounds"):
        iteration_range, X = model._rounds(iteration_range), model._features(X)
        X_background = None if X_background is None else model._features(X_background)
    contributions = booster.shap_values(
        X,
        background=X_background,
        iteration_range=iteration_range or (0, 0),
        missing=getattr(model, "missing", math.nan) if missing is None else missing,
        validate_features=validate_features,
    )
    return contributions[..., :-1], contributions[..., -1]
