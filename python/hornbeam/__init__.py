"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

import importlib as _importlib
import typing as _typing

from . import _native, callback
from .config import config_context, get_config, set_config
from .core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix, build_info
from .plotting import plot_importance, plot_tree, to_graphviz
from .training import cv, train

if _typing.TYPE_CHECKING:
    from .sklearn import (
        XGBClassifier,
        XGBModel,
        XGBRanker,
        XGBRegressor,
        XGBRFClassifier,
        XGBRFRegressor,
    )

__version__ = _native.version

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "callback",
    "config_context",
    "cv",
    "get_config",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]


def __getattr__(name: str) -> _typing.Any:
    # scikit-learn is optional and slow to import, so the estimators load on first use.
    if name != "sklearn" and name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    estimators = _importlib.import_module(".sklearn", __name__)
    return estimators if name == "sklearn" else getattr(estimators, name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
