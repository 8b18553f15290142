"""The category values that a matrix or a model knows."""

from collections.abc import Sequence
from typing import Any

from .. import _native


class Categories:
    """What `get_categories` returns.

    It may be passed as `feature_types`, as XGBoost needs for continued training. Here that changes
    nothing, because categories are always matched by value.
    """

    def __init__(self, names: Sequence[str], values: Sequence[Any]) -> None:
        self._names = names or [str(column) for column in range(len(values))]
        self._values = values

    def empty(self) -> bool:
        """Whether no column has categories that are known by value."""
        return all(values is None for values in self._values)

    def to_arrow(self) -> list[tuple[str, Any]]:
        """Each column's name, with its categories in the order of their codes or else None."""
        import pyarrow

        return [
            (name, None if values is None else pyarrow.array(values))
            for name, values in zip(self._names, self._values or [None] * len(self._names))
        ]


def categories_by_column(
    owner: _native.ModelInfo | _native.Matrix | _native.Table,
) -> dict[int, list[Any]]:
    """For each column whose categories are known by value, those in the order of their codes."""
    return {
        column: values if isinstance(values, list) else values.tolist()
        for column, values in enumerate(owner.categories)
        if values is not None
    }
