"""The scikit-learn estimators, on Dask collections."""

import functools
import os
import threading
from collections.abc import Generator
from typing import Any

import dask
import numpy as np
from distributed import Client

from .._base.keywords import tolerate_positional
from .._base.urls import Url, concealed
from .._cluster.job import LIMITS
from .._cluster.recovery import checkpoint_in
from ..collective import Config
from ..sklearn import XGBClassifier, XGBModel, XGBRanker, XGBRegressor
from ..sklearn._classifier import _classes_to_train, loaded, with_codes
from ..sklearn._forests import _Forest
from ..sklearn._inputs import Rows, checked_target, on_gpu
from ..sklearn._labels import array_module, encode, label_array
from ..sklearn._model import ModelSource
from ..sklearn._parameters import show_inherited_arguments
from ._group import until_interrupted
from ._matrix import DaskDMatrix
from ._partitions import client_or_default, is_frame, zip_partitions
from ._predict import map_rows
from ._train import driver_for

_CLUSTER_ONLY = ("allow_group_split", "checkpoint_dir", "checkpoint_interval", "coll_cfg", *LIMITS)


def _on_partition(method: str, model: Any, data: Any, base_margin: Any, **options: Any) -> Any:
    if method == "apply":
        return model.apply(data, options["iteration_range"])
    return getattr(model, method)(data, base_margin=base_margin, **options)


class OnCluster(XGBModel):
    """An estimator with a client, which predicts for each partition where that lies."""

    _client: Client | None = None
    _fitting: Any = None
    _local_kind: type[XGBModel] = XGBModel

    @property
    def client(self) -> Client:
        """The client in use: the default one, unless another is assigned."""
        return client_or_default(self._client)

    @client.setter
    def client(self, client: Client | None) -> None:
        self._client = client

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return {name: value for name, value in state.items() if name not in ("_client", "_fitting")}

    def __await__(self) -> Generator[Any, None, Any]:
        fitting, self._fitting = self._fitting, None
        if fitting is not None:
            yield from fitting.__await__()
        return self

    def _local(self) -> Any:
        local = self._local_kind()
        local.__setstate__(self.__getstate__())
        return local

    def _map(self, method: str, X: Any, base_margin: Any = None, **options: Any) -> Any:
        self.get_booster()
        scorer = functools.partial(_on_partition, method, **options)
        return self.client.sync(map_rows, self._local(), scorer, X, base_margin, False)

    @tolerate_positional
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return a Dask array. See `XGBModel.predict`."""
        return self._map(
            "predict",
            X,
            base_margin,
            output_margin=output_margin,
            validate_features=validate_features,
            iteration_range=iteration_range,
        )

    def apply(self, X: Any, iteration_range: tuple[int, int] | None = None) -> Any:
        """Return a Dask array. See `XGBModel.apply`."""
        return self._map("apply", X, iteration_range=iteration_range)


class ClassifierOnCluster(OnCluster):
    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return a Dask array. See `XGBClassifier.predict_proba`."""
        return self._map(
            "predict_proba",
            X,
            base_margin,
            validate_features=validate_features,
            iteration_range=iteration_range,
        )


class DaskScikitLearnBase(OnCluster):
    """Base class of the estimators for Dask. They take and return Dask collections.

    The arguments are those of `XGBModel`, and these of `train` and `DaskDMatrix`: `coll_cfg`,
    `checkpoint_dir`, `checkpoint_interval`, `memory_limit`, `device_memory_limit` and `cache_dir`.
    With an asynchronous client, await what `fit` and `predict` return.
    """

    @tolerate_positional
    def __init__(
        self,
        *,
        coll_cfg: Config | None = None,
        checkpoint_dir: str | os.PathLike[str] | None = None,
        checkpoint_interval: int = 10,
        memory_limit: int | str | None = None,
        device_memory_limit: int | str | None = None,
        cache_dir: str | os.PathLike[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.coll_cfg = coll_cfg
        self.checkpoint_dir = checkpoint_dir
        self.checkpoint_interval = checkpoint_interval
        self.memory_limit = memory_limit
        self.device_memory_limit = device_memory_limit
        self.cache_dir = cache_dir

    def __setattr__(self, name: str, value: Any) -> None:
        super().__setattr__(name, concealed(value) if name == "checkpoint_dir" else value)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        if isinstance(self.checkpoint_dir, Url) and self.__sklearn_is_fitted__():
            state["checkpoint_dir"] = str(self.checkpoint_dir)  # a model holds no credentials
        return state

    def get_xgb_params(self) -> dict[str, Any]:
        params = super().get_xgb_params()
        return {name: value for name, value in params.items() if name not in _CLUSTER_ONLY}

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        params: dict[str, Any] | None = None,
    ) -> None:
        for each in (rows, *eval_rows):
            checked_target(each["label"], self)
        fit = functools.partial(
            self._fit_on_cluster, rows, eval_rows, start, verbose, feature_weights
        )
        self._fitting = until_interrupted(self.client, fit)

    async def _fit_on_cluster(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        interrupted: threading.Event,
        params: dict[str, Any] | None = None,
    ) -> None:
        names = ("missing", "feature_types", "enable_categorical", *LIMITS)
        options = {name: getattr(self, name) for name in names}
        params = self.get_xgb_params() if params is None else params
        result = await driver_for(
            self.client,
            self.coll_cfg,
            checkpoint=checkpoint_in(self.checkpoint_dir, self.checkpoint_interval),
            **self._training_arguments(params, start, verbose),
            **self._data_arguments(
                rows,
                eval_rows,
                feature_weights,
                lambda each, _: DaskDMatrix(self.client, **each, **options),
            ),
        ).run(interrupted)
        self._take_result(**result)


@show_inherited_arguments
class DaskXGBRegressor(DaskScikitLearnBase, XGBRegressor):
    """`XGBRegressor` on a cluster. See `DaskScikitLearnBase`."""

    _local_kind = XGBRegressor


def _distinct_labels(partition: Any) -> np.ndarray:
    labels = label_array(partition)
    if labels.dtype.kind == "O":
        return np.fromiter(set(labels.flat), dtype=object)
    distinct = array_module(labels).unique(labels)
    return np.asarray(distinct.get() if on_gpu(distinct) else distinct)


def _codes_of(partition: Any, classes: np.ndarray) -> Any:
    return encode(label_array(partition), classes, "a partition")


def _coded(y: Any, classes: np.ndarray) -> Any:
    meta = np.empty((0,) * y.ndim, np.float32)
    labels = (
        y.map_partitions(np.asarray)
        if is_frame(y)
        else y.rechunk(dict.fromkeys(range(1, y.ndim), -1))
    )
    return labels.map_blocks(lambda part: _codes_of(part, classes).reshape(part.shape), meta=meta)


@show_inherited_arguments
class DaskXGBClassifier(DaskScikitLearnBase, ClassifierOnCluster, XGBClassifier):
    """`XGBClassifier` on a cluster. See `DaskScikitLearnBase`."""

    _local_kind = XGBClassifier

    async def _fit_on_cluster(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        interrupted: threading.Event,
        params: dict[str, Any] | None = None,
    ) -> None:
        start = loaded(start)
        y = rows["label"]
        partitions = zip_partitions({"data": rows["data"], "y": y})
        distinct = [dask.delayed(_distinct_labels)(each["y"]) for each in partitions]
        found = np.concatenate(
            await self.client.gather(self.client.compute(distinct), asynchronous=True)
        )
        # Twice, because labels that are all distinct would be taken for a numeric target.
        classes = _classes_to_train(np.tile(found, 2), start)
        task = self._task_for(classes, several_columns=y.ndim == 2 and y.shape[1] > 1)
        coded = with_codes(rows, eval_rows, lambda labels: _coded(labels, classes))
        await super()._fit_on_cluster(*coded, start, verbose, feature_weights, interrupted, task)
        self._take_classes(classes)


@show_inherited_arguments
class DaskXGBRanker(DaskScikitLearnBase, XGBRanker):
    """`XGBRanker` on a cluster. See `DaskScikitLearnBase`.

    Queries come as `qid` or as a column of that name, and `sample_weight` gives each row the weight
    of its query. A query may span partitions, so `allow_group_split` has no effect.
    """

    _local_kind = XGBRanker

    @tolerate_positional
    def __init__(self, *, allow_group_split: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.allow_group_split = allow_group_split

    @staticmethod
    def _split_off_qid(X: Any) -> tuple[Any, Any]:
        if is_frame(X) and "qid" in X.columns:
            return X.drop(columns="qid"), X["qid"]
        return X, None

    def _map(self, method: str, X: Any, base_margin: Any = None, **options: Any) -> Any:
        return super()._map(method, self._split_off_qid(X)[0], base_margin, **options)

    def score(self, X: Any, y: Any) -> float:
        """Not offered, since it would bring all rows to one process."""
        raise NotImplementedError("to score a ranker on a cluster, give fit an eval_set")


@show_inherited_arguments
class DaskXGBRFRegressor(_Forest, DaskXGBRegressor):
    """`XGBRFRegressor` on a cluster. See `DaskScikitLearnBase`."""


@show_inherited_arguments
class DaskXGBRFClassifier(_Forest, DaskXGBClassifier):
    """`XGBRFClassifier` on a cluster. See `DaskScikitLearnBase`."""
