"""Estimators with scikit-learn's interface: XGBoost's, and three that need no tuning."""

# ruff: noqa: E402 (the check must come before the modules that import scikit-learn)
from .._base.optional import require as _require

_require("sklearn", "hornbeam.sklearn")

from ..training import train as train
from ._classifier import XGBClassifier
from ._forests import XGBRFClassifier, XGBRFRegressor
from ._model import XGBModel, XGBRegressor
from ._ranker import XGBRanker
from ._tuned import HornbeamClassifier, HornbeamRanker, HornbeamRegressor

__all__ = [
    "HornbeamClassifier",
    "HornbeamRanker",
    "HornbeamRegressor",
    "XGBClassifier",
    "XGBModel",
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBRanker",
    "XGBRegressor",
]

# Pickles record a class's module, so it must be the public one, which never moves.
for _name in __all__:
    globals()[_name].__module__ = __name__
