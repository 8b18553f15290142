"""One worker's part in training on a cluster, under Dask or Spark."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .._base.environment import rows_at
from .._base.parameters import combines_columns
from ..callback import CallbackContainer, EvaluationMonitor, TrainingCallback
from ..collective import get_rank
from ..config import config_context
from ..core import Booster, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix, XGBoostError
from ..training import _train, _with_built_in
from .recovery import Checkpoint, Recovery
from .tuning import cancellable

# The arguments that make each worker keep its share of a matrix on its disk.
LIMITS = ("memory_limit", "device_memory_limit", "cache_dir")


@dataclass(frozen=True)
class Partition:
    """Consecutive rows of the whole data. `load` gives them as the keywords of `input_data`."""

    first_row: int
    rows: int
    load: Callable[[], dict[str, Any]]


@dataclass(frozen=True)
class MatrixPlan:
    """How every worker makes its share of a matrix."""

    options: Mapping[str, Any] = field(default_factory=dict)  # missing, enable_categorical
    columns: Mapping[str, Any] = field(default_factory=dict)  # feature_names, _types, _weights
    limits: Mapping[str, Any] = field(default_factory=dict)  # those of LIMITS that are given
    max_bin: int | None = None


@dataclass(frozen=True)
class Job:
    """The arguments of `train`. Matrices go by their positions, and the first is trained on."""

    params: Sequence[tuple[str, Any]]
    rounds: int
    matrices: Sequence[MatrixPlan]
    evals: Sequence[tuple[int, str]] = ()
    obj: Any = None
    custom_metric: Any = None
    maximize: bool | None = None
    early_stopping_rounds: int | None = None
    verbose_eval: bool | int | None = False
    start: Booster | None = None
    callbacks: Sequence[TrainingCallback] = ()
    checkpoint: Checkpoint | None = None
    tuner: Any = None  # a self-tuning estimator, to fit to the matrices in place of `train`


class _Batches(DataIter):
    def __init__(self, partitions: Sequence[Partition], columns: Mapping[str, Any]) -> None:
        super().__init__()
        self._partitions = partitions
        self._columns = {name: value for name, value in columns.items() if value is not None}
        self.reset()

    def reset(self) -> None:
        self._next = 0
        self._last_query: tuple[int, Any, Any] = (-1, None, None)  # end row, qid, weight

    def next(self, input_data: Callable[..., None]) -> bool:
        if self._next == len(self._partitions):
            return False
        partition = self._partitions[self._next]
        self._next += 1
        fields = dict(partition.load())
        if "qid" in fields and "weight" in fields:
            fields["weight"] = self._query_weights(partition, fields["qid"], fields["weight"])
        input_data(**fields, **self._columns)
        return True

    def _query_weights(self, partition: Partition, qid: Any, by_row: Any) -> np.ndarray:
        """The weights of the queries that start in the partition, from one for each row."""
        qid, by_row = _on_host(qid), _on_host(by_row)
        if len(by_row) != len(qid):
            raise XGBoostError("on a cluster, give each row the weight of its query")
        if len(qid) == 0:
            return by_row
        end, last_qid, last_weight = self._last_query
        continues = end == partition.first_row and last_qid == qid[0]
        starts = np.concatenate([[not continues], qid[1:] != qid[:-1]])
        changes = np.concatenate([[by_row[0] != last_weight], by_row[1:] != by_row[:-1]])
        if (uneven := np.flatnonzero(changes & ~starts)).size > 0:
            raise XGBoostError(f"the rows of query {qid[uneven[0]]} have different weights")
        self._last_query = (partition.first_row + partition.rows, qid[-1], by_row[-1])
        return by_row[starts]


def _on_host(values: Any) -> np.ndarray:
    if hasattr(values, "to_numpy"):  # cuDF refuses np.asarray
        return np.asarray(values.to_numpy())
    return np.asarray(values.get() if hasattr(values, "__cuda_array_interface__") else values)


def _needs_raw_values(job: Job) -> bool:
    """A starting model may split inside our bins, `exact` bins anew, and `gblinear` never."""
    params = dict(job.params)
    is_linear = params.get("booster") == "gblinear"
    return job.start is not None or params.get("tree_method") == "exact" or is_linear


def _matrix(job: Job, number: int, partitions: Sequence[Partition], ref: DMatrix | None) -> DMatrix:
    plan = job.matrices[number]
    batches = _Batches(partitions, plan.columns)
    max_bin = plan.max_bin or dict(job.params).get("max_bin")
    with rows_at((each.first_row, each.rows) for each in partitions):
        if _needs_raw_values(job):
            return DMatrix(batches, **plan.options, **plan.limits)
        kind = ExtMemQuantileDMatrix if plan.limits else QuantileDMatrix
        return kind(batches, max_bin=max_bin, ref=ref, **plan.options, **plan.limits)


def run_job(
    job: Job,
    partitions: Sequence[Sequence[Partition]],
    threads: int,
    log: Callable[[str], None],
    is_cancelled: Callable[[], bool] = lambda: False,
) -> tuple[Booster, dict[str, Any]]:
    """Train on this worker's partitions of each matrix, within its group.

    Returns the model, and the history of its scores or else the findings of the job's tuner.
    """
    if combines_columns(job.params):
        raise XGBoostError(
            "Dask and Spark do not take column_sums, column_differences or column_ratios: add such "
            "columns to the data"
        )
    callbacks = list(job.callbacks)
    if job.verbose_eval:
        callbacks.append(EvaluationMonitor(period=int(job.verbose_eval), logger=log))
    callbacks = _with_built_in(callbacks, False, False, job.early_stopping_rounds, job.maximize)
    with config_context(nthread=threads):
        matrices: list[DMatrix] = []
        for number, own in enumerate(partitions):
            matrices.append(_matrix(job, number, own, matrices[0] if matrices else None))
        evals = [(matrices[number], name) for number, name in job.evals]
        if job.tuner is not None:
            job.tuner.set_params(device=dict(job.params).get("device"))
            verbose = bool(job.verbose_eval) and get_rank() == 0
            with cancellable(job.tuner, is_cancelled):
                job.tuner.fit(matrices[0], eval_set=evals, xgb_model=job.start, verbose=verbose)
            return job.tuner.get_booster(), job.tuner._findings()
        recovery = Recovery(job.checkpoint, is_cancelled)
        hooks = CallbackContainer([*callbacks, recovery], job.custom_metric, job.obj is not None)
        booster = _train(
            job.params,
            matrices[0],
            job.rounds,
            evals,
            job.obj,
            job.start,
            hooks,
            recovery.saved_scores,
        )
    return booster, hooks.history
