"""SciPy's and CuPy's sparse matrices, which are never changed."""

from contextlib import suppress
from typing import Any

import numpy as np

from .._base.environment import current_environment
from .._native import Table, XGBoostError
from .arrays import as_array, readable
from .libraries import is_sparse


def is_sparse_matrix(data: Any) -> bool:
    return is_sparse(data, "scipy.sparse") or is_sparse(data, "cupyx.scipy.sparse")


def sparse_table(matrix: Any, missing: float, nthread: int | None) -> Table:
    """Repeated entries are added up, as the matrix's own library reads them."""
    if len(matrix.shape) != 2:
        raise ValueError("Please reshape the sparse data into a 2-dimensional matrix")
    environment = current_environment(nthread)

    def from_scipy(rows: Any) -> Table:
        starts = np.ascontiguousarray(rows.indptr, dtype=np.int64)
        columns = np.ascontiguousarray(rows.indices, dtype=np.int32)
        values = readable(rows.data)
        return Table.from_sparse(starts, columns, values, rows.shape[1], missing, environment)

    if is_sparse(matrix, "scipy.sparse"):
        if _has_the_engines_layout(matrix):
            # The engine validates far faster. SciPy only repairs or reports what it refuses.
            with suppress(XGBoostError):
                return from_scipy(matrix)
        return from_scipy(_ordered(_checked_scipy_rows(matrix)))
    rows = _ordered(_checked_cupy_rows(matrix))
    return Table.from_sparse(
        as_array(rows.indptr.astype("int64")),
        as_array(rows.indices.astype("int32", order="C", copy=False)),
        as_array(rows.data),
        rows.shape[1],
        missing,
        environment,
    )


def _has_the_engines_layout(matrix: Any) -> bool:
    return (
        matrix.format == "csr"
        and matrix.indices.dtype == np.int32
        and matrix.indices.shape == matrix.data.shape == (matrix.data.size,)
        and matrix.indptr.shape == (matrix.shape[0] + 1,)
        and matrix.indptr[0] == 0
    )


def _ordered(rows: Any) -> Any:
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows


def _checked_scipy_rows(matrix: Any) -> Any:
    """A new CSR object. SciPy's conversions trust indices, and it caches whether they ascend."""
    import scipy.sparse

    if matrix.format not in ("csr", "csc"):
        entries = matrix.tocoo()
        parts = (readable(entries.data), (entries.row, entries.col))
        return scipy.sparse.coo_array(parts, shape=matrix.shape).tocsr()
    build = scipy.sparse.csr_array if matrix.format == "csr" else scipy.sparse.csc_array
    fresh = build((readable(matrix.data), matrix.indices, matrix.indptr), shape=matrix.shape)
    try:
        fresh.check_format(full_check=True)
    except ValueError as error:
        raise ValueError(f"the sparse matrix is damaged: {error}") from None
    return fresh.tocsr()


def _checked_cupy_rows(matrix: Any) -> Any:
    import cupyx.scipy.sparse

    rows = matrix if matrix.format == "csr" else matrix.copy().tocsr()
    starts, columns = rows.indptr, rows.indices
    if starts[0] != 0 or starts[-1] > columns.size or (starts[1:] < starts[:-1]).any():
        raise ValueError("the sparse matrix is damaged: its row offsets are out of order")
    if columns.size > 0 and (columns.min() < 0 or columns.max() >= rows.shape[1]):
        raise ValueError("the sparse matrix is damaged: it has column indices out of range")
    return cupyx.scipy.sparse.csr_matrix((rows.data, columns, starts), shape=rows.shape)
