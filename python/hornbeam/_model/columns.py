"""Rows as a model sees them: its own columns, in its order, with its codes for categories."""

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._data.matrix import DMatrix
from .._inputs.categories import categories_by_column
from .booster import BoosterBase

_MOST_CODES = 2**24


class ModelColumns:
    """`values` is a float32 matrix, with NaN for missing values and unknown categories."""

    def __init__(self, booster: BoosterBase, data: DMatrix | _native.Table, by_name: bool) -> None:
        self._model = booster._engine
        self._rows = data._matrix if isinstance(data, DMatrix) else data
        self.values = _native.values_for_model(
            self._model, self._rows, by_name, current_environment()
        )
        columns = booster.num_features()
        known_names, given_names = booster.feature_names, self._rows.feature_names
        self._positions = list(range(columns))
        if by_name and known_names and given_names:
            self._positions = self._model.info().positions_among(given_names)
        is_named_by_data = not known_names and len(given_names) == columns
        self.names = given_names if is_named_by_data else self._model.shown_names("")

    def with_category_names(self, missing: str) -> np.ndarray | None:
        """`values` as objects, with categories as text. None if there are no categories."""
        by_value = set(_native.columns_with_dictionaries(self._model))
        given = categories_by_column(self._rows)
        spelt: dict[int, np.ndarray] = {}
        for column, position in enumerate(self._positions):
            if column not in by_value and position not in given:
                continue
            numbers = self.values[:, column]
            codes = np.where((numbers >= 0) & (numbers < _MOST_CODES), numbers, -1).astype(int)
            used, places = np.unique(codes, return_inverse=True)
            if column in by_value:
                texts = _native.category_texts(self._model, column, used.tolist())
            else:
                texts = [None if code < 0 else str(given[position][code]) for code in used]
            shown = [missing if text is None else text for text in texts]
            spelt[column] = np.array(shown, dtype=object)[places]
        if not spelt:
            return None
        cells = self.values.astype(object)
        for column, each in spelt.items():
            cells[:, column] = each
        return cells
