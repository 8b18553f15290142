"""Reads Parquet in bounded memory, however large its row groups are."""

import functools
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from .blocks import Block
from .options import BATCH_BYTES, ReadingOptions, batch_scale
from .sources import Source, naming

_READ_BYTES = 1 << 16
_FOOTER_GROWTH = 12  # from the file into memory


class ParquetFile:
    """`constants` are the columns that a partitioned folder spells in the file's path."""

    def __init__(
        self, source: Source, options: ReadingOptions, constants: dict[str, Any] | None = None
    ) -> None:
        self.path = source.path
        self._source = source
        self._options = options
        with self._open() as file:
            stored = file.schema_arrow
            self._stored_columns = len(stored)
            self._footer_bytes = _FOOTER_GROWTH * file.metadata.serialized_size
            self._cell_bytes, self._page_bytes = _measure_columns(file, source.plain_path())
        given = {key: value for key, value in (constants or {}).items() if key not in stored.names}
        self._constants = [pa.scalar(value) for value in given.values()]
        self.categorical: Collection[str] = {
            field.name for field in stored if pa.types.is_dictionary(field.type)
        }
        self.schema = pa.schema(
            [(field.name, _plain_type(field.type)) for field in stored]
            + [(name, value.type) for name, value in zip(given, self._constants)]
        )

    @contextmanager
    def _open(self) -> Iterator[pyarrow.parquet.ParquetFile]:
        with pa.OSFile(self._source.plain_path()) as stream, naming(self.path):
            try:
                yield pyarrow.parquet.ParquetFile(stream, buffer_size=_READ_BYTES, pre_buffer=False)
            except OSError as error:  # which is how pyarrow reports damage
                raise ValueError(str(error).strip()) from None
        self._source.check_unchanged()

    def reading_bytes(self) -> int:
        pages = self._page_bytes.values()
        largest_subset = max([self._options.decoder_memory, *pages])
        batches = BATCH_BYTES * batch_scale(len(self.schema))
        return batches + self._footer_bytes + min(sum(pages), largest_subset)

    def _column_subsets(self, names: Sequence[str]) -> list[list[str]]:
        """Splits the columns into subsets that each fit in memory while they are decoded."""
        subsets: list[list[str]] = [[]]
        used = 0
        for name in names:
            needed = self._page_bytes.get(name, 0)
            if subsets[-1] and used + needed > self._options.decoder_memory:
                subsets.append([])
                used = 0
            subsets[-1].append(name)
            used += needed
        return subsets

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        all_names = self.schema.names
        names = [all_names[at] for at in positions if at < self._stored_columns] or all_names[:1]
        row_bytes = sum(self._cell_bytes.get(name, 8) for name in names)
        rows = max(1, self._options.decoded_block_bytes * batch_scale(len(names)) // row_bytes)
        subsets = self._column_subsets(names)
        first_row = 0
        with self._open() as file:
            if len(subsets) == 1:
                tables = _tables(file, names, rows)
            else:
                tables = self._subset_by_subset(file, subsets, rows)
            for table in tables:
                columns = [
                    table[all_names[at]]
                    if at < self._stored_columns
                    else pa.chunked_array(
                        [pa.repeat(self._constants[at - self._stored_columns], len(table))]
                    )
                    for at in positions
                ]
                yield Block(columns, functools.partial(self._place_of, first_row))
                first_row += len(table)

    def _place_of(self, first_row: int, row: int) -> str:
        return f"{self.path}: row {first_row + row + 1}"

    def _subset_by_subset(
        self, file: pyarrow.parquet.ParquetFile, subsets: list[list[str]], rows: int
    ) -> Iterator[pa.Table]:
        """A paused decoder keeps its pages in memory, so all subsets but one spill to disk."""
        with tempfile.TemporaryFile(dir=self._options.cache_dir) as spool:
            for row_group in range(file.num_row_groups):
                spool.seek(0)
                waiting: list[list[tuple[int, int]]] = []  # each subset's tables: size and offset
                for names in subsets[:-1]:
                    waiting.append([])
                    for table in _tables(file, names, rows, row_group):
                        start = spool.tell()
                        with pa.ipc.new_stream(spool, table.schema) as writer:
                            writer.write_table(table)
                        waiting[-1].append((spool.tell() - start, start))
                spool.flush()
                last = _tables(file, subsets[-1], rows, row_group)
                for table, *places in zip(last, *waiting, strict=True):
                    contents = (_read_at(spool, *place) for place in places)
                    parts = [table, *(pa.ipc.open_stream(part).read_all() for part in contents)]
                    yield pa.table(
                        {name: part[name] for part in parts for name in part.column_names}
                    )


def _read_at(file: IO[bytes], size: int, offset: int) -> bytes:
    file.seek(offset)
    return file.read(size)


def _plain_type(kind: pa.DataType) -> pa.DataType:
    return kind.value_type if pa.types.is_dictionary(kind) else kind


def _tables(
    file: pyarrow.parquet.ParquetFile, names: list[str], rows: int, row_group: int | None = None
) -> Iterator[pa.Table]:
    row_groups = None if row_group is None else [row_group]
    for batch in file.iter_batches(rows, row_groups, names, use_threads=False):
        if len(batch) > 0:
            columns = [column.cast(_plain_type(column.type)) for column in batch.columns]
            yield pa.table(columns, names=batch.schema.names)
    pa.default_memory_pool().release_unused()


def _measure_columns(
    file: pyarrow.parquet.ParquetFile, path: str
) -> tuple[dict[str, int], dict[str, int]]:
    """The memory that a decoded cell of each column takes, and that its decoder takes."""
    cell_bytes: dict[str, int] = {}
    largest: dict[str, Any] = {}
    for row_group in map(file.metadata.row_group, range(file.num_row_groups)):
        for chunk in map(row_group.column, range(row_group.num_columns)):
            name, size = chunk.path_in_schema, chunk.total_uncompressed_size
            cell_bytes[name] = max(cell_bytes.get(name, 0), _cell_size(chunk))
            if name not in largest or size > largest[name].total_uncompressed_size:
                largest[name] = chunk
    with open(path, "rb") as stream:
        pages = {name: _decoder_size(stream, chunk) for name, chunk in largest.items()}
    return cell_bytes, pages


def _cell_size(chunk: Any) -> int:
    if not chunk.physical_type.endswith("BYTE_ARRAY"):
        return 8
    # Text from a dictionary is longer than it is stored.
    bounds = chunk.statistics if chunk.is_stats_set else None
    shown = max(len(bounds.min_raw), len(bounds.max_raw)) if bounds and bounds.has_min_max else 0
    return 32 + max(shown, chunk.total_uncompressed_size // max(chunk.num_values, 1))


def _decoder_size(file: IO[bytes], chunk: Any) -> int:
    """It holds a page as stored, the page unpacked, and the dictionary."""
    dictionary = 0
    if chunk.has_dictionary_page:
        dictionary = _page_size(file, chunk.dictionary_page_offset)
    page = max(dictionary, _page_size(file, chunk.data_page_offset))
    held = dictionary + 2 * min(page, chunk.total_uncompressed_size)
    return _READ_BYTES + held * 3 // 2  # with the allocator's slack


def _page_size(file: IO[bytes], offset: int) -> int:
    """The page's uncompressed size. Writers choose it freely, and pyarrow does not report it.

    A page's header, in Thrift's compact form, begins with a tag, the page's type, another tag, and
    twice the size, as a varint.
    """
    doubled = 0
    for position, byte in enumerate(_read_at(file, 5, max(offset, 0) + 3)):
        doubled |= (byte & 0x7F) << (7 * position)
        if byte < 0x80:
            break
    return doubled // 2
