"""How training parsed its columns, kept in a model attribute so that prediction does the same.

The attribute is JSON. In version 2, "columns" has the fields of `ColumnFormat` that differ from
their defaults, by the column's position, for each column that has any. "label" has the same.

    {"version": 2, "columns": {"3": {"kind": "time", "order": "dmy"}}, "label": {},
     "missing": [...], "not_missing": [...]}
    {"version": 1, "kinds": [...], "missing": [...], "not_missing": [...]}
"""

import dataclasses
from typing import Any, get_args

from .._inputs.text.formats import PLAIN, VARIANTS, ColumnFormat, Kind, TableFormat
from .booster import BoosterBase
from .records import TABLE_FORMAT


def store_table_format(model: BoosterBase, table_format: TableFormat) -> None:
    record = {
        "columns": {
            at: _fields(format) for at, format in table_format.columns.items() if format != PLAIN
        },
        "label": _fields(table_format.label),
        "missing": list(table_format.missing),
        "not_missing": list(table_format.not_missing),
    }
    TABLE_FORMAT.store(model, record)


def _fields(format: ColumnFormat) -> dict[str, Any]:
    fields = dataclasses.asdict(format)
    return {name: value for name, value in fields.items() if value != getattr(PLAIN, name)}


def stored_table_format(model: BoosterBase) -> TableFormat | None:
    """None for a model that stores no column formats."""

    def parse(record: Any) -> TableFormat:
        if record["version"] == 1:
            columns = {at: {"kind": kind} for at, kind in enumerate(record["kinds"])}
            record = {**record, "columns": columns, "label": {}}
        formats = {int(at): _parse_format(fields) for at, fields in dict(record["columns"]).items()}
        if not all(0 <= at < model.num_features() for at in formats):
            raise ValueError("it does not describe the model's columns")
        marks = ([str(mark) for mark in record[name]] for name in ("missing", "not_missing"))
        return TableFormat(formats, _parse_format(record["label"]), *marks)

    return TABLE_FORMAT.load(model, parse)


def _parse_format(fields: Any) -> ColumnFormat:
    format = ColumnFormat(**fields)
    is_known = format.kind in get_args(Kind) and format.variant in (
        None,
        *VARIANTS.get(format.kind, ()),
    )
    if not is_known or not isinstance(format.unit, str | None):
        raise ValueError(f"{fields} is no way to read a column")
    return format
