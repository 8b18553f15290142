"""Parameters as the text that the engine reads."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from .._native import XGBoostError

Parameters: TypeAlias = Mapping[str, Any] | Iterable[tuple[str, Any]]

COMBINATIONS = ("column_sums", "column_differences", "column_ratios")
_SETS_OF_COLUMNS = ("interaction_constraints", *COMBINATIONS)


def as_settings(
    params: Parameters, feature_names: Callable[[], Sequence[str]]
) -> list[tuple[str, str]]:
    """Leaves out values of None. `feature_names` is called only if a constraint needs them."""
    settings = []
    for name, value in params.items() if isinstance(params, Mapping) else params:
        if value is None:
            continue
        if name == "monotone_constraints" and isinstance(value, Mapping):
            value = _monotone_by_position(value, feature_names())
        elif name in _SETS_OF_COLUMNS and not isinstance(value, str):
            value = _sets_by_position(name, value, feature_names())
        elif name == "eval_metric" and callable(value):
            raise XGBoostError("eval_metric takes names: pass a function as custom_metric")
        settings.append((str(name), _text(value)))
    return settings


def _text(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping):
        return f"[{','.join(_text(item) for item in value)}]"
    return str(value)


def _column_finder(names: Sequence[str], parameter: str) -> Callable[[str], int]:
    positions = {name: position for position, name in enumerate(names)}

    def position_of(name: str) -> int:
        if name not in positions:
            raise XGBoostError(f"{parameter} names {name!r}, which is not among the feature names")
        return positions[name]

    return position_of


def _monotone_by_position(signs: Mapping[str, Any], names: Sequence[str]) -> list[Any]:
    position_of = _column_finder(names, "monotone_constraints")
    by_position = {position_of(name): sign for name, sign in signs.items()}
    return [by_position.get(position, 0) for position in range(len(names))]


def _sets_by_position(parameter: str, sets: Any, names: Sequence[str]) -> list[list[Any]]:
    position_of = _column_finder(names, parameter)
    if not isinstance(sets, Iterable):
        raise XGBoostError(f"{parameter} must be a list of lists, not {sets!r}")
    by_position = []
    for columns in sets:
        if isinstance(columns, str) or not isinstance(columns, Iterable):
            raise XGBoostError(f"{parameter} must hold lists, not {columns!r}")
        by_position.append([position_of(at) if isinstance(at, str) else at for at in columns])
    return by_position


def combines_columns(params: Parameters) -> bool:
    """Whether they ask for sums or ratios of columns, which need the columns' raw values."""
    given = dict(params)
    names = ("column_sums", "column_differences", "column_ratios")
    return any(given.get(name) is not None and len(given[name]) > 0 for name in names)
