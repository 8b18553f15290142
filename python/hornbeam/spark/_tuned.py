"""The self-tuning estimators, whose tasks gather all rows or else keep their own."""

import dataclasses
import functools
import math
import os
import secrets
from collections.abc import Iterator
from contextlib import nullcontext
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyspark import TaskContext
from pyspark.ml.linalg import VectorUDT
from pyspark.ml.param import Param, Params, TypeConverters
from pyspark.sql import Column, DataFrame, types

from .._cluster.job import LIMITS, Job
from .._cluster.tuning import require_room
from .._group import gather_each
from .._inputs.text.spelling import quoted_list
from .._model.classes import stored_classes
from ..collective import Config, get_rank, get_world_size
from ..config import config_context
from ..core import XGBoostError
from ..sklearn import HornbeamClassifier, HornbeamRegressor, XGBModel
from ..sklearn._model import as_booster
from . import _columns, _task
from ._estimators import BaseClassifier, BaseEstimator
from ._models import FittedModel, SparkXGBClassifierModel
from ._params import RegressorParams, SharedParams

_KEYS = {
    "group_col": "the column whose rows with one value are held out together",
    "time_col": "the column of times, to validate on later rows",
}
_TUNING = sorted({*HornbeamRegressor._get_param_names()} - {*XGBModel._get_param_names()})
_OWN = {
    **dict.fromkeys(_TUNING, "as for HornbeamRegressor"),
    **_KEYS,
    "gather_rows": "give every task all rows, which must fit; False trains as on a matrix",
}
# Parameters that only one setting of `gather_rows` takes, or neither.
_NEVER = ["checkpoint_dir", "qid_col"]
_REFUSED = {
    True: [*_NEVER, "enable_sparse_data_optim", "feature_names", *LIMITS],
    False: [*_NEVER, *_KEYS],
}
_FIELDS = {
    "y": "labelCol",
    "sample_weight": "weightCol",
    "base_margin": "base_margin_col",
    "groups": "group_col",
    "time": "time_col",
}


class TunedParams(SharedParams):
    def __init__(self) -> None:
        super().__init__()
        defaults = self._local_kind().get_params()
        self._setDefault(
            **{name: defaults[name] for name in _TUNING}, **dict.fromkeys(_KEYS), gather_rows=True
        )

    def _local_estimator(self) -> Any:
        return super()._local_estimator().set_params(**{n: self._value(n) for n in _TUNING})

    def _raw_features(self, dataset: DataFrame) -> dict[str, Column]:
        """Each listed column as it is, text and times too; or else the one column of vectors."""
        if not (names := self._value("features_cols")):
            return {"data": _columns.features(dataset, self)}
        for name in names:
            kind = _columns.type_of(dataset, name)
            if isinstance(kind, VectorUDT | types.ArrayType | types.MapType | types.StructType):
                raise XGBoostError(f"the listed column {name!r} holds {kind.simpleString()}")
        return {f"data{at}": _columns.column_named(name) for at, name in enumerate(names)}


for _name, _meaning in _OWN.items():
    setattr(TunedParams, _name, Param(Params._dummy(), _name, _meaning, TypeConverters.identity))


def _table_of(names: list[str] | None, columns: Any) -> Any:
    """The features, from the columns that `_raw_features` chose."""
    if names:
        return pa.table([columns[f"data{at}"] for at in range(len(names))], names=names)
    values = columns["data"]
    whole = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    return _columns.to_array(whole, "data")


def _arguments(names: list[str] | None, rows: pa.Table) -> dict[str, Any]:
    fields = {name: rows[name].to_pandas() for name in _FIELDS if name in rows.column_names}
    return {"X": _table_of(names, rows), **fields}


def _all_rows(kind: str, batches: Iterator[pa.RecordBatch]) -> pa.Table | None:
    """Those of all tasks, if there are any. Every task of the group must call this."""
    room = _memory_of_task()

    def require(row_bytes: int) -> None:
        require_room(kind, row_bytes, room, "a task", "set gather_rows=False")

    kept, row_bytes = [], 0
    for batch in batches:
        kept.append(batch)
        require(row_bytes := row_bytes + batch.nbytes)
    if get_world_size() > 1:
        require(sum(map(int, gather_each(str(row_bytes).encode()))))
        sink = pa.BufferOutputStream()
        if kept:
            with pa.ipc.new_stream(sink, kept[0].schema) as stream:
                stream.write_table(pa.Table.from_batches(kept))
        shares = gather_each(sink.getvalue().to_pybytes())
        kept = [batch for share in shares if share for batch in pa.ipc.open_stream(share)]
    return pa.Table.from_batches(kept) if any(map(len, kept)) else None


def _tune(
    kind: str,
    local: Any,
    names: list[str] | None,
    start: Any,
    group: tuple[bytes, Config] | None,
    batches: Iterator[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    with _task.in_group(*group) if group else nullcontext():
        if (rows := _all_rows(kind, batches)) is None:
            return
        _fit_to(rows, local, names, start)
        if get_rank() > 0:
            return
    yield from _task.result_rows(local.get_booster(), _task.tuning_history(local._findings()))


def _fit_to(rows: pa.Table, local: Any, names: list[str] | None, start: Any) -> None:
    beside = {}
    if _task.VALIDATION in rows.column_names:
        held_out = rows.filter(rows[_task.VALIDATION])
        rows = rows.filter(pc.invert(rows[_task.VALIDATION]))
        if len(rows) == 0 or len(held_out) == 0:
            raise XGBoostError("validation_indicator_col must mark some rows, but not all")
        valid = _arguments(names, held_out)
        beside = {
            f"{n}_eval_set": [valid[n]] for n in ("sample_weight", "base_margin") if n in valid
        }
        beside["eval_set"] = [(valid["X"], valid["y"])]
    task = TaskContext.get()
    with config_context(nthread=task.cpus() if task else 0):
        local.set_params(device=_task.device_of_task(local.device))
        local.fit(**_arguments(names, rows), **beside, xgb_model=start)


def _memory_of_task() -> float:
    """`spark.executor.pyspark.memory`, which Spark tells its Python processes in mebibytes."""
    mebibytes = int(os.environ.get("PYSPARK_EXECUTOR_MEMORY_MB", 0))
    return mebibytes << 20 if mebibytes > 0 else math.inf


class _TunedEstimator(BaseEstimator, TunedParams):
    def _fit(self, dataset: DataFrame) -> FittedModel:
        gathers = bool(self._value("gather_rows"))
        if given := [name for name in _REFUSED[gathers] if self._value(name)]:
            kind = f"{type(self).__name__} with gather_rows={gathers}"
            raise XGBoostError(f"{kind} does not take {quoted_list(given)}")
        return self._fit_gathered(dataset) if gathers else super()._fit(dataset)

    def _job(self, dataset: DataFrame, rows: DataFrame) -> Job:
        job = super()._job(dataset, rows)
        return dataclasses.replace(job, evals=job.evals[1:], tuner=self._local_estimator())

    def _fit_gathered(self, dataset: DataFrame) -> FittedModel:
        columns = self._raw_features(dataset) | self._validation(dataset)
        for field, param in _FIELDS.items():
            if name := self._value(param):
                _columns.type_of(dataset, name)
                columns[field] = _columns.column_named(name)
        rows = dataset.select(*(column.alias(name) for name, column in columns.items()))
        start = as_booster(self._value("xgb_model"))
        names, local = self._value("features_cols"), self._local_estimator()
        workers = self._workers(rows.sparkSession.sparkContext)
        # A lone task needs no barrier, so Spark itself runs it again if its executor is lost.
        group = (
            (secrets.token_bytes(32), self._value("coll_cfg") or Config()) if workers > 1 else None
        )
        task = functools.partial(_tune, type(self).__name__, local, names, start, group)
        results = self._spread(rows, workers).mapInArrow(
            task, _task.RESULT_SCHEMA, barrier=workers > 1
        )
        return self._model_from(results.collect())


class _TunedModel(FittedModel, TunedParams):
    @property
    def chosen_params_(self) -> dict[str, Any]:
        """As for `HornbeamRegressor`."""
        return dict(self._history["chosen_params"])

    @property
    def validation_score_(self) -> float | None:
        """As for `HornbeamRegressor`, or None if no rows were held out."""
        return self._history["validation_score"]  # type: ignore[no-any-return]

    def _features(self, dataset: DataFrame) -> dict[str, Column]:
        if self._value("pred_contrib_col") and self._value("base_margin_col"):
            raise XGBoostError("a self-tuned model's SHAP values cannot include base_margin_col")
        return self._raw_features(dataset)

    def _feature_reader(self) -> Any:
        return functools.partial(_table_of, self._value("features_cols"))


class SparkHornbeamRegressorModel(_TunedModel, RegressorParams):
    """What `SparkHornbeamRegressor` fits."""

    _local_kind = HornbeamRegressor


class SparkHornbeamClassifierModel(_TunedModel, SparkXGBClassifierModel):
    """What `SparkHornbeamClassifier` fits. If its classes are text, so are its predictions."""

    _local_kind = HornbeamClassifier

    @property
    def classes_(self) -> np.ndarray | None:
        """In the order of the probabilities."""
        return stored_classes(self.get_booster())


class SparkHornbeamRegressor(_TunedEstimator, RegressorParams):
    """`HornbeamRegressor` for Spark's data frames, with the same arguments and the same model.

    Each of the `num_workers` tasks receives all rows, which must fit in its memory. With
    `gather_rows=False` each keeps its share, and the model is that of a `QuantileDMatrix`.
    Columns are named as for `SparkXGBRegressor`, and also by `group_col` and `time_col`. A list in
    `features_col` may name columns of text and times.
    """

    _local_kind = HornbeamRegressor
    _model_kind = SparkHornbeamRegressorModel


class SparkHornbeamClassifier(_TunedEstimator, BaseClassifier):
    """`HornbeamClassifier` for Spark's data frames. See `SparkHornbeamRegressor`."""

    _local_kind = HornbeamClassifier
    _model_kind = SparkHornbeamClassifierModel
