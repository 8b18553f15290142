"""Versioned JSON records in a model's attributes, which XGBoost carries along untouched."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from .booster import BoosterBase

_Parsed = TypeVar("_Parsed")


@dataclass(frozen=True)
class RecordAttribute:
    name: str
    version: int

    def store(self, booster: BoosterBase, fields: dict[str, Any] | None) -> None:
        """None removes the record."""
        text = None if fields is None else json.dumps({"version": self.version, **fields})
        booster.set_attr(**{self.name: text})

    def load(self, booster: BoosterBase, parse: Callable[[Any], _Parsed]) -> _Parsed | None:
        """None if there is no record. `parse` takes every version, or raises a ValueError."""
        text = booster.attr(self.name)
        if text is None:
            return None
        try:
            record = json.loads(text)
            if record["version"] not in range(1, self.version + 1):
                raise ValueError(f"version {record['version']} needs a later release of Hornbeam")
            return parse(record)
        except (KeyError, OverflowError, RecursionError, TypeError, ValueError) as error:
            raise ValueError(f"the model's attribute {self.name} is unreadable: {error}") from None


# Here, so that its presence can be checked without loading pyarrow. See `table_format.py`.
TABLE_FORMAT = RecordAttribute("hornbeam_reading", version=2)
