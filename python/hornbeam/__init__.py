"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

import importlib as _importlib
import typing as _typing

from . import _native, callback, collective, interpret
from ._base import aliases as _aliases
from ._interop.xgboost import estimator_name as _estimator_name
from .config import config_context, get_config, set_config
from .core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix, build_info
from .plotting import plot_importance, plot_tree, to_graphviz
from .training import cv, train

if _typing.TYPE_CHECKING:
    from .sklearn import (
        HornbeamClassifier,
        HornbeamRegressor,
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
    "HornbeamClassifier",
    "HornbeamRegressor",
    "QuantileDMatrix",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
    "build_info",
    "callback",
    "collective",
    "config_context",
    "cv",
    "from_xgboost",
    "get_config",
    "interpret",
    "plot_importance",
    "plot_tree",
    "set_config",
    "to_graphviz",
    "train",
]


def from_xgboost(model: _typing.Any) -> _typing.Any:
    """Copy a Booster or an estimator of XGBoost's into Hornbeam's class of the same name."""
    name = _estimator_name(model, "xgboost.sklearn")
    return (Booster if name is None else __getattr__(name)).from_xgboost(model)


def __getattr__(name: str) -> _typing.Any:
    # These need libraries that are optional and slow to import, so they load on first use.
    if name in ("mlflow", "optuna", "sklearn"):
        return _importlib.import_module(f".{name}", __name__)
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_importlib.import_module(".sklearn", __name__), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


_aliases.install()
# A process that only unpickles a model must see it under XGBoost's names too.
if _aliases.is_aliased():
    _importlib.import_module("xgboost")
