"""`hornbeam explain`."""

import argparse
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._inputs.categories import categories_by_column
from .._inputs.text.spelling import quoted_list
from .._interop.shap import output_names
from .._io.files import find_files
from .._io.sources import naming
from .._model.classes import stored_classes
from .._model.columns import ModelColumns
from .._native import Table
from ..core import Booster
from ._batches import sliceable
from ._output import check_destinations, write_tables
from ._pictures import check_picture, draw_summary
from ._sample import RowSample
from ._scoring import SavedModel
from ._terminal import counted, say, show_table

_DRAWN_ROWS = 1500
# Caps the memory of the picture's sample for a model with very many columns or outputs.
_DRAWN_VALUES = 1 << 24


def explain(options: argparse.Namespace) -> None:
    paths, background_paths = find_files(options.data), find_files(options.background)
    check_picture(options.plot_summary)
    inputs = [options.model, *paths, *background_paths]
    check_destinations([options.output, options.plot_summary], inputs)
    model = SavedModel(options)
    examples, names = model.open(paths)
    background = _background(model, background_paths, options.background_rows)
    with naming(options.model):
        layout = _Layout(names, output_names(model.booster, model.info.outputs))
        margin = _describe_margin(model)
    values_per_row = model.info.outputs * (len(names) + 1)
    sample = RowSample(max(1, min(_DRAWN_ROWS, _DRAWN_VALUES // values_per_row)))
    totals, rows = np.zeros((model.info.outputs, len(names))), 0

    def explained() -> Iterator[tuple[np.ndarray, int]]:
        nonlocal totals, rows
        for part in model.parts(examples, values_per_row):
            with naming(examples.name):
                table = model.table(part.features)
                values = model.booster.shap_values(table, background=background, **model.keywords)
            totals += np.abs(values[:, :, :-1]).sum(axis=0, dtype=np.float64)
            if options.plot_summary is not None:
                columns = ModelColumns(model.booster, table, by_name=False)
                sample.add(len(values), values[:, :, :-1], columns.values)
            yield values, rows
            rows += len(values)
        if rows == 0 and (options.output is None or options.plot_summary is not None):
            raise ValueError(f"{examples.name}: there are no rows")

    if options.output is None:
        for _ in explained():
            pass
    else:
        empty = layout.table(np.empty((0, model.info.outputs, len(names) + 1), np.float32), 0)
        write_tables(empty, (layout.table(*each) for each in explained()), options.output)
    if rows == 0:
        return

    effects = totals / rows
    if options.plot_summary is not None:
        values, cells = sample.kept
        draw_summary(
            options.plot_summary,
            values,
            cells,
            effects=effects,
            features=names,
            categories=_categories(model.booster),
            outputs=layout.outputs,
            margin=margin,
            rows=rows,
            top=options.top,
        )
    if options.output != "-":
        _show_summary(effects, names, f"{margin} in {counted(rows, 'row')}", options)


def _describe_margin(model: SavedModel) -> str:
    classes = stored_classes(model.booster)
    if classes is None or model.info.outputs > 1:
        return "the margin"
    return f"the margin of class {quoted_list(classes[-1:].tolist())}"


def _categories(model: Booster) -> dict[int, list[Any]]:
    names = categories_by_column(model._engine.info())
    types = enumerate(model.feature_types or ())
    return {column: names.get(column, []) for column, kind in types if kind == "c"}


def _background(model: SavedModel, paths: Sequence[str], most_rows: int) -> Table | None:
    if not paths:
        return None
    examples, names = model.open(paths)
    sample = RowSample(most_rows)
    for part in (sliceable(each.features) for each in model.parts(examples, len(names))):
        sample.add(part.shape[0], part)
    if sample.seen == 0:
        raise ValueError(f"{examples.name}: there are no rows")
    with naming(examples.name):
        return model.table(sample.kept[0])


class _Layout:
    """A line for each row of the data or, with several outputs, for each row and output."""

    def __init__(self, features: Sequence[str], outputs: list[str]) -> None:
        self.outputs = outputs
        # The prefix keeps a feature apart from the other columns, and from being a formula.
        self._names = ["base_value", *(f"shap_{name}" for name in features)]

    def table(self, values: np.ndarray, first_row: int) -> pa.Table:
        rows, outputs, width = values.shape
        planes = np.ascontiguousarray(values.reshape(-1, width).T)
        columns: dict[str, Any] = dict(zip(self._names, [planes[-1], *planes[:-1]]))
        if outputs > 1:
            codes = np.tile(np.arange(outputs), rows)
            columns = {
                "output": pa.DictionaryArray.from_arrays(codes, self.outputs),
                "row": np.arange(first_row, first_row + rows).repeat(outputs),
                **columns,
            }
        return pa.table(list(columns.values()), names=list(columns))


def _show_summary(
    effects: np.ndarray, names: Sequence[str], subject: str, options: argparse.Namespace
) -> None:
    over = "" if len(effects) == 1 else f", averaged over {len(effects):,} outputs"
    say(f"Effects on {subject}{over}")
    means = effects.mean(axis=0)
    shares = means / (means.sum() or 1)
    order = np.argsort(-means, kind="stable")
    lines = [(names[at], f"{means[at]:.4g}", f"{shares[at]:.1%}") for at in order]
    show_table(("Feature", "Mean |SHAP|", "Share"), lines, options.top)
    for path in filter(None, (options.output, options.plot_summary)):
        say(f"Saved {path}")
