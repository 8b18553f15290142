"""Fitted models, which add columns of predictions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark import TaskContext
from pyspark.ml import Model
from pyspark.ml.functions import array_to_vector
from pyspark.sql import Column, DataFrame, functions
from pyspark.sql.pandas.types import to_arrow_type

from ..config import config_context
from ..core import Booster, DMatrix, XGBoostError
from ..sklearn._tuning import TunedEstimator
from . import _columns
from ._params import ClassifierParams, RankerParams, RegressorParams, SharedParams
from ._storage import Storable
from ._task import device_of_task

_SCORES = "_hornbeam_scores"


@dataclass(frozen=True)
class TrainingSummary:
    """Each metric's score after each round."""

    train_objective_history: dict[str, list[float]]
    validation_objective_history: dict[str, list[float]]


def _score(local: Any, output: str, data: Any, base_margin: Any) -> np.ndarray:
    options = {"base_margin": base_margin, "validate_features": False}
    if output == "prediction":
        return np.asarray(local.predict(data, **options))
    if output == "probability":
        return np.asarray(local.predict_proba(data, **options))
    if output == "margins":
        margins = local.predict(data, output_margin=True, **options)
        return np.stack([-margins, margins], axis=1) if margins.ndim == 1 else margins
    if isinstance(local, TunedEstimator):  # which reads text itself, and may refuse a DMatrix
        table, rounds = local._typed_features(data), local._rounds(None)
        shares = local.get_booster().shap_values(
            table, missing=local.missing, iteration_range=rounds
        )
        return np.asarray(shares).reshape(data.shape[0], -1)
    matrix = DMatrix(data, base_margin=base_margin, **local._matrix_options())
    contributions = local.get_booster().predict(
        matrix, pred_contribs=True, validate_features=False, iteration_range=local._rounds(None)
    )
    return np.asarray(contributions).reshape(data.shape[0], -1)


class FittedModel(Model, SharedParams, Storable):
    """`transform` adds the columns that are named, and leaves out those named ""."""

    def __init__(self, booster: Booster | None = None, history: Any = None) -> None:
        super().__init__()
        self._booster = booster
        self._history = history or {}

    def get_booster(self) -> Booster:
        if self._booster is None:
            raise XGBoostError("this model has no booster: make it with fit or load")
        return self._booster

    def get_feature_importances(self, importance_type: str = "weight") -> dict[str, Any]:
        """As `Booster.get_score`."""
        return self.get_booster().get_score(importance_type=importance_type)

    @property
    def training_summary(self) -> TrainingSummary:
        return TrainingSummary(
            self._history.get("training", {}), self._history.get("validation", {})
        )

    def set_device(self, value: str) -> "FittedModel":
        """Choose where `transform` predicts."""
        return self.setParams(device=value)

    def _outputs(self) -> dict[str, str | None]:
        return {"prediction": self.getPredictionCol(), "shap": self._value("pred_contrib_col")}

    def _features(self, dataset: DataFrame) -> dict[str, Column]:
        return {"data": _columns.features(dataset, self)}

    def _feature_reader(self) -> Callable[[dict[str, pa.Array]], Any]:
        """Makes rows to predict for from the columns of `_features`."""
        return lambda columns: _columns.to_array(columns["data"], "data")

    def _transform(self, dataset: DataFrame) -> DataFrame:
        outputs = {output: name for output, name in self._outputs().items() if name}
        if taken := [name for name in outputs.values() if name in dataset.columns]:
            raise XGBoostError(f"the data has a column {taken[0]!r} already")
        inputs = [column.alias(name) for name, column in self._features(dataset).items()]
        if name := self._value("base_margin_col"):
            inputs.append(_columns.numbers(dataset, name).alias("base_margin"))
        input_types = {
            each.name: to_arrow_type(each.dataType) for each in dataset.select(*inputs).schema
        }
        kind, missing, device = self._local_kind, self._value("missing"), self._value("device")
        model = self.get_booster().save_raw("ubj")

        def fitted(device: str | None) -> Any:
            local = kind(missing=missing, device=device)
            local.load_model(model)
            return local

        on_driver = fitted(None)
        no_rows = np.empty((0, on_driver.n_features_in_), np.float32)
        sample = _score(on_driver, "prediction", no_rows, None)
        vectors = {*outputs} - ({"prediction"} if sample.ndim == 1 else set())
        texts = {"prediction"} if sample.dtype.kind in "OUT" else set()
        features_from = self._feature_reader()

        def score(batches: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
            local, task = fitted(device_of_task(device)), TaskContext.get()
            for batch in batches:
                given = {
                    name: pa.array(batch[name], arrow_type, from_pandas=True)
                    for name, arrow_type in input_types.items()
                }
                data, margins = features_from(given), given.get("base_margin")
                margins = None if margins is None else _columns.to_array(margins, "base_margin")
                with config_context(nthread=task.cpus() if task else 0):
                    scores = {
                        output: _score(local, output, data, margins).astype(
                            object if output in texts else np.float64
                        )
                        for output in outputs
                    }
                yield pd.DataFrame(
                    {name: list(v) if name in vectors else v for name, v in scores.items()}
                )

        kinds = dict.fromkeys(texts, "string") | dict.fromkeys(vectors, "array<double>")
        schema = ", ".join(f"{name} {kinds.get(name, 'double')}" for name in outputs)
        scorer = functions.pandas_udf(score, schema)  # type: ignore[call-overload]
        scored = dataset.withColumn(_SCORES, scorer(functions.struct(*inputs)))
        for output, name in outputs.items():
            column = functions.col(_SCORES)[output]
            scored = scored.withColumn(
                name, array_to_vector(column) if output in vectors else column
            )
        return scored.drop(_SCORES)


class SparkXGBRegressorModel(FittedModel, RegressorParams):
    """What `SparkXGBRegressor` fits."""


class SparkXGBRankerModel(FittedModel, RankerParams):
    """What `SparkXGBRanker` fits."""


class SparkXGBClassifierModel(FittedModel, ClassifierParams):
    """What `SparkXGBClassifier` fits. SHAP values come one class after another."""

    def _outputs(self) -> dict[str, str | None]:
        own = {"margins": self.getRawPredictionCol(), "probability": self.getProbabilityCol()}
        return {**own, **super()._outputs()}
