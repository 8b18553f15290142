"""Files of named columns, read as one table."""

import dataclasses
import functools
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from .._base.warnings import warn
from .._inputs.text.candidates import category_converter
from .._inputs.text.categories import KnownCategories
from .._inputs.text.expectation import Expectation
from .._inputs.text.formats import ColumnFormat, Converter, as_strings, is_text, kind_of
from .._inputs.text.inference import TypeInference
from .._inputs.text.notation import SAMPLED_ROWS, Notation
from .._inputs.text.numbers import decimal_marks_shown
from .blocks import Block, TableFile
from .delimited import DelimitedFile
from .names import find_columns, match_names
from .options import LIBRARY_BYTES, ReadingOptions


class ReadColumn(NamedTuple):
    converter: Converter
    categories: KnownCategories | None = None
    category_bytes: int = 0  # the memory that newly found categories take


def _holds_text(kind: pa.DataType) -> bool:
    return any(word in str(kind) for word in ("string", "binary"))


def _named_columns(file: TableFile) -> list[str]:
    # pandas writes its index under no name, or under one of these.
    return [name for name in file.schema.names if name and not name.startswith("__index_level_")]


class TableFiles:
    """The files' rows, one file after another. Columns are matched by name."""

    def __init__(self, files: Sequence[TableFile], name: str, options: ReadingOptions) -> None:
        self.name = name  # for messages
        self.options = options
        self._files = files
        self._separators = frozenset(f.separator for f in files if isinstance(f, DelimitedFile))
        self.is_text = bool(self._separators)
        self.names = _named_columns(files[0])
        for own in map(_named_columns, files[1:]):
            self.names += [n for n, match in zip(own, match_names(own, self.names)) if not match]

    def reading_bytes(self) -> int:
        return max(file.reading_bytes() for file in self._files)

    def find(self, wanted: Sequence[str]) -> list[str]:
        """The table's own name for each column: the same, or the same but for case and spacing."""
        try:
            return find_columns(wanted, self.names, self.name)
        except ValueError as error:
            if not self.is_text or len(self.names) > 1:
                raise
            advice = "if that is several, name what separates them with --separator"
            raise ValueError(self.options.advised(str(error), advice)) from None

    def _positions(self, file: TableFile, names: Sequence[str]) -> list[int]:
        own = file.schema.names
        found = find_columns(names, _named_columns(file), file.path)
        counts = Counter(own)
        if repeated := [name for name in found if counts[name] > 1]:
            raise ValueError(f"{file.path}: more than one column is named '{repeated[0]}'")
        positions = {name: position for position, name in enumerate(own)}
        return [positions[name] for name in found]

    def blocks(self, names: Sequence[str]) -> Iterator[Block]:
        """One pass. A name may be repeated."""
        distinct = {name: at for at, name in enumerate(dict.fromkeys(names))}
        for file in self._files:
            for columns, place_of in file.blocks(self._positions(file, list(distinct))):
                yield Block([columns[distinct[name]] for name in names], place_of)
        pa.default_memory_pool().release_unused()

    def warn_of_unnamed_columns(self) -> None:
        for file in self._files:
            named = set(_named_columns(file))
            unnamed = [at for at, name in enumerate(file.schema.names) if name not in named]
            unseen = set(unnamed)
            for block in file.blocks(unnamed) if unnamed else ():
                for at, cells in zip(unnamed, block.columns):
                    if at in unseen and any(cells.unique().to_pylist()):
                        unseen.remove(at)
                        warn(f"column {at + 1} has no name, so it is left out")
                if not unseen:
                    break

    @functools.cached_property
    def categorical(self) -> Collection[str]:
        """The columns that a file declares to be categories."""
        declared = [name for file in self._files for name in file.categorical]
        return set(filter(None, match_names(list(dict.fromkeys(declared)), self.names)))

    def holds_text(self, name: str) -> bool:
        types = (file.schema.types[self._positions(file, [name])[0]] for file in self._files)
        return all(map(_holds_text, types))

    def read_columns(
        self, names: Sequence[str], expectations: Sequence[Expectation]
    ) -> list[ReadColumn]:
        """A converter for each column. Inferring the type of text takes one pass or more."""
        types, notation = self._stored_types(names, expectations), self._notation
        inferences = {
            at: TypeInference(
                name, expected, notation, functools.partial(self._place_of_value, name)
            )
            for at, (name, expected, stored) in enumerate(zip(names, expectations, types))
            if _holds_text(stored) and expected.categories is None
        }
        pending = list(inferences)
        while pending:
            for block in self.blocks([names[at] for at in pending]):
                for at, cells in zip(pending, block.columns):
                    inferences[at].add(as_strings(names[at], cells))
                self._check_memory(names, inferences)
            pending = [at for at in pending if inferences[at].needs_another_pass()]

        columns = []
        for at, (name, expected, stored) in enumerate(zip(names, expectations, types)):
            if (inference := inferences.pop(at, None)) is not None:
                column = ReadColumn(
                    *inference.result(), inference.found.bytes if inference.found else 0
                )
            elif (known := expected.categories) is not None:
                column = ReadColumn(category_converter(known, notation), known)
            else:
                column = ReadColumn(_typed_converter(name, stored, expected))
            completed = self._completed(name, column.converter, _holds_text(stored))
            columns.append(column._replace(converter=completed))
        return columns

    def _check_memory(self, names: Sequence[str], inferences: dict[int, TypeInference]) -> None:
        if (limit := self.options.memory_limit) is None:
            return
        found = {at: inference.found for at, inference in inferences.items() if inference.found}
        # A limit that is too small for any data is refused later, with the size that would do.
        if sum(each.bytes for each in found.values()) > max(limit // 4, LIBRARY_BYTES // 8):
            largest = max(found, key=lambda at: found[at].bytes)
            inferences[largest].check_found()
            problem = (
                f"{self.name}: column '{names[largest]}' has at least "
                f"{len(found[largest].counts):,} categories, too many for the memory limit"
            )
            advice = "raise that, or leave the column out with --ignore"
            raise ValueError(self.options.advised(problem, advice))

    def _completed(self, name: str, converter: Converter, takes_text: bool) -> Converter:
        """Extends `converter` to any stored type, and to numbers that mark missing values."""

        def convert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
            values = converter.convert(as_strings(name, cells) if takes_text else cells)
            return self._notation.without_missing_numbers(values)

        return converter._replace(convert=convert)

    def _stored_types(
        self, names: Sequence[str], expectations: Sequence[Expectation]
    ) -> list[pa.DataType]:
        """For each column, a type that holds its values in every file."""
        distinct = list(dict.fromkeys(names))
        first_with: dict[str, dict[pa.DataType, str]] = {name: {} for name in distinct}
        for file in self._files:
            types = file.schema.types
            for name, position in zip(distinct, self._positions(file, distinct)):
                first_with[name].setdefault(types[position], file.path)
        return [
            self._common_type(name, expected, first_with[name])
            for name, expected in zip(names, expectations)
        ]

    def _common_type(
        self, name: str, expected: Expectation, paths: dict[pa.DataType, str]
    ) -> pa.DataType:
        for stored, path in paths.items():
            if pa.types.is_nested(stored):
                problem = f"{path}: column '{name}' holds {stored}"
                raise ValueError(self.options.advised(problem, "leave it out with --ignore"))
        types = [stored for stored in paths if stored != pa.null()]
        is_enough = any if len(expected.kinds) == 1 else all
        if expected.is_categorical or (types and is_enough(map(_holds_text, types))):
            return pa.string()
        try:
            schemas = [pa.schema([(name, stored)]) for stored in paths]
            return pa.unify_schemas(schemas, promote_options="permissive").types[0]
        except (pa.ArrowInvalid, pa.ArrowTypeError):
            found = ", but ".join(f"{stored} in {paths[stored]}" for stored in types)
            problem, advice = f"column '{name}' holds {found}", "--categorical reads both as text"
            raise ValueError(self.options.advised(problem, advice)) from None

    def _place_of_value(self, name: str, value: str) -> str:
        for block in self.blocks([name]):
            if (row := pc.index(as_strings(name, block.columns[0]), value).as_py()) >= 0:
                return block.place_of(row)
        return self.name

    @functools.cached_property
    def _notation(self) -> Notation:
        return dataclasses.replace(
            self.options.notation(),
            separators=self._separators,
            find_decimal_marks=self._decimal_marks,
        )

    def _decimal_marks(self) -> set[str]:
        """The decimal marks that the first rows use."""
        marks: set[str] = set()
        rows = SAMPLED_ROWS
        # Files with different separators may well have different decimal marks.
        for file in self._files if len(self._separators) <= 1 else ():
            types = enumerate(file.schema.types)
            shown = [at for at, stored in types if is_text(stored) or pa.types.is_floating(stored)]
            for columns, _ in file.blocks(shown) if shown else ():
                marks |= decimal_marks_shown([cells[:rows] for cells in columns])
                rows -= len(columns[0])
                if rows <= 0:
                    return marks
        return marks


def _typed_converter(name: str, stored: pa.DataType, expected: Expectation) -> Converter:
    def convert(values: pa.ChunkedArray) -> pa.ChunkedArray:
        expected.check_typed(name, values)
        return values.cast(stored, safe=False)

    return Converter(ColumnFormat(kind_of(stored)), stored, convert)
