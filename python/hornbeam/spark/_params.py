"""The parameters that estimators and their models share."""

from typing import Any, TypeVar

from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.ml.param.shared import (
    HasFeaturesCol,
    HasLabelCol,
    HasPredictionCol,
    HasProbabilityCol,
    HasRawPredictionCol,
    HasValidationIndicatorCol,
    HasWeightCol,
)

from ..core import XGBoostError
from ..sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor

_Self = TypeVar("_Self", bound="SharedParams")

_SPARK_NAMES = {
    "features_col": "featuresCol",
    "label_col": "labelCol",
    "prediction_col": "predictionCol",
    "probability_col": "probabilityCol",
    "raw_prediction_col": "rawPredictionCol",
    "validation_indicator_col": "validationIndicatorCol",
    "weight_col": "weightCol",
}

# Each with its default and its meaning.
_OWN: dict[str, tuple[Any, str]] = {
    "num_workers": (1, "the tasks that train together; each needs a slot at once"),
    "force_repartition": (False, "shuffle even if there are num_workers partitions already"),
    "features_cols": (None, "numeric columns to use in place of features_col"),
    "feature_names": (None, "a name for each feature"),
    "base_margin_col": (None, "the column of starting margins"),
    "qid_col": (None, "the column of query numbers, for ranking"),
    "pred_contrib_col": (None, "the column that receives SHAP values"),
    "enable_sparse_data_optim": (False, "keep sparse vectors sparse, which needs missing=0"),
    "xgb_model": (None, "a Booster to continue from"),
    "verbose": (False, "print scores on the first worker: every round's, or every n-th"),
    "coll_cfg": (None, "a hornbeam.collective.Config"),
    "checkpoint_dir": (None, "a shared folder or URL, with which a job outlives an executor"),
    "checkpoint_interval": (10, "the rounds between checkpoints"),
    "memory_limit": (None, "as for ExtMemQuantileDMatrix, on each worker"),
    "device_memory_limit": (None, "as for ExtMemQuantileDMatrix, on each worker"),
    "cache_dir": (None, "as for ExtMemQuantileDMatrix, on each worker"),
    "arbitrary_params_dict": (None, "training parameters that have no Param of their own"),
}

# Arguments of XGBoost, each with the value that asks for nothing and the reason to refuse others.
_REFUSED = {
    "n_jobs": (None, "each task uses spark.task.cpus threads"),
    "nthread": (None, "each task uses spark.task.cpus threads"),
    "num_class": (None, "it follows from the labels"),
    "use_gpu": (False, "use device='cuda'"),
    "repartition_random_shuffle": (False, "rows keep their order, which makes the model the same"),
    "launch_tracker_on_driver": (True, "there is no tracker"),
}

_TRAINING = [name for name in XGBModel._get_param_names() if name not in _REFUSED]


class SharedParams(
    HasFeaturesCol, HasLabelCol, HasPredictionCol, HasValidationIndicatorCol, HasWeightCol
):
    _local_kind: type[XGBModel]

    def __init__(self) -> None:
        super().__init__()
        defaults = self._local_kind().get_params()
        self._setDefault(**{name: defaults[name] for name in _TRAINING})
        self._setDefault(**{name: default for name, (default, _) in _OWN.items()})

    def setParams(self: _Self, **arguments: Any) -> _Self:
        """Change any of the constructor's arguments."""
        for name, value in arguments.items():
            if name in _REFUSED:
                harmless, reason = _REFUSED[name]
                if value not in (None, harmless):
                    raise XGBoostError(f"{name} is not supported on Spark: {reason}")
            elif name == "features_col" and isinstance(value, list | tuple):
                self._set(features_cols=list(value))
            elif name in _SPARK_NAMES or self.hasParam(name):
                if name == "features_col":
                    self.clear(self.getParam("features_cols"))
                self._set_or_clear(_SPARK_NAMES.get(name, name), value)
            else:
                others = self._value("arbitrary_params_dict") or {}
                self._set(arbitrary_params_dict={**others, name: value})
        return self

    def _set_or_clear(self, name: str, value: Any) -> None:
        if value is None:
            self.clear(self.getParam(name))
        else:
            self._set(**{name: value})

    def _value(self, name: str) -> Any:
        return self.getOrDefault(name) if self.isDefined(name) else None

    def _local_estimator(self) -> XGBModel:
        named = {name: self._value(name) for name in _TRAINING}
        return self._local_kind(**named, **self._value("arbitrary_params_dict") or {})


for _name, _meaning in [
    *((name, f"as for {XGBModel.__name__}") for name in _TRAINING),
    *((name, meaning) for name, (_, meaning) in _OWN.items()),
]:
    setattr(SharedParams, _name, Param(Params._dummy(), _name, _meaning, TypeConverters.identity))


class RegressorParams(SharedParams):
    _local_kind = XGBRegressor


class ClassifierParams(SharedParams, HasProbabilityCol, HasRawPredictionCol):
    _local_kind = XGBClassifier


class RankerParams(SharedParams):
    _local_kind = XGBRanker
