"""A random sample of rows that go by in batches. It depends on their positions alone."""

from typing import Any

import numpy as np

from ._holdout import scrambled
from ._rows import joined, take


class RowSample:
    """Keeps, in their order, the `size` rows whose positions have the lowest hashes."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._hashes = np.empty(0, dtype=np.int64)
        self.seen = 0
        self.kept: list[Any] = []

    def add(self, rows: int, *fields: Any) -> None:
        """Each field is an array, a table or a CSR matrix of that many rows."""
        before = len(self._hashes)
        hashes = np.append(self._hashes, scrambled(np.arange(self.seen, self.seen + rows)))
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
