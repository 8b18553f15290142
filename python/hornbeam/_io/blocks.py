"""The interface that the readers of all table formats share."""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple, Protocol

import pyarrow as pa


class Block(NamedTuple):
    """Some columns of consecutive rows, as the file stores them."""

    columns: list[pa.ChunkedArray]
    place_of: Callable[[int], str]  # the file, and the line or row, for messages


class TableFile(Protocol):
    path: str
    schema: pa.Schema
    categorical: Collection[str]  # the columns that the file declares to be categories

    def blocks(self, positions: Sequence[int]) -> Iterator[Block]:
        """One pass over the columns at these distinct positions. No block is empty."""

    def reading_bytes(self) -> int:
        """The memory that reading needs, with its batches."""
