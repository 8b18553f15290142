"""The methods of Booster that say why it predicts what it does."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._data.matrix import DMatrix, matrix_for
from .._inputs import prediction_table
from .._native import XGBoostError


class PartialDependence(NamedTuple):
    """The mean prediction at each point of a grid.

    Attributes
    ----------
    features
        The names of the one or two features.
    grid
        The values of each: floats, or categories. NaN, or None among categories, is missing.
    values
        Has an axis for each feature, and one more if the model has several outputs.
    """

    features: tuple[str, ...]
    grid: tuple[np.ndarray, ...]
    values: np.ndarray


class Explanations:
    """Part of `Booster`."""

    _engine: _native.Booster

    def shap_values(
        self,
        data: Any,
        *,
        background: Any = None,
        interactions: bool = False,
        approximate: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
        validate_features: bool = True,
        strict_shape: bool = False,
    ) -> Any:
        """Each feature's exact share in each row's margin, followed by the bias.

        The shape is (rows, features + 1), with the features in the model's order and an axis of
        outputs in between if there are several. Data on a GPU gives a CuPy array.

        Parameters
        ----------
        data
            A DMatrix, or anything that `inplace_predict` takes.
        background
            Rows from which an absent feature takes its value. Without them it is averaged out by
            the covers that training left in the trees.
        interactions
            Give a (features + 1, features + 1) matrix whose rows add up to those shares.
        approximate
            Only credit each split on the row's own path with the change of the mean.
        iteration_range, missing, validate_features, strict_shape
            As for `inplace_predict`.
        """
        first, end = iteration_range
        return _native.shapley_values(
            self._engine,
            _rows(self._engine, data, missing, validate_features),
            None
            if background is None
            else _rows(self._engine, background, missing, validate_features),
            bool(interactions),
            bool(approximate),
            (first, end),
            bool(strict_shape),
            bool(validate_features),
            current_environment(),
        )

    def partial_dependence(
        self,
        data: Any,
        features: str | int | Sequence[str | int],
        *,
        grid: Any = None,
        output_margin: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
        validate_features: bool = True,
    ) -> PartialDependence:
        """The mean prediction for `data` when one or two features are set to each point of a grid.

        Parameters
        ----------
        data
            A DMatrix, or anything that `inplace_predict` takes.
        features
            A name or a position, or a pair of them.
        grid
            The values to try: for a pair of features, a pair of lists, of which either may be None.
            By default they are all categories, or up to 50 quantiles of `data` (20 for a pair), and
            then the missing value if `data` has any. A number sets how many quantiles.
        output_margin, iteration_range, missing, validate_features
            As for `predict` and `inplace_predict`.
        """
        chosen: Any = [features] if np.ndim(features) == 0 else features
        names = self._engine.shown_names("")
        columns = [_column(feature, names) for feature in chosen]
        dictionaries = self._engine.info().categories or [None] * len(names)
        resolution, lists = _grid_request(grid, len(columns))
        axes = [
            (
                column,
                [] if points is None else _encoded(points, dictionaries[column], names[column]),
            )
            for column, points in zip(columns, lists)
        ]
        first, end = iteration_range
        grids, values = _native.partial_dependence(
            self._engine,
            _rows(self._engine, data, missing, validate_features),
            axes,
            resolution,
            bool(output_margin),
            (first, end),
            bool(validate_features),
            current_environment(),
        )
        ranked = self._engine.info().ranked_columns
        return PartialDependence(
            tuple(names[column] for column in columns),
            tuple(
                _decoded(points, dictionaries[column], column in ranked)
                for column, points in zip(columns, grids)
            ),
            values,
        )


def _rows(
    model: _native.Booster, data: Any, missing: float, by_name: bool
) -> _native.Matrix | _native.Table:
    if isinstance(data, DMatrix):
        return matrix_for(model, data, "data", by_name)
    if isinstance(data, _native.Table):
        return data
    return prediction_table(data, model, missing, by_name)


def _column(feature: str | int, names: list[str]) -> int:
    if not names:
        raise XGBoostError("the booster has not been trained or loaded")
    if isinstance(feature, str):
        if feature not in names:
            raise XGBoostError(f"the model has no feature named {feature!r}")
        return names.index(feature)
    if not 0 <= operator.index(feature) < len(names):
        raise XGBoostError(f"feature {feature} is not among the model's {len(names)}")
    return operator.index(feature)


def _grid_request(grid: Any, features: int) -> tuple[int, list[Any]]:
    """How many quantiles to take, with 0 for the default, and each feature's points or None."""
    if grid is None:
        return 0, [None] * features
    if isinstance(grid, int | np.integer):
        if not 1 <= grid < 2**31:
            raise XGBoostError(f"a grid cannot have {grid} points")
        return int(grid), [None] * features
    lists = list(grid) if _is_list(grid) else []
    if features == 1 and not (len(lists) == 1 and _is_list(lists[0])):
        lists = [grid]
    if len(lists) != features or not all(each is None or _is_list(each) for each in lists):
        raise XGBoostError("grid must be a number of points, or a list of values for each feature")
    return 0, lists


def _is_list(points: Any) -> bool:
    return hasattr(points, "__len__") and not isinstance(points, str | bytes)


def _encoded(points: Any, categories: Any, name: str) -> list[float]:
    """The points as the model reads them."""
    if len(points) == 0:
        raise XGBoostError(f"the grid of feature {name!r} is empty")
    codes = None if categories is None else {value: code for code, value in enumerate(categories)}
    encoded = []
    for point in points.tolist() if hasattr(points, "tolist") else points:
        if point is None or (isinstance(point, float) and math.isnan(point)):
            encoded.append(math.nan)
            continue
        try:
            encoded.append(float(point if codes is None else codes[point]))
        except (KeyError, TypeError, ValueError):
            kind = "a number, for" if codes is None else "a category of"
            raise XGBoostError(f"{point!r} in the grid is not {kind} feature {name!r}") from None
    return encoded


def _decoded(points: np.ndarray, categories: Any, is_ranked: bool) -> np.ndarray:
    if categories is None:
        return points if is_ranked else points.astype(np.float32)
    values = categories if isinstance(categories, list) else categories.tolist()
    return np.array([None if math.isnan(code) else values[int(code)] for code in points], object)
