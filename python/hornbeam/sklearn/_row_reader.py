"""An estimator's rows and labels, with their text read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._base.warnings import warn
from .._inputs import to_table
from .._inputs.arrays import as_array
from .._inputs.records import Record
from .._inputs.text.categories import KnownCategories, commonest_spellings, known_categories
from .._inputs.text.containers import Columns, is_frame_of_numbers, rows_of
from .._inputs.text.expectation import ANYTHING, CATEGORICAL, NUMBER, NUMBER_OR_TIME, Expectation
from .._inputs.text.formats import ColumnFormat, TableFormat
from .._inputs.text.frames import frame_notation, has_row_of_sums, has_row_of_units, read_column
from .._inputs.text.notation import Notation
from .._model.table_format import store_table_format, stored_table_format
from ..core import Booster
from ._inputs import Rows, on_gpu
from ._model import XGBModel

_PLAIN_NUMBERS = Expectation.like(ColumnFormat())


class RowReader:
    """Learns how to read from the training rows, or from a model's stored formats."""

    def __init__(self) -> None:
        self._table_format, self._has_record = TableFormat({}), False
        self._names: Sequence[str] | None = None
        self._width = 0
        # By position, for the columns that are not plain numbers. None leaves one as it comes.
        self._expected: dict[int, Expectation | None] = {}
        self._classes: KnownCategories | None = None
        self._missing_numbers: list[float] = []
        self.left_out = (0, 0)  # of the training rows, at their start and at their end

    @classmethod
    def of(cls, booster: Booster, model: XGBModel) -> "RowReader":
        reader, table_format = cls(), stored_table_format(booster)
        reader._names, reader._width = booster.feature_names, booster.num_features()
        if table_format is not None:
            reader._adopt(table_format, known_categories(booster._engine.info()))
        for at, kind in enumerate(booster.feature_types or ()):
            # A model with no stored formats was trained on the exact spellings.
            if kind == "c":
                reader._expected.setdefault(at, None)
        if (classes := _texts(getattr(model, "classes_", None))) is not None:
            reader._classes = KnownCategories(classes.tolist())
        return reader

    def _adopt(self, table_format: TableFormat, categories: dict[int, KnownCategories]) -> None:
        self._table_format, self._has_record = table_format, True
        self._missing_numbers = Notation(table_format.missing).missing_numbers
        self._expected = {
            at: Expectation.like(format, categories.get(at))
            for at, format in table_format.columns.items()
        }

    def store_in(self, booster: Booster) -> None:
        # Numbers give the same model bytes in every kind of array, and most are never read.
        if self._names is not None or not self._table_format.is_plain:
            store_table_format(booster, self._table_format)

    def time_columns(self) -> list[int]:
        return self._table_format.time_columns()

    def learn(self, rows: Rows, model: XGBModel) -> Rows:
        rows, columns, notation = self._data_rows(rows, is_training=True)
        formats: dict[int, ColumnFormat] = {}
        categories: dict[int, KnownCategories] = {}
        if columns is not None:
            self._names, self._width = columns.names, len(columns)
            changes = {}
            for at, expected in enumerate(_declared(columns, model.feature_types)):
                if at not in columns.not_numbers or (cells := columns.arrow(at)) is None:
                    continue
                values, formats[at], known = read_column(
                    columns.name(at), cells, expected, notation
                )
                if known is not None:
                    categories[at] = known
                if values is not cells:
                    changes[at] = values
            rows["data"] = _rebuilt(columns, changes, model)
        else:
            self._width = getattr(rows["data"], "shape", [0])[-1]
        label = ColumnFormat()
        if model._model_kind != "classifier":
            rows["label"], label = _read_targets(rows["label"], NUMBER, notation)
        elif (texts := _texts(rows["label"])) is not None:
            counts = Counter(texts.ravel().tolist())
            spellings = (
                list(counts) if _is_categorical(rows["label"]) else commonest_spellings("y", counts)
            )
            self._classes = KnownCategories(spellings)
            rows["label"] = _read_classes(rows["label"], self._classes)
        self._adopt(TableFormat(formats, label), categories)
        return rows

    def labelled(
        self, rows: Rows, model: XGBModel, reads_features: bool = True, is_training: bool = False
    ) -> Rows:
        """Rows to evaluate on, or to train further on."""
        rows, _, notation = self._data_rows(rows, is_training)
        if reads_features:
            rows["data"] = self.features(rows["data"], model)
        if self._classes is not None:
            rows["label"] = _read_classes(rows["label"], self._classes)
        elif model._model_kind != "classifier":
            expected = Expectation.like(self._table_format.label)
            rows["label"] = _read_targets(rows["label"], expected, notation)[0]
        return rows

    def features(self, X: Any, model: XGBModel) -> Any:
        """Parses rows to predict for. None is dropped, so predictions line up with the input."""
        if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
            marks = np.array(self._missing_numbers, X.dtype if X.dtype.kind == "f" else float)
            return np.where(np.isin(X, marks), np.nan, X) if len(marks) > 0 else X
        is_plain = not (self._expected or self._missing_numbers)
        if (is_plain and is_frame_of_numbers(X)) or (columns := Columns.of(X)) is None:
            return X
        # Without stored formats, an array is taken to hold category codes and is left alone.
        has_codes = not self._has_record and columns.is_array and bool(self._expected)
        if has_codes or not (pending := self._pending(columns)):
            return columns.data
        changes, notation = {}, self._notation([columns])
        for at, expected in pending.items():
            cells = columns.arrow(at)
            if cells is None or (pa.types.is_dictionary(cells.type) and not self._has_record):
                continue
            try:
                values = read_column(columns.name(at), cells, expected, notation)[0]
            except ValueError:
                first, end = self._data_span([columns], notation, "its text counts as missing")
                if end - first == columns.rows:
                    raise
                rows = np.arange(columns.rows)
                cells = cells.take(pa.array(rows, mask=(rows < first) | (rows >= end)))
                values = read_column(columns.name(at), cells, expected, notation)[0]
            if values is not cells:
                changes[at] = values
        return _rebuilt(columns, changes, model)

    def leaves_alone(self, record: Record) -> bool:
        """Whether no cell needs reading. The engine notices text in a column of plain numbers."""
        if self._names is None or self._table_format.missing:
            return False
        cells = dict(zip(record.names, record.cells))
        for at, expected in self._expected.items():
            if expected is not None and not expected.takes_as_it_is(
                cells.get(self._names[at], ...)
            ):
                return False
        return True

    def _notation(self, tables: list[Columns]) -> Notation:
        return frame_notation(tables, self._table_format.missing, self._table_format.not_missing)

    def _positions(self, columns: Columns) -> dict[int, int]:
        """The model's column for each of these that it has."""
        if self._names is not None and (names := columns.names) not in (None, self._names):
            found = {name: at for at, name in enumerate(names or ())}
            if all(name in found for name in self._names):
                return {found[name]: column for column, name in enumerate(self._names)}
        return {at: at for at in range(self._width)} if len(columns) == self._width else {}

    def _pending(self, columns: Columns) -> dict[int, Expectation]:
        """The columns that may need reading."""
        return {
            at: expected
            for at, column in self._positions(columns).items()
            if (at in columns.not_numbers or column in self._expected or self._missing_numbers)
            and (expected := self._expected.get(column, _PLAIN_NUMBERS)) is not None
        }

    def _text_columns(self, columns: Columns) -> list[int]:
        positions = self._positions(columns).items()
        return [at for at, column in positions if self._table_format.format(column).kind == "text"]

    def _data_span(self, tables: list[Columns], notation: Notation, result: str) -> tuple[int, int]:
        """The range of rows without a first row of units or a last of sums. Warns of each."""
        if has_units := has_row_of_units(tables, notation, self._text_columns(tables[0])):
            warn(f"the first row gives units, so {result}")
        if has_sums := has_row_of_sums(tables, notation):
            warn(f"the last row sums the others, so {result}")
        return int(has_units), tables[0].rows - has_sums

    def _data_rows(self, rows: Rows, is_training: bool) -> tuple[Rows, Columns | None, Notation]:
        """Without a row of units or of sums, and with the columns of its features."""
        y = rows["label"]
        columns = Columns.of(rows["data"])
        labels = Columns.of(y)
        tables = [each for each in (columns, labels) if each is not None]
        notation = self._notation(tables)
        rows = {**rows, "data": rows["data"] if columns is None else columns.data}
        if columns is None or labels is None or columns.rows != labels.rows:
            return rows, columns, notation
        first, end = self._data_span(tables, notation, "it is left out")
        if is_training:
            self.left_out = (first, columns.rows - end)
        if end - first < columns.rows:
            declared, kept = columns.declared, slice(first, end)
            rows = {key: own if own is None else rows_of(own, kept) for key, own in rows.items()}
            if (columns := Columns.of(rows["data"])) is not None:
                columns.declared = declared
        return rows, columns, notation


def _declared(columns: Columns, feature_types: Any) -> list[Expectation]:
    types = [feature_types] * len(columns) if isinstance(feature_types, str) else feature_types
    if isinstance(types, Sequence | np.ndarray) and len(types) == len(columns):
        return [CATEGORICAL if kind == "c" else NUMBER_OR_TIME for kind in types]
    return [CATEGORICAL if at in columns.declared else ANYTHING for at in range(len(columns))]


def _rebuilt(columns: Columns, changes: dict[int, pa.ChunkedArray], model: XGBModel) -> Any:
    if not columns.is_array:
        return columns.replaced(changes)
    # In an array, the engine would take text that is all numbers for numbers.
    if not changes and not columns.has_text():
        return columns.data
    if not isinstance(data := columns.replaced(changes), pa.Table):
        return data
    options: dict[str, Any] = {
        "missing": model.missing,
        "enable_categorical": model.enable_categorical,
    }
    return to_table(data, check_precision=False, **options).described([], None)


def _is_categorical(y: Any) -> bool:
    """By the name that pandas, polars or Arrow gives its type."""
    name = str(getattr(y, "dtype", getattr(y, "type", ""))).lower()
    return name.startswith(("categor", "enum", "dictionary"))


def _texts(y: Any) -> np.ndarray | None:
    """The labels, if all are text."""
    kind = getattr(getattr(y, "dtype", None), "kind", "O")
    if y is None or kind not in "OUT" or hasattr(y, "to_cupy") or on_gpu(y):
        return None
    labels = np.asarray(as_array(y) if isinstance(y, list | tuple) else y)
    is_text = labels.size > 0 and all(isinstance(label, str) for label in labels.flat)
    return labels if is_text else None


def _read_classes(y: Any, classes: KnownCategories) -> Any:
    if (texts := _texts(y)) is None:
        return y
    cells = pa.chunked_array([pa.array(texts.ravel().tolist())])
    if (respelt := classes.respelt(cells)) is cells:
        return y
    return respelt.to_numpy().astype(object if texts.dtype == object else str).reshape(texts.shape)


def _read_targets(y: Any, expected: Expectation, notation: Notation) -> tuple[Any, ColumnFormat]:
    """The targets as numbers, and the format that they share."""
    columns = Columns.of(y)
    if columns is None or not columns.has_text():
        return y, ColumnFormat()
    cells = [columns.arrow(at) for at in range(len(columns))]
    if any(each is None for each in cells):
        return y, ColumnFormat()
    names = columns.names or ["y"] * len(columns)
    read = [read_column(name, own, expected, notation) for name, own in zip(names, cells)]
    values = np.column_stack([own.cast(pa.float64(), safe=False).to_numpy() for own, _, _ in read])
    formats = {format for _, format, _ in read}
    shared = formats.pop() if len(formats) == 1 else ColumnFormat()
    return values if np.ndim(y) > 1 else values[:, 0], shared
