"""What `train` records in a model so that `predict` reads and writes as training did."""

import json
from dataclasses import dataclass
from typing import Any, get_args

from ..core import Booster
from ._cells import Kind

_ATTRIBUTE = "hornbeam_command_line"
_VERSION = 1


@dataclass
class Description:
    kinds: list[Kind] | None  # of each feature; None for LIBSVM data
    classes: list[Any] | None  # None for a regression

    def store(self, model: Booster) -> None:
        record = {"version": _VERSION, "kinds": self.kinds, "classes": self.classes}
        model.set_attr(**{_ATTRIBUTE: json.dumps(record)})


def load_description(model: Booster) -> Description | None:
    """None for a model that the command line did not train."""
    text = model.attr(_ATTRIBUTE)
    if text is None:
        return None
    try:
        record = json.loads(text)
        is_newer = record["version"] > _VERSION
        description = None if is_newer else Description(record["kinds"], record["classes"])
        if description is not None and not _is_sound(description, model.num_features()):
            raise ValueError
    except (ValueError, KeyError, TypeError, RecursionError):
        raise ValueError(f"its attribute '{_ATTRIBUTE}' is damaged") from None
    if description is None:
        raise ValueError("it was trained by a newer Hornbeam; upgrade to score with it")
    return description


def _is_sound(description: Description, features: int) -> bool:
    kinds, classes = description.kinds, description.classes
    if kinds is not None and (len(kinds) != features or not set(kinds) <= set(get_args(Kind))):
        return False
    return classes is None or (
        isinstance(classes, list) and set(map(type, classes)) in ({str}, {int}, {float}, {bool})
    )
