"""The arguments of a matrix's constructor, as the engine's tables."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

from .._base.environment import current_environment
from .._inputs import load_uri, to_field_table, to_table
from .._inputs.categories import Categories
from .._native import Environment, Table, XGBoostError
from .iterator import DataIter, one_pass

FeatureTypes: TypeAlias = Sequence[str] | Categories
_Batch: TypeAlias = tuple[Table, dict[str, Table]]


def features_of(
    data: Any,
    *,
    missing: float | None,
    enable_categorical: bool,
    feature_names: Sequence[str] | None = None,
    feature_types: FeatureTypes | None = None,
    check_precision: bool = True,
    nthread: int | None = 1,
    **fields: Any,
) -> tuple[Table, dict[str, Any]]:
    """The features, and `fields` together with those that came with them in a file."""
    if isinstance(data, str | os.PathLike):
        data, label, weight, qid = load_uri(data, missing=missing)
        in_file = {"label": label, "weight": weight}
        if fields.get("group") is None:
            in_file["qid"] = qid
        fields |= {name: values for name, values in in_file.items() if fields.get(name) is None}
    if isinstance(feature_types, Categories):
        feature_types = None
    elif isinstance(feature_types, str):
        columns = to_table(data, check_precision=False).columns
        feature_types = [feature_types] * columns
    table = to_table(
        data,
        missing=missing,
        feature_names=feature_names,
        feature_types=feature_types,
        enable_categorical=enable_categorical,
        check_precision=check_precision,
        nthread=nthread,
    )
    return table, fields


def outputs_table(values: Any, name: str, rows: int) -> Table:
    """Values for each row and output, which may have been flattened into a vector or one row."""
    shape = tuple(values.shape) if hasattr(values, "reshape") else ()
    if len(shape) == 1 or (len(shape) == 2 and shape[0] == 1):
        length = shape[-1]
        if 0 < rows <= length and length % rows == 0:
            values = values.reshape(rows, -1)
    return to_field_table(values, name)


def field_tables(fields: Mapping[str, Any], rows: int) -> dict[str, Table]:
    """Leaves out those that are None."""
    return {
        name: outputs_table(values, name, rows)
        if name == "base_margin"
        else to_field_table(values, name)
        for name, values in fields.items()
        if values is not None
    }


def batch_source(
    data: Any, options: dict[str, Any], info: dict[str, Any]
) -> tuple[Callable[[bool], Iterator[_Batch]], bool]:
    """A function `start_pass(is_first_pass)` that yields batches, and whether passes may differ."""

    def batch_of(**given: Any) -> _Batch:
        table, fields = features_of(**given, **options)
        return table, field_tables(fields, table.rows)

    if not isinstance(data, DataIter):
        only = batch_of(data=data, **info)
        return lambda first_pass: iter([only]), False
    if given := [name for name, value in info.items() if value is not None]:
        raise XGBoostError(f"with a DataIter, pass {', '.join(given)} to input_data instead")

    def start_pass(first_pass: bool) -> Iterator[_Batch]:
        for batch in one_pass(data):
            yield batch_of(**batch, check_precision=first_pass)
            del batch  # before the next one is made

    return start_pass, True


def is_split_by_column(data_split_mode: int) -> bool:
    if data_split_mode not in (0, 1):
        raise XGBoostError(
            f"data_split_mode must be 0 (by row) or 1 (by column), not {data_split_mode!r}"
        )
    return bool(data_split_mode)


def environment_for_matrix(nthread: int | None, data_split_mode: int) -> Environment:
    environment = current_environment(nthread)
    environment.by_column = is_split_by_column(data_split_mode)
    return environment
