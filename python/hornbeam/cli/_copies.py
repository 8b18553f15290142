"""A hold-out for files in which rows were copied, so that no copy lies on each side."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._inputs import to_table
from .._training.tuning import given_rows
from ._batches import Rows, joined
from ._holdout import scrambled, strata_of
from ._sample import RowSample, sample_size

# A column that numbers the rows shows it in this many.
_FIRST_ROWS = 1000

# Where more of the repeated rows are alike by chance, holding out all rows of some features would
# hide those features from training, and the score would say little of new rows.
_LEAST_SHARE_OF_COPIES = 0.75

# Hashes are counted by their first byte, so that only a 256th of them need be kept.
_SHIFT, _BUCKETS = np.uint64(56), 256


class HoldOutByContent:
    """Holds out the rows of each stratum whose features have the lowest hashes."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._identifiers = _native.identifier_columns(_table(_first_rows(rows)))
        self._limits = np.zeros(0, np.uint64)

    def is_needed(self, columns: int) -> bool:
        """Whether most repeated rows are copies. This takes a pass."""
        # Copies have the same hash, so the sample has all of them or none.
        sample = RowSample(sample_size(columns))
        for batch in self._rows():
            hashes = self._hashes(batch)
            sample.add(len(hashes), batch["data"], batch["label"], hashes, keys=scrambled(hashes))
        features, labels, hashes = sample.kept
        repeats = len(hashes) - len(set(zip(hashes.tolist(), labels.tolist())))
        if repeats == 0:
            return False
        if self._identifiers:
            features = features.select(np.delete(np.arange(columns), self._identifiers).tolist())
        originals = _native.find_originals(given_rows(features, label=labels))
        copies = np.count_nonzero(originals != np.arange(len(originals)))
        return bool(copies >= _LEAST_SHARE_OF_COPIES * repeats)

    def choose(self, counts: Sequence[int]) -> bool:
        """Settles on so many rows of each stratum, or fewer where that would part copies.

        Returns whether any row is held out. This takes two passes.
        """
        below = np.zeros((len(counts), _BUCKETS + 1), np.int64)
        for strata, hashes in self._pass(len(counts)):
            np.add.at(below, (strata, (hashes >> _SHIFT).astype(np.intp) + 1), 1)
        below = below.cumsum(axis=1)
        buckets = (below <= np.array(counts)[:, None]).sum(axis=1) - 1
        near: list[list[np.ndarray]] = [[] for _ in counts]
        for strata, hashes in self._pass(len(counts)):
            is_near = (hashes >> _SHIFT).astype(np.intp) == buckets[strata]
            for stratum in np.unique(strata[is_near]):
                near[stratum].append(hashes[is_near & (strata == stratum)])
        self._limits, held_out = np.zeros(len(counts), np.uint64), 0
        for stratum, count in enumerate(counts):
            hashes, before = (
                np.sort(np.concatenate(near[stratum])),
                below[stratum, buckets[stratum]],
            )
            self._limits[stratum] = hashes[count - before]
            held_out += before + np.searchsorted(hashes, self._limits[stratum])
        return bool(held_out > 0)

    def marks(self, batch: dict[str, Any]) -> np.ndarray:
        """Whether each row is held out."""
        return self._hashes(batch) < self._limits[strata_of(batch, len(self._limits))]

    def _pass(self, strata: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        return ((strata_of(batch, strata), self._hashes(batch)) for batch in self._rows())

    def _hashes(self, batch: dict[str, Any]) -> np.ndarray:
        return _native.feature_hashes(_table(batch["data"]), self._identifiers)


def _table(features: Any) -> _native.Table:
    return to_table(features, check_precision=False)


def _first_rows(rows: Rows) -> Any:
    parts, count = [], 0
    for batch in rows():
        parts.append(batch["data"][: _FIRST_ROWS - count])
        count += len(batch["label"])
        if count >= _FIRST_ROWS:
            break
    return joined(parts)
