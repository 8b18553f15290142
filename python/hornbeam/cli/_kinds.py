"""The kind of each column, kept in a model attribute so that `predict` reads as `train` did.

The attribute is JSON: {"version": 1, "kinds": ["number", "time", "text", ...]}.
"""

import json
from collections.abc import Sequence
from typing import get_args

from ..core import Booster
from ._cells import Kind

_ATTRIBUTE = "hornbeam_column_kinds"
_VERSION = 1


def store_kinds(model: Booster, kinds: Sequence[Kind]) -> None:
    model.set_attr(**{_ATTRIBUTE: json.dumps({"version": _VERSION, "kinds": list(kinds)})})


def stored_kinds(model: Booster) -> list[Kind] | None:
    """None for a model that the command line did not train on a table."""
    text = model.attr(_ATTRIBUTE)
    if text is None:
        return None
    try:
        record = json.loads(text)
        if record["version"] != _VERSION:
            raise ValueError(f"version {record['version']} needs a later release of Hornbeam")
        kinds = list(record["kinds"])
        if len(kinds) != model.num_features() or not set(kinds) <= set(get_args(Kind)):
            raise ValueError("it does not describe the model's columns")
    except (KeyError, RecursionError, TypeError, ValueError) as error:
        raise ValueError(f"the model's attribute {_ATTRIBUTE} is unreadable: {error}") from None
    return kinds
