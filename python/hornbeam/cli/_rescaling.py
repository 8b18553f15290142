"""Shifts values that lie far from zero and finds a lone outlying label, for plain training."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._base.parameters import as_settings
from .._base.warnings import warn
from .._inputs import to_table
from .._training.tuning import given_rows
from ..core import Booster
from ._batches import Rows, take
from ._sample import RowSample, sample_size

# A sample would miss the highest and lowest labels, so this many of each are kept beside it.
_END_LABELS = 20


class Rescaling:
    """Chooses the shifts from a sample, which takes one pass over the rows."""

    def __init__(
        self, parts: Sequence[Rows], columns: int, parameters: list[tuple[str, Any]], portable: bool
    ) -> None:
        sample, ends, has_weights = RowSample(sample_size(columns)), np.empty(0), False
        has_offsets = False
        for number, rows in enumerate(parts):
            for batch in rows():
                if number == 0:
                    sample.add(len(batch["label"]), batch["data"], batch["label"])
                ends = np.sort(np.append(ends, batch["label"]))
                ends = np.delete(ends, slice(_END_LABELS, -_END_LABELS))
                has_weights |= "weight" in batch or "qid" in batch or "base_margin" in batch
                has_offsets |= "base_margin" in batch
        if has_offsets:  # they replace the intercept, which would hold the labels' origin
            parameters = [*parameters, ("boost_from_average", "0")]
        features, labels = sample.kept
        given = given_rows(features, label=labels)
        settings = as_settings(parameters, lambda: given[0].feature_names)
        self._engine = _native.Rescaling(given, settings, portable)

        lowest, highest = np.array_split(ends, 2)
        middle = labels[(labels >= lowest[-1]) & (labels <= highest.min(initial=np.inf))]
        # A large label may be balanced by a small weight.
        self._outlier = None if has_weights else self._engine.lone_outlier([*ends, *middle])
        if self._outlier is not None:
            warn(f"the label {self._outlier:g} lies far beyond all others, so its row is left out")

    def applied_to(self, rows: Rows) -> Rows:
        def rescaled() -> Iterator[dict[str, Any]]:
            for batch in rows():
                if self._outlier is not None and self._outlier in batch["label"]:
                    kept = np.flatnonzero(batch["label"] != self._outlier)
                    batch = {name: take(values, kept) for name, values in batch.items()}
                features = self._engine.read(to_table(batch["data"], check_precision=False))
                yield batch | {"data": features, "label": batch["label"] - self._engine.origin()}

        return rescaled

    def restore(self, model: Booster) -> None:
        self._engine.restore(model._engine)
