"""Rows as a model sees them: its own columns, in its order, with its codes for categories."""

from typing import Any

import numpy as np

from . import _environment, _native
from .core import Booster, DMatrix


class ModelColumns:
    """`values` is a float32 matrix, with NaN for missing values and unknown categories.

    The model must already have scored the data, which is what checks that their columns match.
    """

    def __init__(self, booster: Booster, data: DMatrix | _native.Table, by_name: bool) -> None:
        if isinstance(data, DMatrix):
            matrix = data._matrix
        else:
            matrix = _native.Matrix.copy_of(data, {}, _environment.current())
        columns = booster.num_features()
        known_names, given_names = booster.feature_names, matrix.feature_names()
        positions = list(range(columns))
        if by_name and known_names and given_names:
            position_of = {name: position for position, name in enumerate(given_names)}
            positions = [position_of[name] for name in known_names]
        is_named_by_data = not known_names and len(given_names) == columns
        self.names = given_names if is_named_by_data else booster._engine.shown_names("")
        self.values = _dense(matrix, columns)[:, positions]

        self._categories: dict[int, list[Any]] = {}
        known_lists = categories_by_column(booster._engine)
        given_lists = categories_by_column(matrix)
        for column, position in enumerate(positions):
            known, given = known_lists.get(column), given_lists.get(position)
            if known and given:
                code_of = {value: code for code, value in enumerate(known)}
                codes = [code_of.get(value, np.nan) for value in given]
                self.values[:, column] = _looked_up(self.values[:, column], codes, np.nan)
            if categories := known or given:
                self._categories[column] = categories

    def spelt(self, missing: str) -> np.ndarray | None:
        """`values` as objects, with categories as text. None if there are no categories."""
        if not self._categories:
            return None
        cells = self.values.astype(object)
        for column, categories in self._categories.items():
            cells[:, column] = _looked_up(self.values[:, column], [*map(str, categories)], missing)
        return cells


def _dense(matrix: _native.Matrix, least_columns: int) -> np.ndarray:
    values, columns, starts = matrix.sparse_rows()
    dense = np.full((matrix.rows, max(matrix.columns, least_columns)), np.nan, dtype=np.float32)
    dense[np.repeat(np.arange(matrix.rows), np.diff(starts).astype(np.intp)), columns] = values
    return dense


def categories_by_column(owner: _native.Booster | _native.Matrix) -> dict[int, list[Any]]:
    """For each column whose categories are known by value, those in the order of their codes."""
    return {
        column: values if isinstance(values, list) else values.tolist()
        for column, values in enumerate(owner.categories())
        if values is not None
    }


def _looked_up(codes: np.ndarray, entries: list[Any], otherwise: Any) -> np.ndarray:
    is_listed = (codes >= 0) & (codes < len(entries))
    table = np.array([*entries, otherwise], dtype=object)
    return table[np.where(is_listed, codes, len(entries)).astype(np.intp)]
