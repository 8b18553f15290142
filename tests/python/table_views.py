"""Ways into and out of a DMatrix, for the tests of inputs."""

import numpy as np


class DLPackOnly:
    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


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
