"""Whether the rows of some files were duplicated, so that a hold-out must go by content."""

from typing import Any

import numpy as np

from .. import _native
from .._inputs import to_table
from .._training.tuning import given_rows
from ._batches import Rows, joined
from ._sample import RowSample, sample_size, scrambled

# A column that numbers the rows shows it in this many.
_FIRST_ROWS = 1000

# Where more of the repeated rows are alike by chance, holding out all rows of some features would
# hide those features from training, and the score would say little of new rows.
_LEAST_SHARE_OF_COPIES = 0.75


class RowHasher:
    """Hashes each row's features, without any column that only numbers the rows."""

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self._identifiers = _native.identifier_columns(_table(_first_rows(rows)))

    def finds_duplicates(self, columns: int) -> bool:
        """Whether most repeated rows are copies. This takes a pass."""
        # Copies have the same hash, so the sample has all of them or none.
        sample = RowSample(sample_size(columns))
        for batch in self._rows():
            hashes = self.hashes(batch)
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

    def hashes(self, batch: dict[str, Any]) -> np.ndarray:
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
