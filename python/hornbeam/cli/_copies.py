"""A hold-out for files in which rows were copied, so that no copy lies on each side."""

from typing import Any

import numpy as np

from .. import _native
from .._inputs import to_table
from .._tuning import given_rows
from ._batches import Rows, joined
from ._holdout import scrambled
from ._sample import RowSample, sample_size

# A column that numbers the rows shows it in this many.
_FIRST_ROWS = 1000

# Where more of the repeated rows are alike by chance, holding out all rows of some features would
# hide those features from training, and the score would say little of new rows.
_LEAST_SHARE_OF_COPIES = 0.75


class HoldOutByContent:
    """Chooses rows by a hash of their features. Making one takes a pass over the rows."""

    def __init__(self, rows: Rows, columns: int, share: float) -> None:
        self._share = share
        self._identifiers = _native.identifier_columns(_table(_first_rows(rows)))
        # Copies have the same hash, so the sample has all of them or none.
        sample = RowSample(sample_size(columns))
        for batch in rows():
            hashes = self._hashes(batch["data"])
            sample.add(len(hashes), batch["data"], batch["label"], hashes, keys=scrambled(hashes))
        features, labels, hashes = sample.kept
        if self._identifiers:
            features = features.select(np.delete(np.arange(columns), self._identifiers).tolist())
        repeats = len(hashes) - len(set(zip(hashes.tolist(), labels.tolist())))
        self.is_needed = False
        if repeats > 0 and 0 < self._marks(hashes).sum() < len(hashes):
            originals = _native.find_originals(given_rows(features, label=labels))
            copies = int(np.count_nonzero(originals != np.arange(len(originals))))
            self.is_needed = copies >= _LEAST_SHARE_OF_COPIES * repeats

    def marks(self, features: Any) -> np.ndarray:
        """Whether each row is held out."""
        return self._marks(self._hashes(features))

    def _marks(self, hashes: np.ndarray) -> np.ndarray:
        return hashes < self._share * 2.0**64

    def _hashes(self, features: Any) -> np.ndarray:
        return _native.feature_hashes(_table(features), self._identifiers)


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
