"""Matrices whose partitions lie on the workers."""

import dataclasses
from collections.abc import Generator, Sequence
from typing import Any

import dask
from distributed import Client

from .._base.keywords import tolerate_positional
from .._cluster.job import MatrixPlan
from .._data.arguments import FeatureTypes, is_split_by_column
from .._data.paging import Path, Size
from ..core import XGBoostError
from ._column_chunks import ColumnChunks
from ._partitions import client_or_default, is_frame, zip_partitions


def _count_rows(partition: dict[str, Any]) -> int:
    return int(partition["data"].shape[0])


class DaskDMatrix:
    """Dask arrays or frames, computed and kept on the workers until the matrix is dropped.

    The arguments are those of `DMatrix`, with a Dask collection for everything that has a value per
    row, all partitioned alike. With `qid`, `weight` gives each row the weight of its query. The
    limits apply to each worker, which then keeps its bins on its disk. With
    `data_split_mode=1`, each worker trains on all rows of some of an array's column chunks.
    """

    @tolerate_positional
    def __init__(
        self,
        client: Client | None,
        data: Any,
        label: Any = None,
        *,
        weight: Any = None,
        base_margin: Any = None,
        missing: float | None = None,
        silent: bool = False,
        feature_names: Sequence[str] | None = None,
        feature_types: FeatureTypes | None = None,
        group: Any = None,
        qid: Any = None,
        label_lower_bound: Any = None,
        label_upper_bound: Any = None,
        feature_weights: Any = None,
        enable_categorical: bool = True,
        data_split_mode: int = 0,
        memory_limit: Size | None = None,
        device_memory_limit: Size | None = None,
        cache_dir: Path | None = None,
    ) -> None:
        by_column = is_split_by_column(data_split_mode)
        if group is not None:
            raise XGBoostError("group sizes cannot be partitioned with the rows: give qid instead")
        client = client_or_default(client)
        partitions = zip_partitions(
            {
                "data": data,
                "label": label,
                "weight": weight,
                "base_margin": base_margin,
                "qid": qid,
                "label_lower_bound": label_lower_bound,
                "label_upper_bound": label_upper_bound,
            }
        )
        if data.ndim != 2:
            raise XGBoostError(f"data must have rows and columns, not {data.ndim} dimensions")
        limits = {
            "memory_limit": memory_limit,
            "device_memory_limit": device_memory_limit,
            "cache_dir": cache_dir,
        }
        if dask.is_dask_collection(feature_weights):
            feature_weights = feature_weights.compute(scheduler="sync")
        self._plan = MatrixPlan(
            {"missing": missing, "enable_categorical": enable_categorical},
            {
                "feature_names": feature_names,
                "feature_types": feature_types,
                "feature_weights": feature_weights,
            },
            {name: value for name, value in limits.items() if value is not None},
        )
        self._columns = len(data.columns) if is_frame(data) else data.shape[1]
        self._client = client
        self._column_chunks = ColumnChunks(client, data, partitions) if by_column else None
        if chunks := self._column_chunks:
            self._partitions, self._counts = chunks.whole_rows(), chunks.counts
        else:
            zipped = [*map(dask.delayed(dict), partitions)]
            futures = client.compute([*zipped, *map(dask.delayed(_count_rows), zipped)])
            self._partitions, self._counts = futures[: len(zipped)], futures[len(zipped) :]
        if not client.asynchronous:
            client.sync(self._row_counts)

    async def _row_counts(self) -> list[int]:
        return list(await self._client.gather(self._counts, asynchronous=True))

    def __await__(self) -> Generator[Any, None, "DaskDMatrix"]:
        yield from self._row_counts().__await__()
        return self

    def num_col(self) -> int:
        return int(self._columns)


class DaskQuantileDMatrix(DaskDMatrix):
    """A `DaskDMatrix` with `QuantileDMatrix`'s arguments `max_bin` and `ref`.

    Both kinds are binned as they are read, and an evaluation set always takes the bins of the
    training set.
    """

    @tolerate_positional
    def __init__(
        self,
        client: Client | None,
        data: Any,
        label: Any = None,
        *,
        max_bin: int | None = None,
        ref: DaskDMatrix | None = None,
        max_quantile_batches: int | None = None,
        **kwargs: Any,
    ) -> None:
        if ref is not None and not isinstance(ref, DaskDMatrix):
            raise TypeError(f"ref must be a DaskDMatrix, not {type(ref).__name__}")
        super().__init__(client, data, label, **kwargs)
        self._plan = dataclasses.replace(self._plan, max_bin=max_bin)
