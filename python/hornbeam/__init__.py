"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

import importlib
from typing import TYPE_CHECKING, Any

from .config import config_context, get_config, set_config

if TYPE_CHECKING:
    from .core import Booster, DataIter, DMatrix, QuantileDMatrix, build_info
    from .training import cv, train

__all__ = [
    "Booster",
    "DMatrix",
    "DataIter",
    "QuantileDMatrix",
    "build_info",
    "config_context",
    "cv",
    "get_config",
    "set_config",
    "train",
]

_LAZY = {
    "callback": (),
    "core": ("Booster", "DataIter", "DMatrix", "QuantileDMatrix", "build_info"),
    "training": ("cv", "train"),
}


def __getattr__(name: str) -> Any:
    for module_name, members in _LAZY.items():
        if name == module_name or name in members:
            module = importlib.import_module(f".{module_name}", __name__)
            return getattr(module, name) if name in members else module
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
