"""Data to predict for. The model's column types decide how it is read."""

from dataclasses import replace
from typing import Any

import numpy as np

from .. import _native
from .arrays import as_array
from .columns import numpy_column, without_unused_categories
from .frames import Frame, array_frame, as_frame
from .records import with_records_as_frame
from .tables import TEXT_AND_OBJECTS, as_numbers, to_table


def prediction_table(
    data: Any, model: _native.Booster, missing: float | None, by_name: bool
) -> _native.Table:
    """A table of features that only this model can predict for or explain."""
    data = with_records_as_frame(data, model)
    if isinstance(data, list | tuple):
        data = as_array(data)
    if getattr(data, "ndim", None) == 1 and hasattr(data, "reshape") and model.info().columns == 1:
        data = data.reshape(-1, 1)
    if isinstance(data, np.ndarray):
        if data.ndim == 2 and data.dtype.kind in TEXT_AND_OBJECTS:
            data = _objects_for(model, as_array(data))
    elif (frame := as_frame(data)) is not None:
        data = _frame_for(model, frame, by_name)
        # The model applies its own marker, and spares a category that is the same number.
        if (own := model.info().missing) is not None and missing is not None:
            missing = None if np.float32(missing) == own else missing
    return to_table(data, missing=missing, check_precision=False)


def _objects_for(model: _native.Booster, array: Any) -> Any:
    """The model says which columns are text, so that no cell's meaning depends on other cells."""
    by_value = set(_native.columns_with_dictionaries(model))
    if not by_value:
        return array
    categorical = {at for at, kind in enumerate(model.info().feature_types) if kind == "c"}

    def convert(name: str, values: np.ndarray) -> _native.Column:
        position = int(name)
        try:
            column = numpy_column(name, values)
        except ValueError:
            if (numbers := as_numbers(values)) is None:
                raise
        else:
            is_stray_text = column.type == "c" and position not in by_value
            numbers = as_numbers(values) if is_stray_text else None
        if numbers is not None:
            column = _native.Column.from_array(name, numbers)
        if position in categorical:
            column.type = "c"
        return column

    return replace(array_frame(array), convert=convert)


def _frame_for(model: _native.Booster, frame: Frame, by_name: bool) -> Frame:
    """A few rows may carry a long list of categories, of which only their own are worth reading."""

    def is_read_as_codes(name: str) -> bool:
        names = (model.info().feature_names if by_name else []) or frame.names()
        return name in names and names.index(name) not in _native.columns_with_dictionaries(model)

    def convert(name: str, values: Any) -> _native.Column:
        lighter = without_unused_categories(values)
        keeps_codes = lighter is values or is_read_as_codes(name)
        return frame.convert(name, values if keeps_codes else lighter)

    return replace(frame, convert=convert)
