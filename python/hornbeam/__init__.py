"""Gradient-boosted trees for CPU and GPU, with XGBoost's interface."""

import importlib as _importlib
import typing as _typing

from . import _native, callback, collective, interpret
from ._base import aliases as _aliases
from ._interop import catboost as _catboost
from ._interop import lightgbm as _lightgbm
from ._interop.estimators import estimator_around as _estimator_around
from ._interop.xgboost import estimator_name as _estimator_name
from .config import config_context, get_config, set_config
from .core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix, build_info
from .plotting import plot_importance, plot_tree, to_graphviz
from .training import cv, train

if _typing.TYPE_CHECKING:
    from .sklearn import (
        HornbeamClassifier,
        HornbeamRanker,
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
    "HornbeamRanker",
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
    "from_catboost",
    "from_lightgbm",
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


def from_lightgbm(
    model: _typing.Any, data: _typing.Any = None, *, as_booster: bool = False
) -> _typing.Any:
    """Convert a fitted estimator of LightGBM's to ours, or its Booster to a Booster.

    Parameters
    ----------
    data
        A pandas frame with the columns of training; it may have no rows. It is needed only if the
        model does not tell which columns held categories, and an error then asks for it.
    as_booster
        Return a Booster for an estimator too.
    """
    booster = _lightgbm.booster_from_lightgbm(Booster, model, data)
    name = None if as_booster else _lightgbm.estimator_for_lightgbm(model)
    return booster if name is None else _estimator_around(__getattr__(name), booster, model)


def from_catboost(
    model: _typing.Any, data: _typing.Any = None, *, as_booster: bool = False
) -> _typing.Any:
    """Convert a fitted estimator of CatBoost's to ours, or a plain `CatBoost` to a Booster.

    Parameters
    ----------
    data
        Rows that hold every category, such as the training frame or its `Pool`. A model with
        categorical splits needs them, because it keeps only hashes of the categories.
    as_booster
        Return a Booster for an estimator too.
    """
    booster = _catboost.booster_from_catboost(Booster, model, data)
    name = None if as_booster else _catboost.estimator_for_catboost(model)
    return booster if name is None else _estimator_around(__getattr__(name), booster, model)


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
