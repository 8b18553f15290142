"""Iterators and limits that the tests of batched and paged data share."""

import functools
import re

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.core import XGBoostError


class Batches(hb.DataIter):
    """`batches` is a list of the keywords of each, or a function that gives those of one pass."""

    def __init__(self, batches, **options):
        super().__init__(**options)
        self.batches = batches
        self.passes = 0

    def reset(self):
        self.remaining = None

    def next(self, input_data):
        if self.remaining is None:
            self.passes += 1
            self.remaining = iter(self.batches() if callable(self.batches) else self.batches)
        for batch in self.remaining:
            input_data(**batch)
            return True
        return False


def cut(size, **arrays):
    starts = range(0, arrays["data"].shape[0], size)
    return Batches([{name: a[i : i + size] for name, a in arrays.items()} for i in starts])


def limit_named_by(make):
    with pytest.raises(XGBoostError, match="memory_limit .* too small") as refusal:
        make()
    return re.search(r"at least (\d+MiB)", str(refusal.value))[1]


@functools.cache
def smallest_limit():
    """It grows with the number of cores."""
    return limit_named_by(lambda: hb.ExtMemQuantileDMatrix(np.ones((1, 1)), memory_limit=1))
