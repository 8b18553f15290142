"""The self-tuning estimators, which train on one worker and predict on all."""

import asyncio
import functools
import threading
import uuid
from typing import Any, TypeVar

import dask
import dask.array as da
import dask.dataframe as dd
import distributed
from dask.sizeof import sizeof
from distributed import KilledWorker

from .._base.warnings import warn
from .._cluster.job import LIMITS
from .._cluster.tuning import require_room
from .._group import WorkerLost
from ..config import config_context
from ..core import XGBoostError
from ..sklearn import HornbeamClassifier, HornbeamRegressor
from ..sklearn._classifier import loaded
from ..sklearn._reading import ReadsText
from ._estimators import ClassifierOnCluster, OnCluster
from ._partitions import is_frame, zip_partitions
from ._results import POLL_SECONDS, result_on
from ._train import until_interrupted

_Self = TypeVar("_Self", bound="_TunedOnOneWorker")
_FOR_SEVERAL_WORKERS = ("checkpoint_dir", "checkpoint_interval", "coll_cfg", *LIMITS)


class _Joined:
    """Stands for a collection, whose partitions are a range of those that the task receives."""

    def __init__(self, start: int, stop: int) -> None:
        self.start, self.stop = start, stop

    def among(self, partitions: tuple[Any, ...]) -> Any:
        own = partitions[self.start : self.stop]
        own = tuple(part for part in own if part.shape[0] > 0) or own[:1]
        if hasattr(own[0], "iloc"):
            return dd.dispatch.concat(list(own), uniform=True)
        return da.core.concatenate_lookup.dispatch(type(own[0]))(own, axis=0)


def _replacing(value: Any, replace: Any) -> Any:
    """Looks into the lists and pairs of `eval_set` too."""
    if type(value) in (list, tuple):
        return type(value)(_replacing(each, replace) for each in value)
    return replace(value)


class _Fit:
    """A call of `fit`. Dask would look into a function's own arguments for keys."""

    def __init__(self, estimator: Any, arguments: dict[str, Any]) -> None:
        self.estimator, self.arguments = estimator, arguments

    def __call__(self, *partitions: Any) -> Any:
        def joined(value: Any) -> Any:
            return value.among(partitions) if isinstance(value, _Joined) else value

        arguments = {name: _replacing(value, joined) for name, value in self.arguments.items()}
        with config_context(nthread=distributed.get_worker().state.nthreads):
            return self.estimator.fit(**arguments)


class _TunedOnOneWorker(OnCluster):
    def fit(
        self: _Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        **others: Any,
    ) -> _Self:
        """Takes the arguments of `HornbeamRegressor.fit`, with Dask collections for the rows.

        They are all sent to the worker that has the most memory, which then trains with all its
        threads. If it is lost, training starts again on another.
        """
        name = type(self).__name__
        if given := [each for each in _FOR_SEVERAL_WORKERS if each in self._kwargs]:
            raise XGBoostError(f"{name} trains in one worker's memory, so it takes no {given[0]}")
        if not is_frame(X) and not isinstance(X, da.Array):
            raise TypeError(f"X must be a Dask array or frame, not {type(X).__name__}")
        arguments = {"X": X, "y": y, "sample_weight": sample_weight, "groups": groups, **others}
        arguments["xgb_model"] = loaded(others.get("xgb_model"))  # the worker may lack the file
        fit = functools.partial(self._fit_on_worker, arguments)
        self._fitting = until_interrupted(self.client, fit)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return scikit-learn's usual score. The predictions and `y` are brought to the client."""
        # ReadsText would read `X` itself, which only the workers can.
        return float(super(ReadsText, self).score(X, y, sample_weight))  # type: ignore[misc]

    async def _fit_on_worker(self, arguments: dict[str, Any], interrupted: threading.Event) -> None:
        client = self.client
        delayed: list[Any] = []

        def deferred(value: Any) -> Any:
            if not is_frame(value) and not isinstance(value, da.Array):
                return value._local() if isinstance(value, OnCluster) else value
            start = len(delayed)
            delayed.extend(each["data"] for each in zip_partitions({"data": value}))
            return _Joined(start, len(delayed))

        fit = _Fit(self._local(), {name: _replacing(v, deferred) for name, v in arguments.items()})
        futures = client.compute([*delayed, *map(dask.delayed(sizeof), delayed)])
        partitions, sizes = futures[: len(delayed)], futures[len(delayed) :]
        row_bytes = sum(await client.gather(sizes, asynchronous=True))
        lost: set[str] = set()
        while True:
            worker = await self._largest_worker(row_bytes, interrupted)
            task = client.submit(
                fit, *partitions, key=f"hornbeam-{uuid.uuid4().hex}", workers=[worker], retries=0
            )
            try:
                fitted = await result_on(client, worker, task, interrupted)
                break
            except (WorkerLost, KilledWorker):
                if lost:
                    raise WorkerLost(
                        f"the workers {lost.pop()} and {worker} died in turn while they tuned; "
                        "the rows may be too many for one worker's memory"
                    ) from None
                lost.add(worker)
                warn(f"the worker {worker} died; training starts again on another")
            finally:
                await client.cancel([task], asynchronous=True)
        own = {name: vars(self)[name] for name in ("_client", "_fitting") if name in vars(self)}
        given = {name: getattr(self, name) for name in ("callbacks", "cv")}
        self.__dict__.clear()
        self.__dict__.update(vars(fitted), **given, **own)

    async def _largest_worker(self, row_bytes: int, interrupted: threading.Event) -> str:
        ask = functools.partial(self.client.run, on_error="ignore", asynchronous=True)
        while not (sizes := await ask(_size_of_worker)):  # the only worker is being restarted
            if interrupted.is_set():
                raise XGBoostError("the job was cancelled")
            await asyncio.sleep(POLL_SECONDS)
        worker = max(sorted(sizes), key=sizes.get)
        require_room(type(self).__name__, row_bytes, sizes[worker][0], f"the largest, {worker},")
        return str(worker)


def _size_of_worker(dask_worker: Any) -> tuple[float, int]:
    limit = dask_worker.memory_manager.memory_limit or distributed.system.MEMORY_LIMIT
    return limit, dask_worker.state.nthreads


class DaskHornbeamRegressor(_TunedOnOneWorker, HornbeamRegressor):  # type: ignore[misc]
    """`HornbeamRegressor` for Dask collections, with the same arguments and the same model.

    Training is not distributed: all rows must fit in one worker's memory. Prediction is.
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


class DaskHornbeamClassifier(_TunedOnOneWorker, ClassifierOnCluster, HornbeamClassifier):  # type: ignore[misc]
    """`HornbeamClassifier` for Dask collections. See `DaskHornbeamRegressor`."""

    _local_kind = HornbeamClassifier
