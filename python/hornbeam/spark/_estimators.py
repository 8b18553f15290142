"""The estimators, which train in one barrier stage."""

import functools
import json
import secrets
from typing import Any

from pyspark import SparkContext
from pyspark.ml import Estimator
from pyspark.sql import Column, DataFrame, functions, types

from .._base.urls import Url, concealed
from .._cluster.job import LIMITS, Job, MatrixPlan
from .._cluster.recovery import checkpoint_in
from ..collective import Config
from ..core import Booster, XGBoostError
from ..sklearn._callables import custom_metric, custom_objective
from ..sklearn._model import as_booster
from . import _columns, _task
from ._models import (
    FittedModel,
    SparkXGBClassifierModel,
    SparkXGBRankerModel,
    SparkXGBRegressorModel,
)
from ._params import ClassifierParams, RankerParams, RegressorParams, SharedParams
from ._recovery import despite_losses, seconds_to_notice_loss
from ._storage import Storable

_POSITION = "position"


class BaseEstimator(Estimator, SharedParams, Storable):
    _model_kind: type[FittedModel]
    _ranks = False

    def __init__(self, **arguments: Any) -> None:
        super().__init__()
        self.setParams(**arguments)

    def _validation(self, dataset: DataFrame) -> dict[str, Column]:
        if not (name := self._value("validationIndicatorCol")):
            return {}
        held_out = _columns.of_type(dataset, name, types.BooleanType, "booleans")
        return {_task.VALIDATION: functions.coalesce(held_out, functions.lit(False))}

    def _spread(self, rows: DataFrame, workers: int) -> DataFrame:
        """At most that many partitions, in the order of the rows or of their queries."""
        may_stay = not self._ranks and not self._value("force_repartition")
        if may_stay and rows.rdd.getNumPartitions() == workers:
            return rows
        order = ["qid", _POSITION] if self._ranks else [_POSITION]
        numbered = rows.withColumn(_POSITION, functions.monotonically_increasing_id())
        return (
            numbered.repartitionByRange(workers, *order)
            .sortWithinPartitions(*order)
            .drop(_POSITION)
        )

    def _model_from(self, chunks: list[Any]) -> FittedModel:
        if not chunks:
            raise XGBoostError("the training data has no rows")
        booster = Booster(model_file=bytearray().join(chunk.model for chunk in chunks))
        model = self._model_kind(booster, json.loads(chunks[0].history))
        model._resetUid(self.uid)
        self._copyValues(model)
        if isinstance(folder := concealed(self._value("checkpoint_dir")), Url):
            model._set(checkpoint_dir=str(folder))  # a model holds no credentials
        return model

    def _task_params(self, local: Any, rows: DataFrame) -> dict[str, Any]:
        return dict(local.get_xgb_params())

    def _rows(self, dataset: DataFrame) -> DataFrame:
        """The columns that training reads, named as the keywords of `input_data`."""
        columns = {"data": _columns.features(dataset, self)}
        for field, param in (
            ("label", "labelCol"),
            ("weight", "weightCol"),
            ("base_margin", "base_margin_col"),
        ):
            if name := self._value(param):
                columns[field] = _columns.numbers(dataset, name)
        if bool(self._value("qid_col")) != self._ranks:
            raise XGBoostError(
                "a ranker needs qid_col" if self._ranks else "only a ranker takes qid_col"
            )
        if name := self._value("qid_col"):
            columns["qid"] = _columns.of_type(
                dataset, name, types.IntegralType, "whole numbers"
            ).cast("long")
        columns |= self._validation(dataset)
        return dataset.select(*(column.alias(name) for name, column in columns.items()))

    def _workers(self, context: SparkContext) -> int:
        workers = self._value("num_workers")
        if not isinstance(workers, int) or workers < 1:
            raise XGBoostError(f"num_workers must be a whole number from 1 up, not {workers!r}")
        slots = context.defaultParallelism // int(context.getConf().get("spark.task.cpus") or 1)
        # Spark itself would wait ten minutes for more executors to join.
        if str(context.master).partition("[")[0] == "local" and workers > slots:
            raise XGBoostError(f"num_workers is {workers}, but Spark runs {slots} tasks at once")
        return workers

    def _job(self, dataset: DataFrame, rows: DataFrame) -> Job:
        local = self._local_estimator()
        plan = MatrixPlan(
            {"missing": local.missing, "enable_categorical": local.enable_categorical},
            {
                "feature_names": self._value("feature_names") or self._value("features_cols"),
                "feature_types": _columns.feature_types(dataset, self),
                "feature_weights": local.feature_weights,
            },
            {name: self._value(name) for name in LIMITS if self._value(name) is not None},
        )
        names = ["training", "validation"][: 1 + (_task.VALIDATION in rows.columns)]
        if local.early_stopping_rounds and len(names) == 1:
            raise XGBoostError("early_stopping_rounds needs validation_indicator_col")
        return Job(
            [item for item in self._task_params(local, rows).items() if item[1] is not None],
            local.get_num_boosting_rounds(),
            [plan] * len(names),
            list(enumerate(names)),
            obj=custom_objective(local.objective),
            custom_metric=custom_metric(local.eval_metric, local._apply_metric),
            early_stopping_rounds=local.early_stopping_rounds,
            verbose_eval=self._value("verbose"),
            start=as_booster(self._value("xgb_model")),
            callbacks=local.callbacks or (),
            checkpoint=checkpoint_in(
                self._value("checkpoint_dir"), self._value("checkpoint_interval")
            ),
        )

    def _fit(self, dataset: DataFrame) -> FittedModel:
        rows = self._rows(dataset)
        context = rows.sparkSession.sparkContext
        workers, job = self._workers(context), self._job(dataset, rows)
        config = self._value("coll_cfg") or Config()
        patience = 0 if job.checkpoint is None else seconds_to_notice_loss(context)

        def attempt(workers: int) -> list[Any]:
            task = functools.partial(_task.train, job, secrets.token_bytes(32), config, patience)
            spread = self._spread(rows, workers)
            return spread.mapInArrow(task, _task.RESULT_SCHEMA, barrier=True).collect()

        if job.checkpoint is None:
            return self._model_from(attempt(workers))
        return self._model_from(despite_losses(attempt, workers, job.checkpoint, context))


class BaseClassifier(BaseEstimator, ClassifierParams):
    def _task_params(self, local: Any, rows: DataFrame) -> dict[str, Any]:
        label = functions.col("label")
        is_class = functions.coalesce((label >= 0) & (label % 1 == 0), functions.lit(False))
        ((largest, are_classes),) = rows.agg(
            functions.max(label), functions.min(is_class)
        ).collect()
        if are_classes is False:
            raise XGBoostError(
                f"the column {self.getLabelCol()!r} must hold the classes 0, 1 and so on, with no"
                " nulls; StringIndexer makes such labels"
            )
        return {**local.get_xgb_params(), **local._task(max(int(largest or 0) + 1, 2))}


class SparkXGBRegressor(BaseEstimator, RegressorParams):
    """Gradient-boosted trees for a numeric target.

    It takes the keywords of `XGBRegressor`, Spark's columns as `features_col`, `label_col`,
    `weight_col`, `validation_indicator_col` and `prediction_col`, and those that `explainParams`
    lists, such as `num_workers`. `features_col` names a column of vectors or arrays, or is a list
    of numeric columns.
    """

    _model_kind = SparkXGBRegressorModel


class SparkXGBClassifier(BaseClassifier):
    """Gradient-boosted trees for the classes 0, 1 and so on. See `SparkXGBRegressor`.

    It also takes `probability_col` and `raw_prediction_col`.
    """

    _model_kind = SparkXGBClassifierModel


class SparkXGBRanker(BaseEstimator, RankerParams):
    """Gradient-boosted trees that rank the rows of each query. See `SparkXGBRegressor`.

    `qid_col` names the queries, and `weight_col` gives each row the weight of its query.
    """

    _model_kind = SparkXGBRankerModel
    _ranks = True
