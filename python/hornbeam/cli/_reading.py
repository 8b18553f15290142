"""How `train` read its columns, kept in a model attribute so that `predict` does the same.

The attribute is JSON: {"version": 1, "kinds": [...], "missing": [...], "not_missing": [...]}.
"""

from typing import Any, NamedTuple, get_args

from .._readers.cells import Kind
from .._records import RecordAttribute
from ..core import Booster

_ATTRIBUTE = RecordAttribute("hornbeam_reading", version=1)


class Reading(NamedTuple):
    kinds: list[Kind]  # of each feature
    missing: list[str]
    not_missing: list[str]


def store_reading(model: Booster, reading: Reading) -> None:
    _ATTRIBUTE.store(model, reading._asdict())


def stored_reading(model: Booster) -> Reading | None:
    """None for a model that the command line did not train on a table."""

    def parse(record: Any) -> Reading:
        reading = Reading._make([str(item) for item in record[name]] for name in Reading._fields)
        if len(reading.kinds) != model.num_features() or set(reading.kinds) - set(get_args(Kind)):
            raise ValueError("it does not describe the model's columns")
        return reading

    return _ATTRIBUTE.load(model, parse)
