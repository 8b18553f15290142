"""Reads back what a DMatrix holds."""

import numpy as np


def cells(matrix):
    """NaN where missing."""
    present = matrix.get_data().tocoo()
    values = np.full(present.shape, np.nan, dtype=np.float32)
    values[present.row, present.col] = present.data
    return values


def categories(matrix):
    """Each column's categories, or None."""
    columns = matrix.get_categories(export_to_arrow=True).to_arrow() or []
    listed = [None if values is None else values.to_pylist() for _, values in columns]
    return listed or [None] * matrix.num_col()
