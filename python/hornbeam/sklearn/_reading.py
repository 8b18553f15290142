"""The part of the self-tuning estimators that reads text columns, as the command line does."""

import weakref
from typing import TYPE_CHECKING, Any

import numpy as np

from .._inputs.records import Record
from .._inputs.sparse import is_sparse_matrix
from .._model.records import TABLE_FORMAT
from ..config import config_context
from ..core import Booster
from ._classifier import loaded
from ._inputs import Rows, checked_features
from ._model import ModelSource, XGBModel, as_booster

if TYPE_CHECKING:
    from ._row_reader import RowReader

# A cache of each booster's reader, with the attribute it was built from. Many categories take time.
_READERS: "weakref.WeakKeyDictionary[Booster, tuple[str | None, RowReader]]" = (
    weakref.WeakKeyDictionary()
)


def _are_numbers(data: Any) -> bool:
    return (isinstance(data, np.ndarray) and data.dtype.kind in "biuf") or is_sparse_matrix(data)


def _needs_no_reading(rows: Rows) -> bool:
    """Whether these are arrays of numbers, with no row of sums. Such rows do not load pyarrow."""
    y = rows["label"]
    if not _are_numbers(rows["data"]) or not _are_numbers(y):
        return False
    if not isinstance(y, np.ndarray) or y.ndim == 0 or len(y) < 2:
        return True
    return not np.any(np.isclose(y[:-1].sum(axis=0), y[-1], rtol=0.01) | np.isnan(y[-1]))


class ReadsText(XGBModel):
    """Comes first among an estimator's bases, so that the others see rows that have been read."""

    def _fit(  # type: ignore[override]
        self, rows: Rows, eval_rows: list[Rows], start: ModelSource, *others: Any
    ) -> None:
        rows, start = dict(rows), loaded(start)
        beside = {"cv": rows.pop("cv", None)}
        with config_context(verbosity=self.verbosity):
            (rows, *eval_rows), reader = self._read_sets([rows, *eval_rows], start)
        if reader is not None:
            beside["time_columns"] = reader.time_columns()
        super()._fit(rows | beside, eval_rows, start, *others)
        if reader is None:
            return
        if start is None:
            reader.store_in(self._booster)
        if any(reader.left_out) and (known := vars(self).get("oof_prediction_")) is not None:
            gaps = [reader.left_out] + [(0, 0)] * (known.ndim - 1)
            self.oof_prediction_ = np.pad(known, gaps, constant_values=np.nan)

    def _read_sets(
        self, sets: list[Rows], start: ModelSource
    ) -> "tuple[list[Rows], RowReader | None]":
        """The model to train further decides how all are read, or else the first set does."""
        sets = [{**rows, "data": checked_features(rows["data"], self)} for rows in sets]
        if all(map(_needs_no_reading, sets)):
            return sets, None
        from ._row_reader import RowReader

        if (booster := as_booster(start)) is not None:
            reader = RowReader.of(booster, start if isinstance(start, XGBModel) else self)
            first = reader.labelled(sets[0], self, is_training=True)
        else:
            reader = RowReader()
            first = reader.learn(sets[0], self)
        return [first, *(reader.labelled(rows, self) for rows in sets[1:])], reader

    def _reader(self) -> "RowReader":
        booster = self.get_booster()
        record, entry = booster.attr(TABLE_FORMAT.name), _READERS.get(booster)
        if entry is None or entry[0] != record:
            from ._row_reader import RowReader

            entry = _READERS[booster] = record, RowReader.of(booster, self)
        return entry[1]

    def _features(self, X: Any) -> Any:
        X = super()._features(X)
        if self.get_booster().attr(TABLE_FORMAT.name) is None and _are_numbers(X):
            return X
        return self._reader().features(X, self)

    def _takes_as_it_is(self, record: Record) -> bool:
        return super()._takes_as_it_is(record) and self._reader().leaves_alone(record)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return scikit-learn's usual score, R² or accuracy, with `y` read as in training."""
        rows = {"data": super()._features(X), "label": y, "weight": sample_weight}
        if not _needs_no_reading(rows):
            with config_context(verbosity=self.verbosity):
                rows = self._reader().labelled(rows, self, reads_features=False)
        return super().score(rows["data"], rows["label"], rows["weight"])
