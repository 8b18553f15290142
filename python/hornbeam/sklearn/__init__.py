"""Estimators with scikit-learn's interface, under XGBoost's names."""

from importlib.util import find_spec as _find_spec

if _find_spec("sklearn") is None:
    raise ImportError("Hornbeam's estimators need scikit-learn: pip install scikit-learn")

from ._classifier import XGBClassifier
from ._forests import XGBRFClassifier, XGBRFRegressor
from ._model import XGBModel, XGBRegressor
from ._ranker import XGBRanker

__all__ = [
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
