"""Files of named columns, read as one table."""

import functools
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from .._warnings import warn
from .blocks import Block, TableFile
from .cells import CellSurvey, Kind
from .delimited import DelimitedFile
from .names import find_columns, match_names
from .notation import Converter, Notation
from .numbers import decimal_marks_shown, written_numbers
from .options import ReadingOptions

_SAMPLED_ROWS = 1000


def kind_of(kind: pa.DataType) -> Kind:
    if pa.types.is_string(kind):
        return "text"
    return "time" if pa.types.is_timestamp(kind) or pa.types.is_date(kind) else "number"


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
        self._separators = {file.separator for file in files if isinstance(file, DelimitedFile)}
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
            unnamed = [position for position, name in enumerate(file.schema.names) if not name]
            first = next(file.blocks(unnamed), None) if unnamed else None
            for position, cells in zip(unnamed, first.columns if first else ()):
                if any(cells.unique().to_pylist()):
                    warn(f"column {position + 1} has no name, so it is left out")

    def converters(
        self,
        names: Sequence[str],
        kinds: Sequence[Kind | None],
        known: Mapping[str, Collection[str]],
    ) -> list[Converter]:
        """For reading each column as its kind, or else as whatever it is.

        Text comes as Arrow's plain strings, and `known` categories are never missing. Text that may
        be numbers or dates takes a pass over the files, or two.
        """
        types = self._stored_types(names, kinds)
        surveys = {
            at: CellSurvey(name, kind, self._notation)
            for at, (name, kind, stored) in enumerate(zip(names, kinds, types))
            if kind != "text" and _holds_text(stored) and (self.is_text or kind is not None)
        }
        pending = list(surveys)
        while pending:
            for block in self.blocks([names[at] for at in pending]):
                for at, cells in zip(pending, block.columns):
                    surveys[at].add(_as_strings(names[at], cells))
            pending = [at for at in pending if surveys[at].needs_another_pass()]

        converters = []
        for at, (name, kind, stored) in enumerate(zip(names, kinds, types)):
            if at in surveys:
                converter = surveys[at].converter(functools.partial(self._place_of_value, name))
            elif self.is_text:
                converter = self._notation.text_converter(known.get(name, ()))
            else:
                is_text = kind == "text" or _holds_text(stored)
                converter = _cast_to(pa.string() if is_text else stored)
            takes_text = at in surveys or converter.type == pa.string()
            converters.append(self._completed(name, converter, takes_text))
        return converters

    def _completed(self, name: str, converter: Converter, takes_text: bool) -> Converter:
        """Also takes any file's type of column, and drops what the user calls missing."""
        marks = None
        is_number = pa.types.is_integer(converter.type) or pa.types.is_floating(converter.type)
        if self.options.missing and (is_number or converter.type == pa.string()):
            marks = pa.array(list(self.options.missing))
            marks = written_numbers(marks, ".") if is_number else marks

        def convert(cells: pa.ChunkedArray) -> pa.ChunkedArray:
            values = converter.convert(_as_strings(name, cells) if takes_text else cells)
            if marks is None:
                return values
            return pc.if_else(pc.is_in(values.cast(marks.type, safe=False), marks), None, values)

        return Converter(converter.type, convert)

    def _stored_types(
        self, names: Sequence[str], kinds: Sequence[Kind | None]
    ) -> list[pa.DataType]:
        """For each column, a type that holds its values in every file."""
        distinct = list(dict.fromkeys(names))
        first_with: dict[str, dict[pa.DataType, str]] = {name: {} for name in distinct}
        for file in self._files:
            types = file.schema.types
            for name, position in zip(distinct, self._positions(file, distinct)):
                first_with[name].setdefault(types[position], file.path)
        return [self._common_type(name, kind, first_with[name]) for name, kind in zip(names, kinds)]

    def _common_type(
        self, name: str, kind: Kind | None, paths: dict[pa.DataType, str]
    ) -> pa.DataType:
        for stored, path in paths.items():
            if pa.types.is_nested(stored):
                problem = f"{path}: column '{name}' holds {stored}"
                raise ValueError(self.options.advised(problem, "leave it out with --ignore"))
        types = [stored for stored in paths if stored != pa.null()]
        if kind == "text" or (types and (any if kind else all)(map(_holds_text, types))):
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
            if (row := pc.index(_as_strings(name, block.columns[0]), value).as_py()) >= 0:
                return block.place_of(row)
        return self.name

    @functools.cached_property
    def _notation(self) -> Notation:
        options = self.options
        if options.decimal or not self.is_text:
            return Notation(options, options.decimal or ".", options.decimal != ",")
        # Files with different separators may well have different decimal marks.
        marks = self._decimal_marks() if len(self._separators) == 1 else set()
        if marks == {"."}:
            return Notation(options, ".", trusts_points=True)
        if marks == {","}:
            return Notation(options, None if "," in self._separators else ",", trusts_points=False)
        # Semicolons separate the cells where commas mark the decimals.
        return Notation(options, None, trusts_points=";" not in self._separators)

    def _decimal_marks(self) -> set[str]:
        """Those that the first rows show."""
        marks: set[str] = set()
        rows = _SAMPLED_ROWS
        for file in self._files:
            for columns, _ in file.blocks(range(len(file.schema))):
                chunks = [part for cells in columns for part in cells[:rows].chunks]
                marks |= decimal_marks_shown(pa.chunked_array(chunks, pa.string()))
                rows -= len(columns[0])
                if rows <= 0:
                    return marks
        return marks


def _cast_to(kind: pa.DataType) -> Converter:
    return Converter(kind, lambda values: values.cast(kind, safe=False))


def _as_strings(name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(values.type):
        values = pa.chunked_array([pa.array(values.to_numpy(), from_pandas=True)])
    try:
        return values.cast(pa.string())
    except pa.ArrowInvalid as error:
        raise ValueError(f"column '{name}' cannot be read as text: {error}") from None
