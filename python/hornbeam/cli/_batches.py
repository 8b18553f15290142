"""Batches of rows, whose parts are NumPy arrays, Arrow tables or CSR matrices."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from .._native import Table
from ..core import DMatrix

# Starts a pass, which gives each batch as the keywords of a DMatrix.
Rows = Callable[[], Iterator[dict[str, Any]]]


def sliceable(features: Any) -> Any:
    """A batch's features as an Arrow table or a CSR matrix."""
    return DMatrix(features).get_data() if isinstance(features, Table) else features


def take(values: Any, rows: np.ndarray) -> Any:
    return values.take(rows) if isinstance(values, pa.Table) else values[rows]


def joined(parts: list[Any]) -> Any:
    if isinstance(parts[0], pa.Table):
        return pa.concat_tables(parts)
    if isinstance(parts[0], np.ndarray):
        return np.concatenate(parts)
    import scipy.sparse

    return scipy.sparse.vstack(parts, format="csr")


def as_one_batch(rows: Rows) -> Rows:
    """The same rows, read once and kept."""
    batches = list(rows())
    whole = {key: joined([batch[key] for batch in batches]) for key in batches[0]}
    return lambda: iter([whole])
