"""How files are to be read, and in how much memory."""

from collections.abc import Sequence
from dataclasses import dataclass

_MEBIBYTE = 1 << 20
# What loading pyarrow and running its kernels makes resident, with pandas, which it imports.
LIBRARY_BYTES = 120 * _MEBIBYTE
# Batches gain no speed from more memory than this limit gives them.
_AMPLE_LIMIT = 1024 * _MEBIBYTE


@dataclass(frozen=True)
class ReadingOptions:
    format: str | None = None
    separator: str | None = None
    has_header: bool = True
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()  # besides the usual spellings
    not_missing: Sequence[str] = ()
    encoding: str = "utf-8"
    memory_limit: int | None = None  # of which reading takes a part
    cache_dir: str | None = None
    has_flags: bool = False  # whether the user can act on advice that names a command's options

    def advised(self, problem: str, advice: str) -> str:
        return f"{problem}; {advice}" if self.has_flags else problem

    @property
    def batch_memory(self) -> int:
        """For a batch in all the forms that it passes through, and the batch before it."""
        return max(16 * _MEBIBYTE, min(self.memory_limit or _AMPLE_LIMIT, _AMPLE_LIMIT) // 8)

    @property
    def text_block_bytes(self) -> int:
        # A cell of two bytes grows to an offset in two tables and eight bytes in two more.
        return self.batch_memory // 40

    @property
    def decoded_block_bytes(self) -> int:
        return self.batch_memory // 8

    @property
    def decoder_memory(self) -> int:
        """For the Parquet pages of the columns that are read side by side."""
        return (self.memory_limit or _AMPLE_LIMIT) // 5

    @property
    def category_memory(self) -> int | None:
        return None if self.memory_limit is None else self.memory_limit // 16
