"""Keeps a plain model from depending on the origin of its label or of a column."""

from collections.abc import Iterator
from typing import Any

from .. import _native
from .._inputs import to_table
from .._settings import as_settings
from .._tuning import given_rows
from ..core import Booster
from ._batches import Rows
from ._sample import RowSample, sample_size


class Rescaling:
    """Is chosen from a sample of the training rows, which takes a pass over them."""

    def __init__(
        self, rows: Rows, columns: int, parameters: list[tuple[str, Any]], portable: bool
    ) -> None:
        sample = RowSample(sample_size(columns))
        for batch in rows():
            sample.add(len(batch["label"]), batch["data"], batch["label"])
        features, labels = sample.kept
        given = given_rows(features, label=labels)
        settings = as_settings(parameters, given[0].feature_names)
        self._engine = _native.Rescaling(given, settings, portable)

    def applied_to(self, rows: Rows) -> Rows:
        def rescaled() -> Iterator[dict[str, Any]]:
            for batch in rows():
                features = self._engine.read(to_table(batch["data"], check_precision=False))
                yield batch | {"data": features, "label": batch["label"] - self._engine.origin()}

        return rescaled

    def restore(self, model: Booster) -> None:
        self._engine.restore(model._engine)
