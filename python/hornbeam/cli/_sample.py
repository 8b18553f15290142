"""A random sample of rows that go by in batches. How they are batched plays no part."""

from typing import Any

import numpy as np

from ._batches import joined, take


def sample_size(columns: int) -> int:
    """Enough rows to choose bins by, if their values fit in a few megabytes."""
    return min(50_000, max(1000, 500_000 // columns))


def scrambled(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output for each key, less a bit so that it is not negative."""
    bits = (keys.astype(np.uint64) + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    return (bits >> np.uint64(1)).astype(np.int64)


class RowSample:
    """Keeps, in their order, the `size` rows with the lowest keys: by default, random ones."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._hashes = np.empty(0, dtype=np.int64)
        self.seen = 0
        self.kept: list[Any] = []

    def add(self, rows: int, *fields: Any, keys: np.ndarray | None = None) -> None:
        """Each field is an array, a table or a CSR matrix of that many rows."""
        before = len(self._hashes)
        keys = scrambled(np.arange(self.seen, self.seen + rows)) if keys is None else keys
        hashes = np.append(self._hashes, keys)
        self.seen += rows
        chosen = np.sort(np.argsort(hashes, kind="stable")[: self._size])
        old, new = chosen[chosen < before], chosen[chosen >= before] - before
        if len(new) == 0:
            return
        self._hashes = hashes[chosen]
        added = [take(field, new) for field in fields]
        self.kept = [
            joined([take(kept, old), more]) for kept, more in zip(self.kept, added)
        ] or added
