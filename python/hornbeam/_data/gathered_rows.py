"""The predictions and fields of all workers, for a custom metric that is exact over them."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._base.environment import current_rank, rows_at
from .._group import gather_each
from .matrix import DMatrix

_FIELDS = ("label", "weight", "base_margin", "label_lower_bound", "label_upper_bound")


def _share_of(predictions: Any, data: DMatrix) -> bytes:
    """Arrays with an entry for each row, and the matrix's place in the whole data."""
    arrays: dict[str, Any] = {
        name: values for name in _FIELDS if (values := data.get_float_info(name)).size > 0
    }
    if (sizes := data.get_group().astype(np.int64)).size > 0:
        arrays["starts_query"] = np.isin(np.arange(data.num_row()), sizes.cumsum() - sizes)
        if "weight" in arrays:
            arrays["weight"] = arrays["weight"].repeat(sizes)
    stream = io.BytesIO()
    np.savez(
        stream,
        predictions=predictions,
        runs=np.array(data._matrix.row_runs(), np.int64).reshape(-1, 2),
        boundary_qids=np.array(data._matrix.boundary_qids(), np.int64).reshape(-1, 2),
        **arrays,
    )
    return stream.getvalue()


def _global_rows(shares: Sequence[Mapping[str, np.ndarray]]) -> list[np.ndarray]:
    numbers, before = [], 0
    for share in shares:
        rows = len(share["predictions"])
        runs = share["runs"] if share["runs"].size > 0 else [(before, rows)]
        numbers.append(np.concatenate([np.arange(first, first + count) for first, count in runs]))
        before += rows
    return numbers


def _rows_within_cut_queries(
    shares: Sequence[Mapping[str, np.ndarray]], numbers: Sequence[np.ndarray]
) -> list[int]:
    """The first row of each range of rows that continues the query of the range before it."""
    runs = sorted(
        (first_row, *qids)
        for share, own in zip(shares, numbers)
        for first_row, qids in zip(own[np.diff(own, prepend=-2) != 1], share["boundary_qids"])
    )
    return [row for (*_, last), (row, first, _) in zip(runs, runs[1:]) if first == last]  # noqa: RUF007


def gathered_rows(predictions: Any, data: DMatrix) -> tuple[Any, DMatrix]:
    """All workers must call this. If they share the rows, the matrix has labels but no features."""
    rank = current_rank()
    if rank is None or rank.size == 1 or data._matrix.by_column:
        return predictions, data
    import scipy.sparse

    messages = gather_each(_share_of(predictions, data))
    shares = [dict(np.load(io.BytesIO(message), allow_pickle=False)) for message in messages]
    if not (shares := [share for share in shares if len(share["predictions"]) > 0]):
        return predictions, data
    numbers = _global_rows(shares)
    order = np.concatenate(numbers).argsort(kind="stable")
    fields = {
        name: np.concatenate([share[name] for share in shares])[order]
        for name in ("predictions", "starts_query", *_FIELDS)
        if name in shares[0]
    }
    if (starts := fields.pop("starts_query", None)) is not None:
        starts[_rows_within_cut_queries(shares, numbers)] = False
        fields["group"] = np.diff(np.flatnonzero(starts), append=len(starts))
        if "weight" in fields:
            fields["weight"] = fields["weight"][starts]
    whole: dict[str, Any] = fields
    with rows_at(()):
        no_values = scipy.sparse.csr_matrix((len(order), data.num_col()), dtype=np.float32)
        return whole.pop("predictions"), DMatrix(no_values, **whole)
