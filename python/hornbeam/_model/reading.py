"""How training read its columns, kept in a model attribute so that prediction does the same.

The attribute is JSON. In version 2, "columns" has the fields of `Form` that differ from their
defaults, by the column's position, for each column that has any. "label" has the same.

    {"version": 2, "columns": {"3": {"kind": "time", "order": "dmy"}}, "label": {},
     "missing": [...], "not_missing": [...]}
    {"version": 1, "kinds": [...], "missing": [...], "not_missing": [...]}
"""

import dataclasses
from typing import Any, get_args

from .._inputs.text.forms import PLAIN, WAYS, Form, Kind, Reading
from .booster import BoosterBase
from .records import READING


def store_reading(model: BoosterBase, reading: Reading) -> None:
    record = {
        "columns": {at: _fields(form) for at, form in reading.columns.items() if form != PLAIN},
        "label": _fields(reading.label),
        "missing": list(reading.missing),
        "not_missing": list(reading.not_missing),
    }
    READING.store(model, record)


def _fields(form: Form) -> dict[str, Any]:
    fields = dataclasses.asdict(form)
    return {name: value for name, value in fields.items() if value != getattr(PLAIN, name)}


def stored_reading(model: BoosterBase) -> Reading | None:
    """None for a model whose training typed no columns."""

    def parse(record: Any) -> Reading:
        if record["version"] == 1:
            columns = {at: {"kind": kind} for at, kind in enumerate(record["kinds"])}
            record = {**record, "columns": columns, "label": {}}
        forms = {int(at): _parse_form(fields) for at, fields in dict(record["columns"]).items()}
        if not all(0 <= at < model.num_features() for at in forms):
            raise ValueError("it does not describe the model's columns")
        marks = ([str(mark) for mark in record[name]] for name in ("missing", "not_missing"))
        return Reading(forms, _parse_form(record["label"]), *marks)

    return READING.load(model, parse)


def _parse_form(fields: Any) -> Form:
    form = Form(**fields)
    is_known = form.kind in get_args(Kind) and form.way in (None, *WAYS.get(form.kind, ()))
    if not is_known or not isinstance(form.unit, str | None):
        raise ValueError(f"{fields} is no way to read a column")
    return form
