"""The columns besides the features that `train` read, kept in a model attribute for later commands.

The attribute is JSON: {"version": 1, "label": ..., "weight": ..., "offset": ..., "query": ...},
with the names of those that were given.
"""

from typing import Any

from .._io.examples import Roles
from .._model.records import RecordAttribute
from ..core import Booster

_ATTRIBUTE = RecordAttribute("hornbeam_roles", version=1)
_STORED = ("weight", "offset", "query")


def store_roles(model: Booster, label: str, roles: Roles) -> None:
    given = {role: name for role, name in roles.given().items() if role in _STORED}
    _ATTRIBUTE.store(model, {"label": label, **given})


def stored_roles(model: Booster) -> tuple[str | None, Roles]:
    """The label's name, and the other columns'."""

    def parse(record: Any) -> tuple[str | None, Roles]:
        names = {role: str(record[role]) for role in _STORED if role in record}
        return str(record["label"]), Roles(**names)

    return _ATTRIBUTE.load(model, parse) or (None, Roles())
