"""Lazy predictions, one task for each partition."""

import functools
import math
import uuid
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, Future

from .._base.keywords import tolerate_positional
from ..config import config_context
from ..core import Booster, DMatrix
from ._matrix import DaskDMatrix
from ._partitions import client_or_default, is_frame, row_counts, zip_partitions

# Takes a model, rows, and the keywords `base_margin` and `validate_features`.
Scorer = Callable[..., Any]


def _score(scorer: Scorer, model: Any, partition: Mapping[str, Any]) -> Any:
    with config_context(nthread=1):  # Dask runs a task on each of a worker's threads
        return scorer(model, partition["data"], base_margin=partition.get("base_margin"))


def _as_frame(values: Any, index: Any = None) -> Any:
    values = values if isinstance(values, np.ndarray) else values.get()
    index = index.to_pandas() if hasattr(index, "to_pandas") else index  # cuDF's
    if values.ndim == 1:
        return pd.Series(values, index, name="prediction")
    return pd.DataFrame(values, index)


def _score_frame(scorer: Scorer, model: Any, partition: Mapping[str, Any]) -> Any:
    return _as_frame(_score(scorer, model, partition), partition["data"].index)


async def map_rows(
    model: Any, scorer: Scorer, data: Any, base_margin: Any, frames: bool = True
) -> Any:
    """An array or, for a frame and at most two dimensions, a frame with its index."""
    if isinstance(model, Mapping):
        model = model["booster"]
    shared = model
    if isinstance(model, Future):
        model = await model
    else:
        # The model goes in the task graph, so that it survives the loss of any worker.
        shared = dask.delayed(model, name=f"hornbeam-model-{uuid.uuid4().hex}", traverse=False)
    columns = model.num_features() if isinstance(model, Booster) else model.n_features_in_
    no_rows = np.empty((0, columns), np.float32)
    sample = scorer(model, no_rows, base_margin=None, validate_features=False)

    partitions: Sequence[Any]
    counts: Sequence[float]
    if isinstance(data, DaskDMatrix):
        partitions, counts = data._partitions, await data._row_counts()
    else:
        partitions = zip_partitions({"data": data, "base_margin": base_margin})
        counts = row_counts(data)
    if frames and is_frame(data) and sample.ndim <= 2:
        parts = [dask.delayed(_score_frame)(scorer, shared, each) for each in partitions]
        meta = _as_frame(sample, data._meta.index)
        return dd.from_delayed(parts, meta=meta, divisions=data.divisions)
    blocks = [
        da.from_delayed(
            dask.delayed(_score)(scorer, shared, each), (count, *sample.shape[1:]), sample.dtype
        )
        for each, count in zip(partitions, counts)
    ]
    return da.concatenate(blocks, allow_unknown_chunksizes=True)


def _through_matrix(
    matrix: Mapping[str, Any], model: Booster, data: Any, base_margin: Any, **options: Any
) -> Any:
    return model.predict(DMatrix(data, base_margin=base_margin, **matrix), **options)


@tolerate_positional
def predict(
    client: Client | None,
    model: Any,
    data: Any,
    *,
    output_margin: bool = False,
    missing: float = math.nan,
    pred_leaf: bool = False,
    pred_contribs: bool = False,
    approx_contribs: bool = False,
    pred_interactions: bool = False,
    validate_features: bool = True,
    iteration_range: tuple[int, int] = (0, 0),
    strict_shape: bool = False,
) -> Any:
    """`Booster.predict` on each partition of a `DaskDMatrix`, array or frame.

    `model` is a Booster, the result of `train`, or a future of a Booster. `missing` does not apply
    to a `DaskDMatrix`, which has its own.
    """
    matrix: Mapping[str, Any] = {"missing": missing}
    if isinstance(data, DaskDMatrix):
        matrix = {**data._plan.options, **data._plan.columns}
    scorer = functools.partial(
        _through_matrix,
        matrix,
        output_margin=output_margin,
        pred_leaf=pred_leaf,
        pred_contribs=pred_contribs,
        approx_contribs=approx_contribs,
        pred_interactions=pred_interactions,
        validate_features=validate_features,
        iteration_range=iteration_range,
        strict_shape=strict_shape,
    )
    client = client_or_default(client)
    return client.sync(map_rows, model, scorer, data, None)


@tolerate_positional
def inplace_predict(
    client: Client | None,
    model: Any,
    data: Any,
    *,
    iteration_range: tuple[int, int] = (0, 0),
    predict_type: str = "value",
    missing: float = math.nan,
    validate_features: bool = True,
    base_margin: Any = None,
    strict_shape: bool = False,
) -> Any:
    """`Booster.inplace_predict` on each partition of an array or frame. See `predict`."""
    if isinstance(data, DaskDMatrix):
        raise TypeError("inplace_predict takes a Dask array or frame; for a matrix, use predict")
    scorer = functools.partial(
        Booster.inplace_predict,
        iteration_range=iteration_range,
        predict_type=predict_type,
        missing=missing,
        validate_features=validate_features,
        strict_shape=strict_shape,
    )
    client = client_or_default(client)
    return client.sync(map_rows, model, scorer, data, base_margin)
