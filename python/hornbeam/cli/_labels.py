"""Works out the task from the label, and turns labels into numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ._features import respell
from ._terminal import listing

CLASSIFIER_OBJECTIVES = ("binary:", "multi:")  # how their names begin

# Up to this many distinct whole numbers are taken for classes.
_MOST_GUESSED_CLASSES = 20
_MOST_CLASSES = 1000


@dataclass
class Labels:
    name: str  # for messages
    values: pa.ChunkedArray  # numbers or text, with no nulls
    spellings: pa.ChunkedArray | None = None  # of numbers that were read from text

    @property
    def is_text(self) -> bool:
        return pa.types.is_string(self.values.type)

    def numbers(self) -> np.ndarray:
        return self.values.cast(pa.float64(), safe=False).to_numpy()


def looks_like_classes(labels: Labels) -> bool:
    if labels.is_text:
        return True
    distinct = np.unique(labels.numbers())
    if len(distinct) == 2:
        return True
    is_few = 2 < len(distinct) <= min(_MOST_GUESSED_CLASSES, len(labels.values) // 2)
    return is_few and bool((distinct == np.round(distinct)).all())


class Classes:
    """The distinct labels in ascending order, and `names`: the same as the user wrote them."""

    def __init__(self, labels: Labels) -> None:
        distinct = pc.unique(labels.values)
        if len(distinct) < 2:
            raise ValueError(f"{labels.name} has only one class, {listing(distinct.to_pylist())}")
        if len(distinct) > _MOST_CLASSES:
            raise ValueError(
                f"{labels.name} has {len(distinct):,} different values, such as "
                f"{listing(distinct[:3].to_pylist())}; the limit is {_MOST_CLASSES:,} classes"
            )
        self._values = distinct.sort()
        self.is_text = labels.is_text
        self.names: list[Any] = self._values.to_pylist()
        if labels.spellings is not None and not self.is_text:
            rows = pc.index_in(self._values, labels.values.combine_chunks())
            self.names = _plainest(labels.spellings.take(rows).to_pylist())
        elif pa.types.is_decimal(distinct.type):
            self.names = _plainest([str(name) for name in self.names])

    def encode(self, labels: Labels) -> np.ndarray:
        values, known = labels.values, self._values
        if self.is_text:
            values = respell(values, self.names)[0]
        elif values.type != known.type:
            values, known = (side.cast(pa.float64(), safe=False) for side in (values, known))
        codes = pc.index_in(values, known)
        if codes.null_count > 0:
            strangers = pc.unique(values.filter(codes.is_null())).to_pylist()
            raise ValueError(f"{labels.name} has classes unseen in training: {listing(strangers)}")
        return codes.to_numpy()


def _plainest(spellings: list[str]) -> list[Any]:
    """Numbers if they would be written the same way again, so that 007 stays as it is."""
    for kind in (int, float):
        try:
            numbers = [kind(text) for text in spellings]
        except ValueError:
            continue
        if list(map(str, numbers)) == spellings and all(abs(value) < 2**63 for value in numbers):
            return numbers
    return spellings
