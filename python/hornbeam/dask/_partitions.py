"""Dask's collections as lists of row partitions."""

from collections.abc import Mapping
from typing import Any

import dask.array as da
import dask.dataframe as dd
from distributed import Client, get_client

from ..core import XGBoostError


def client_or_default(client: Client | None) -> Client:
    if client is not None and not isinstance(client, Client):
        raise TypeError(f"client must be a distributed.Client or None, not {type(client).__name__}")
    return get_client() if client is None else client


def is_frame(collection: Any) -> bool:
    return isinstance(collection, dd.DataFrame | dd.Series)


def row_counts(collection: Any) -> tuple[float, ...]:
    """Of each partition; NaN where unknown."""
    return (
        (float("nan"),) * collection.npartitions if is_frame(collection) else collection.chunks[0]
    )


def _are_known(counts: tuple[float, ...]) -> bool:
    return all(count == count for count in counts)


def _partitions_of(collection: Any, like: Any) -> list[Any]:
    if is_frame(collection):
        return list(collection.to_delayed())
    chunks: dict[int, Any] = dict.fromkeys(range(1, collection.ndim), -1)
    own, wanted = row_counts(collection), row_counts(like)
    if _are_known(own) and _are_known(wanted) and sum(own) == sum(wanted):
        chunks[0] = wanted
    return list(collection.rechunk(chunks).to_delayed().ravel())


def zip_partitions(fields: Mapping[str, Any]) -> list[dict[str, Any]]:
    """For each partition of "data", the delayed parts of all fields that are not None."""
    given = {
        name: values for name, values in fields.items() if values is not None or name == "data"
    }
    for name, values in given.items():
        if not is_frame(values) and not isinstance(values, da.Array):
            raise TypeError(f"{name} must be a Dask array or frame, not {type(values).__name__}")
    parts = {name: _partitions_of(values, given["data"]) for name, values in given.items()}
    for name, own in parts.items():
        if len(own) != len(parts["data"]):
            raise XGBoostError(
                f"{name} has {len(own)} partitions, but data has {len(parts['data'])}:"
                " partition them alike"
            )
    return [dict(zip(parts, row)) for row in zip(*parts.values())]
