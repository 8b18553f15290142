"""Models to and from XGBoost, through the model file and the configuration that both read."""

from typing import Any, TypeVar

from ._inputs.libraries import is_instance
from ._optional import require
from .core import Booster, XGBoostError

_Booster = TypeVar("_Booster", bound=Booster)

# Subclasses before their bases.
ESTIMATORS = (
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBClassifier",
    "XGBRegressor",
    "XGBRanker",
    "XGBModel",
)


def from_xgboost(model: Any) -> Any:
    """Copy a Booster or an estimator of XGBoost's into Hornbeam's class of the same name."""
    name = estimator_name(model, "xgboost.sklearn")
    if name is None:
        return Booster.from_xgboost(model)
    from . import sklearn

    return getattr(sklearn, name).from_xgboost(model)


def estimator_name(model: Any, module: str) -> str | None:
    """Which of the module's estimators `model` is, or derives from."""
    return next((name for name in ESTIMATORS if is_instance(model, module, name)), None)


def booster_from_xgboost(kind: type[_Booster], model: Any) -> _Booster:
    theirs = model.get_booster() if estimator_name(model, "xgboost.sklearn") else model
    if not is_instance(theirs, "xgboost", "Booster"):
        raise TypeError(
            f"from_xgboost takes a Booster or an estimator of XGBoost's, not {type(model)}"
        )
    booster = kind(model_file=theirs.save_raw("ubj"))
    booster.load_config(theirs.save_config())
    return booster


def booster_to_xgboost(booster: Booster) -> Any:
    xgboost = require("xgboost", "to_xgboost")
    _check_categories(booster, xgboost.__version__)
    theirs = xgboost.Booster(model_file=booster.save_raw())
    theirs.load_config(booster.save_config())
    return theirs


def _check_categories(booster: Booster, version: str) -> None:
    if tuple(map(int, version.split(".")[:2])) >= (3, 4):
        return
    for name, values in zip(booster._engine.shown_names(""), booster._engine.categories()):
        if isinstance(values, list) and not all(value.isascii() for value in values):
            raise XGBoostError(
                f"column {name!r} has categories outside ASCII, which XGBoost {version} would "
                "confuse: install XGBoost 3.4 or later"
            )
