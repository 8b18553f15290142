"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

import importlib
from typing import TYPE_CHECKING, Any

from .config import config_context, get_config, set_config

if TYPE_CHECKING:
    from .core import Booster, DataIter, DMatrix, QuantileDMatrix, build_info
    from .plotting import plot_importance, plot_tree, to_graphviz
    from .sklearn import (
        XGBClassifier,
        XGBModel,
        XGBRanker,
        XGBRegressor,
        XGBRFClassifier,
        XGBRFRegressor,
    )
    from .training import cv, train

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "config_context",
    "cv",
    "get_config",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]

_LAZY = {
    "callback": (),
    "core": ("Booster", "DataIter", "DMatrix", "QuantileDMatrix", "build_info"),
    "plotting": ("plot_importance", "plot_tree", "to_graphviz"),
    "sklearn": (
        "XGBClassifier",
        "XGBModel",
        "XGBRanker",
        "XGBRegressor",
        "XGBRFClassifier",
        "XGBRFRegressor",
    ),
    "training": ("cv", "train"),
}


def __getattr__(name: str) -> Any:
    for module_name, members in _LAZY.items():
        if name == module_name or name in members:
            module = importlib.import_module(f".{module_name}", __name__)
            return getattr(module, name) if name in members else module
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
