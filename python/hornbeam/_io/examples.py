"""Rows of features, with their labels, in batches from files of any format."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .. import _native
from .._base.warnings import warn
from .._inputs.row_keys import as_seconds
from .._inputs.text.categories import known_categories
from .._inputs.text.expectation import (
    ANYTHING,
    CATEGORICAL,
    LABEL,
    NUMBER,
    NUMBER_OR_TIME,
    Expectation,
)
from .._inputs.text.formats import ColumnFormat, TableFormat
from .._inputs.text.spelling import quoted_list
from .libsvm import LibsvmFiles
from .options import BATCH_BYTES
from .tables import ReadColumn, TableFiles


class Batch(NamedTuple):
    rows: int
    features: Any  # Arrow's table, or the engine's for LIBSVM
    labels: pa.ChunkedArray | None = None  # numbers or text, with no nulls
    label_spellings: pa.ChunkedArray | None = None  # if they were text
    weights: np.ndarray | None = None
    query_ids: np.ndarray | None = None
    groups: np.ndarray | None = (
        None  # counted from 0 as they first appear, as a table's queries are
    )
    times: np.ndarray | None = None
    offsets: np.ndarray | None = None
    kept: Sequence[pa.ChunkedArray] = ()  # columns as the files hold them


class Roles(NamedTuple):
    """The names of the columns that say more about each row than its features and label."""

    weight: str | None = None
    offset: str | None = None
    time: str | None = None
    group: str | None = None
    query: str | None = None

    def given(self) -> dict[str, str]:
        return {role: name for role, name in self._asdict().items() if name is not None}


NO_ROLES = Roles()
_ROLE_FIELDS: Mapping[str, tuple[str, Expectation]] = {
    "weight": ("weights", NUMBER),
    "offset": ("offsets", NUMBER),
    "time": ("times", NUMBER_OR_TIME),
    "group": ("groups", ANYTHING),
    "query": ("query_ids", ANYTHING),
}


class Examples(ABC):
    name: str  # of the files, for messages
    label_name: str  # for messages
    columns: int

    @abstractmethod
    def reserved_bytes(self) -> int:
        """The most memory that reading adds to the process."""

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """One pass. No batch is empty."""


class Features(NamedTuple):
    """The columns to read. Those whose categories are known come as codes."""

    names: Sequence[str]
    expectations: Sequence[Expectation]


def features_known_to(
    owner: _native.ModelInfo | _native.Matrix,
    names: Sequence[str],
    table_format: TableFormat | None = None,
) -> Features:
    """The named columns, to be read as a model or a matrix holds its own."""
    categories = known_categories(owner)

    def expected(at: int) -> Expectation:
        if at in categories:
            return Expectation.like(ColumnFormat("text"), categories[at])
        return NUMBER_OR_TIME if table_format is None else Expectation.like(table_format.format(at))

    return Features(names, list(map(expected, range(len(names)))))


def features_besides(
    files: TableFiles,
    left_out: Sequence[str],
    categorical: Sequence[str] = (),
    others: Expectation = ANYTHING,
) -> Features:
    files.warn_of_unnamed_columns()
    unwanted, declared = set(files.find(left_out)), {*files.find(categorical), *files.categorical}
    names = [name for name in files.names if name not in unwanted]
    if not names:
        raise ValueError(f"{files.name}: no column is left to learn from")
    return Features(names, [CATEGORICAL if name in declared else others for name in names])


class TableExamples(Examples):
    def __init__(
        self,
        files: TableFiles,
        features: Features,
        label: str | None = None,
        expected_label: Expectation = LABEL,
        roles: Roles = NO_ROLES,
        skips_unlabelled: bool = False,
        kept: Sequence[str] = (),
    ) -> None:
        self.name, self.label_name = files.name, f"the label '{label}'"
        self.columns = len(features.names)
        self._files, self._features = files, features
        self._label, self._roles, self._skips_unlabelled = label, roles, skips_unlabelled
        self._kept = files.find(kept)
        self._group_numbers: dict[Any, int] = {}
        self._names = files.find(features.names)
        expectations = list(features.expectations)
        others = [(name, _ROLE_FIELDS[role][1]) for role, name in roles.given().items()]
        for name, expected in ((label, expected_label), *others):
            if name is not None:
                self._names += files.find([name])
                expectations.append(expected)
        self._read = files.read_columns(self._names, expectations)
        self._has_written_labels = False
        if label is not None:
            self._settle_label(expected_label)
        self._warned: set[int] = set()
        self._has_made_a_pass = False

    def _settle_label(self, expected: Expectation) -> None:
        name, converter = self._names[self.columns], self._read[self.columns].converter
        self._has_written_labels = self._files.holds_text(name)
        if pa.types.is_temporal(converter.type):
            problem = f"{self.name}: {self.label_name} holds dates or times, not numbers or classes"
            raise ValueError(
                self._files.options.advised(problem, "--categorical makes them classes")
            )
        # Whole numbers that a Parquet file holds as text are the names of classes.
        is_spelt_out = self._has_written_labels and not self._files.is_text
        if is_spelt_out and expected == LABEL and converter.type == pa.int64():
            [self._read[self.columns]] = self._files.read_columns([name], [CATEGORICAL])

    def reserved_bytes(self) -> int:
        categories = sum(column.category_bytes for column in self._read)
        return self._files.options.library_bytes + self._files.reading_bytes() + categories

    def table_format(self) -> TableFormat:
        """The formats of the columns, to store in the model that is trained on these rows."""
        formats = [column.converter.format for column in self._read]
        label = formats[self.columns] if formats[self.columns].kind == "number" else ColumnFormat()
        options = self._files.options
        return TableFormat(
            dict(enumerate(formats[: self.columns])), label, options.missing, options.not_missing
        )

    def like_these(self, files: TableFiles) -> "TableExamples":
        """Other labelled files, read in the same way."""
        *features, label = map(_as_before, self._read[: self.columns + 1])
        return TableExamples(
            files,
            Features(self._features.names, features),
            self._label,
            label,
            self._roles,
            self._skips_unlabelled,
        )

    def batches(self) -> Iterator[Batch]:
        skipped = 0
        for cells, place_of in self._files.blocks([*self._names, *self._kept]):
            values = [read.converter.convert(part) for read, part in zip(self._read, cells)]
            written = cells[self.columns] if self._has_written_labels else None
            if self._skips_unlabelled:
                kept = np.flatnonzero(~values[self.columns].is_null(nan_is_null=True).to_numpy())
                skipped += len(cells[0]) - len(kept)
                if len(kept) == 0:
                    continue
                values = [column.take(kept) for column in values]
                written = None if written is None else written.take(kept)
                place_of = functools.partial(_place_among, kept, place_of)
            batch = Batch(len(values[0]), self._feature_table(values[: self.columns]))
            if self._label is not None:
                labels = values[self.columns]
                self._check_present(self.label_name, labels, written, place_of)
                batch = batch._replace(labels=labels, label_spellings=written)
            fields: dict[str, Any] = {"kept": cells[len(values) :]}
            for role, own in zip(reversed(self._roles.given()), reversed(values)):
                fields[_ROLE_FIELDS[role][0]] = self._numbers(role, own, place_of)
            yield batch._replace(**fields)
        if skipped > 0 and not self._has_made_a_pass:
            warn(f"{self.name}: rows without {self.label_name} are skipped ({skipped:,} of them)")
        self._has_made_a_pass = True

    def _feature_table(self, columns: list[Any]) -> pa.Table:
        for at, expected in enumerate(self._features.expectations):
            if expected.categories is None or not expected.categories.values:
                continue
            cells, columns[at] = columns[at], expected.categories.coded(columns[at])
            if columns[at].null_count > cells.null_count and at not in self._warned:
                self._warned.add(at)
                unseen = pc.unique(cells.filter(columns[at].is_null())).drop_null()
                warn(
                    f"column '{self._names[at]}' has categories unseen in training, which count "
                    f"as missing, such as {quoted_list(unseen[:3].to_pylist())}"
                )
        return pa.table(columns, names=list(self._features.names))

    def _numbers(
        self, role: str, values: pa.ChunkedArray, place_of: Callable[[int], str]
    ) -> np.ndarray:
        name = f"the {role} '{getattr(self._roles, role)}'"
        self._check_present(name, values, None, place_of)
        if role in ("group", "query"):
            coded, known = values.combine_chunks().dictionary_encode(), self._group_numbers
            numbers = [known.setdefault(each, len(known)) for each in coded.dictionary.to_pylist()]
            return np.array(numbers, np.int64)[coded.indices.to_numpy()]
        numbers_read = as_seconds(values) if role == "time" else as_floats(values)
        if role == "weight" and len(negative := np.flatnonzero(numbers_read < 0)) > 0:
            raise ValueError(f"{place_of(int(negative[0]))}: {name} is negative")
        return numbers_read

    def _check_present(
        self,
        role: str,
        values: pa.ChunkedArray,
        spellings: pa.ChunkedArray | None,
        place_of: Callable[[int], str],
    ) -> None:
        unusable = values.is_null()
        if pa.types.is_floating(values.type):
            unusable = pc.invert(pc.is_finite(values.cast(pa.float64()))).fill_null(True)
        if (row := pc.index(unusable, True).as_py()) < 0:
            return
        fault = "infinite" if values[row].as_py() in (np.inf, -np.inf) else "missing"
        problem = f"{place_of(row)}: {role} is {fault}"
        advice = []
        if role == self.label_name and fault == "missing":
            advice.append("leave such rows out with --skip-unlabelled")
        if spellings is not None and values.type == pa.string() and spellings[row].as_py():
            advice.append(f"if '{spellings[row]}' is a class, say so with --not-missing")
        raise ValueError(
            self._files.options.advised(problem, ", or ".join(advice)) if advice else problem
        )


def _as_before(column: ReadColumn) -> Expectation:
    return Expectation.like(column.converter.format, column.categories)


def _place_among(kept: np.ndarray, place_of: Callable[[int], str], row: int) -> str:
    return place_of(int(kept[row]))


def as_floats(values: pa.ChunkedArray) -> np.ndarray:
    return values.cast(pa.float64(), safe=False).to_numpy()


class LibsvmExamples(Examples):
    """With `columns`, the rows have that width, and entries beyond it are dropped."""

    label_name = "the label"

    def __init__(self, files: LibsvmFiles, columns: int = -1) -> None:
        self.name = files.name
        self.columns = max(columns, 0)
        self._files = files
        self._has_whole_labels = True
        for data, path, rows_before in files.blocks(columns):
            labels = data.label
            assert labels is not None
            if len(unusable := np.flatnonzero(~np.isfinite(labels))) > 0:
                row = rows_before + unusable[0] + 1
                raise ValueError(f"{path}: row {row}: the label is {labels[unusable[0]]}")
            self._has_whole_labels &= bool(((labels % 1 == 0) & (abs(labels) < 2**53)).all())
            self.columns = max(self.columns, data.features.columns)

    def reserved_bytes(self) -> int:
        return self._files.options.library_bytes + BATCH_BYTES

    def batches(self) -> Iterator[Batch]:
        for data, _, _ in self._files.blocks(self.columns):
            labels = pa.chunked_array([data.label])
            yield Batch(
                data.features.rows,
                data.features,
                labels.cast(pa.int64()) if self._has_whole_labels else labels,
                weights=data.weight,
                query_ids=data.qid,
            )
