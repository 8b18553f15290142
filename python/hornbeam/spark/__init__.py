"""Estimators for `pyspark.ml`, under the names of `xgboost.spark`."""

# ruff: noqa: E402 (the checks must come before the modules that import Spark)
from .._base.optional import require as _require

for _library in ("pyspark", "sklearn", "zmq"):
    _require(_library, "hornbeam.spark")

from ._estimators import SparkXGBClassifier, SparkXGBRanker, SparkXGBRegressor
from ._models import SparkXGBClassifierModel, SparkXGBRankerModel, SparkXGBRegressorModel
from ._tuned import (
    SparkHornbeamClassifier,
    SparkHornbeamClassifierModel,
    SparkHornbeamRegressor,
    SparkHornbeamRegressorModel,
)

__all__ = [
    "SparkHornbeamClassifier",
    "SparkHornbeamClassifierModel",
    "SparkHornbeamRegressor",
    "SparkHornbeamRegressorModel",
    "SparkXGBClassifier",
    "SparkXGBClassifierModel",
    "SparkXGBRanker",
    "SparkXGBRankerModel",
    "SparkXGBRegressor",
    "SparkXGBRegressorModel",
]

# Saved stages record a class's module, so it must be the public one, which never moves.
for _name in __all__:
    globals()[_name].__module__ = __name__
