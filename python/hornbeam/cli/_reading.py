"""How `train` read its columns, kept in a model attribute so that `predict` does the same.

The attribute is JSON: {"version": 1, "kinds": [...], "missing": [...], "not_missing": [...]}.
"""

import json
from typing import NamedTuple, get_args

from ..core import Booster
from ._cells import Kind

_ATTRIBUTE = "hornbeam_reading"
_VERSION = 1


class Reading(NamedTuple):
    kinds: list[Kind]  # of each feature
    missing: list[str]
    not_missing: list[str]


def store_reading(model: Booster, reading: Reading) -> None:
    model.set_attr(**{_ATTRIBUTE: json.dumps({"version": _VERSION, **reading._asdict()})})


def stored_reading(model: Booster) -> Reading | None:
    """None for a model that the command line did not train on a table."""
    text = model.attr(_ATTRIBUTE)
    if text is None:
        return None
    try:
        record = json.loads(text)
        if record["version"] != _VERSION:
            raise ValueError(f"version {record['version']} needs a later release of Hornbeam")
        reading = Reading._make([str(item) for item in record[name]] for name in Reading._fields)
        if len(reading.kinds) != model.num_features() or set(reading.kinds) - set(get_args(Kind)):
            raise ValueError("it does not describe the model's columns")
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"the model's attribute {_ATTRIBUTE} is unreadable: {error}") from None
    return reading
