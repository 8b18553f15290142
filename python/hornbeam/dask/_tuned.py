"""The self-tuning estimators, on Dask collections and matrices."""

import asyncio
import copy
import functools
import threading
from collections.abc import Callable
from typing import Any, TypeVar

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
from dask.sizeof import sizeof
from distributed import Client, Future, KilledWorker

from .._base.warnings import warn
from .._cluster.job import LIMITS
from .._cluster.tuning import cancellable, require_room
from .._group import WorkerLost
from .._native import MANY_ROWS
from ..collective import get_rank
from ..config import config_context
from ..core import XGBoostError
from ..sklearn import HornbeamClassifier, HornbeamRegressor
from ..sklearn._classifier import loaded
from ..sklearn._reading import ReadsText
from ._estimators import ClassifierOnCluster, OnCluster
from ._group import WorkerGroup, until_interrupted
from ._matrix import DaskDMatrix
from ._partitions import is_frame, zip_partitions
from ._results import POLL_SECONDS, result_on
from ._train import driver_for

_Self = TypeVar("_Self", bound="_TunedOnCluster")

# Every worker repeats the trials and prepares all rows, so more would gain little for their copies.
_MOST_GATHERING_WORKERS = 8
# A further worker must have this many times the size of the rows, to be sure not to run out.
_ROOM_TO_HELP = 5


class _Joined:
    """Stands for a collection, whose partitions are a range of those that the task receives."""

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def among(self, partitions: tuple[Any, ...]) -> Any:
        own = partitions[self.start : self.stop]
        own = tuple(part for part in own if part.shape[0] > 0) or own[:1]
        if hasattr(own[0], "iloc"):
            return _one_frame(own)
        return da.core.concatenate_lookup.dispatch(type(own[0]))(own, axis=0)


def _one_frame(parts: tuple[Any, ...]) -> Any:
    """Categories that differ between partitions are sorted, as the engine does for a matrix."""
    whole = dd.dispatch.concat(list(parts), uniform=True)
    for name in whole.select_dtypes("category") if whole.ndim == 2 else ():
        known = whole[name].cat.categories
        if not all(part[name].cat.categories.equals(known) for part in parts):
            whole[name] = whole[name].cat.reorder_categories(known.sort_values())
    return whole


def _replacing(value: Any, replace: Any) -> Any:
    """Looks into the lists and pairs of `eval_set` too."""
    if type(value) in (list, tuple):
        return type(value)(_replacing(each, replace) for each in value)
    return replace(value)


class _Fit:
    """A call of `fit`. Dask would look into a function's own arguments for keys."""

    def __init__(self, estimator: Any, arguments: dict[str, Any]) -> None:
        self.estimator, self.arguments = estimator, arguments

    def joined(self, *partitions: Any) -> dict[str, Any]:
        def among(value: Any) -> Any:
            return value.among(partitions) if isinstance(value, _Joined) else value

        return {name: _replacing(value, among) for name, value in self.arguments.items()}

    def __call__(self, is_cancelled: Callable[[], bool], arguments: dict[str, Any]) -> Any:
        if get_rank() > 0:
            arguments = arguments | {"verbose": False}
        estimator = copy.deepcopy(self.estimator)  # workers may share a process
        threads = distributed.get_worker().state.nthreads
        with config_context(nthread=threads), cancellable(estimator, is_cancelled):
            return estimator.fit(**arguments)


async def _gather_on(
    client: Client,
    workers: list[str],
    fit: _Fit,
    partitions: list[Future],
    interrupted: threading.Event,
) -> dict[str, Future]:
    """Returns once all have the rows, since workers that start to train wait only briefly."""
    on = functools.partial(client.submit, pure=False, retries=0)
    joined = {each: on(fit.joined, *partitions, workers=[each]) for each in workers}
    for worker, rows in joined.items():
        await result_on(client, worker, on(len, rows, workers=[worker]), interrupted)
    return joined


def _size_of(partition: Any) -> tuple[int, int]:
    return partition.shape[0], sizeof(partition)


class _TunedOnCluster(OnCluster):
    def fit(
        self: _Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **others: Any,
    ) -> _Self:
        """Takes the arguments of `HornbeamRegressor.fit`, with Dask collections or matrices.

        The rows of collections are gathered on each worker that trains. If one is lost, training
        starts again without it. The rows of a `DaskDMatrix` stay where they are, and all their
        workers train.
        """
        name = type(self).__name__
        for option in self._kwargs:
            if option in LIMITS:
                raise XGBoostError(f"{name} takes no {option}: give it a DaskDMatrix that has one")
            if option.startswith("checkpoint_"):
                raise XGBoostError(f"{name} writes no checkpoints, so it takes no {option}")
        arguments = {"y": y, "sample_weight": sample_weight, "groups": groups, **others}
        if isinstance(X, DaskDMatrix):
            fit = functools.partial(self._fit_in_place, X, arguments)
        elif is_frame(X) or isinstance(X, da.Array):
            start = loaded(others.get("xgb_model"))  # a worker may lack the file
            fit = functools.partial(self._fit_gathered, {"X": X, **arguments, "xgb_model": start})
        else:
            raise TypeError(f"X must be a Dask array, frame or matrix, not {type(X).__name__}")
        self._fitting = until_interrupted(self.client, fit)
        return self

    def _local(self) -> Any:
        local = super()._local()
        local._kwargs = {name: v for name, v in self._kwargs.items() if name != "coll_cfg"}
        return local

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return scikit-learn's usual score. The predictions and `y` are brought to the client."""
        # ReadsText would read `X` itself, which only the workers can.
        return float(super(ReadsText, self).score(X, y, sample_weight))  # type: ignore[misc]

    async def _fit_in_place(
        self, matrix: DaskDMatrix, arguments: dict[str, Any], interrupted: threading.Event
    ) -> None:
        sets, verbose = arguments.pop("eval_set", None) or (), arguments.pop("verbose", False)
        if given := [name for name, value in arguments.items() if value is not None]:
            raise XGBoostError(f"a matrix holds its own fields, and cannot go with {given[0]}")
        tuner = self._local()
        result = await driver_for(
            self.client,
            self._kwargs.get("coll_cfg"),
            params=tuner.get_xgb_params(),
            dtrain=matrix,
            num_boost_round=0,
            evals=[(each[0] if isinstance(each, tuple) else each, "") for each in sets],
            xgb_model=None,
            callbacks=None,
            verbose_eval=verbose,
            tuner=tuner,
        ).run(interrupted)
        self._take(result["booster"], result["history"])

    async def _fit_gathered(self, arguments: dict[str, Any], interrupted: threading.Event) -> None:
        client = self.client
        delayed: list[Any] = []

        def deferred(value: Any) -> Any:
            if not is_frame(value) and not isinstance(value, da.Array):
                return value._local() if isinstance(value, OnCluster) else value
            start = len(delayed)
            delayed.extend(each["data"] for each in zip_partitions({"data": value}))
            return _Joined(start, len(delayed))

        fit = _Fit(self._local(), {name: _replacing(v, deferred) for name, v in arguments.items()})
        futures = client.compute([*delayed, *map(dask.delayed(_size_of), delayed)])
        partitions = futures[: len(delayed)]
        sizes = await client.gather(futures[len(delayed) :], asynchronous=True)
        features = fit.arguments["X"]
        rows = sum(rows for rows, _ in sizes[features.start : features.stop])
        group = WorkerGroup(client, self._kwargs.get("coll_cfg"))
        async with group.turn():
            for is_last in (False, True):
                workers = await self._workers_for(rows, sum(size for _, size in sizes), interrupted)
                try:
                    joined = await _gather_on(client, workers, fit, partitions, interrupted)
                    fitted = await group.run(dict.fromkeys(workers, fit), interrupted, joined)
                    break
                except (WorkerLost, KilledWorker) as loss:
                    if is_last:
                        raise WorkerLost(
                            f"{loss}, as another did before it; the rows may be too many for one "
                            "worker's memory, which those of a DaskDMatrix need not fit"
                        ) from None
                    warn(f"{loss}; training starts again")
        self._take(fitted.get_booster(), fitted._findings())

    def _take(self, booster: Any, findings: dict[str, Any]) -> None:
        self._adopt(booster)
        self.__dict__.update(findings)

    async def _workers_for(
        self, rows: int, row_bytes: int, interrupted: threading.Event
    ) -> list[str]:
        """The largest, and those that are worth a copy of the rows."""
        ask = functools.partial(self.client.run, on_error="ignore", asynchronous=True)
        while not (sizes := await ask(_size_of_worker)):  # the only worker is being restarted
            if interrupted.is_set():
                raise XGBoostError("the job was cancelled")
            await asyncio.sleep(POLL_SECONDS)
        largest, *others = sorted(sorted(sizes), key=sizes.get, reverse=True)
        require_room(
            type(self).__name__,
            row_bytes,
            sizes[largest][0],
            f"the largest, {largest},",
            "give it a DaskDMatrix",
        )
        if rows <= MANY_ROWS or self.get_params()["time_limit"] is not None:
            return [largest]
        roomy = [each for each in others if sizes[each][0] >= _ROOM_TO_HELP * row_bytes]
        return [largest, *roomy][:_MOST_GATHERING_WORKERS]


def _size_of_worker(dask_worker: Any) -> tuple[float, int]:
    limit = dask_worker.memory_manager.memory_limit or distributed.system.MEMORY_LIMIT
    return limit, dask_worker.state.nthreads


class DaskHornbeamRegressor(_TunedOnCluster, HornbeamRegressor):  # type: ignore[misc]
    """`HornbeamRegressor` for Dask, with the same arguments and the same model.

    The rows of collections must fit in one worker's memory, and those of a `DaskDMatrix` need not.
    It also takes `coll_cfg`, as `train` does.
    """

    _local_kind = HornbeamRegressor

    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.9,
        *,
        validate_features: bool = True,
        base_margin: Any = None,
    ) -> Any:
        """Return a Dask array. See `HornbeamRegressor.predict_interval`."""
        options = {"coverage": coverage, "validate_features": validate_features}
        return self._map("predict_interval", X, base_margin, **options)


class DaskHornbeamClassifier(_TunedOnCluster, ClassifierOnCluster, HornbeamClassifier):  # type: ignore[misc]
    """`HornbeamClassifier` for Dask collections. See `DaskHornbeamRegressor`."""

    _local_kind = HornbeamClassifier
