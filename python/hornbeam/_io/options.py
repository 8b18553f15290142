"""How files are to be read, and in how much memory.

The memory for reading depends on the files and not on the user's limit. An error can therefore name
the smallest limit that works.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from .._base.remote import TRANSFER_BYTES
from .._inputs.text.notation import Notation

_MEBIBYTE = 1 << 20
# What loading pyarrow and running its kernels makes resident, with pandas, which it imports.
LIBRARY_BYTES = 120 * _MEBIBYTE
# For the copies of a batch as text, columns and floats, and for the batch before it.
BATCH_BYTES = 32 * _MEBIBYTE
_AMPLE_LIMIT = 2 * 10**9
_CELL_ADVICE = {
    "number": "say which is the decimal mark with --decimal . or --decimal ,",
    "time": "say which with --date-order dmy or --date-order mdy",
    "missing": "if it marks a missing value, say so with --missing",
    "stray": "correct it, name it with --missing, or make the column --categorical",
    "unread": "correct the column, leave it out with --ignore, or insist with --categorical",
}


def batch_scale(columns: int) -> int:
    """Each column of a batch has a fixed cost, so a wide table has batches this much larger."""
    return min(1 + columns // 400, 4)


@dataclass(frozen=True)
class ReadingOptions:
    format: str | None = None
    separator: str | None = None
    has_header: bool = True
    decimal: str | None = None
    date_order: str | None = None
    missing: Sequence[str] = ()  # besides the usual spellings
    not_missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()  # that are known to be categories, whatever they look like
    first_item: str | None = "label"  # of a LIBSVM line: "label", "feature", or None to find out
    encoding: str = "utf-8"
    memory_limit: int | None = None
    cache_dir: str | None = None
    has_flags: bool = False  # whether the user can act on advice that names a command's options
    is_remote: bool = False  # whether any of the files is

    def advised(self, problem: str, advice: str) -> str:
        return f"{problem}; {advice}" if self.has_flags else problem

    def notation(self) -> Notation:
        advice = _CELL_ADVICE if self.has_flags else {}
        return Notation(
            self.missing, self.not_missing, self.decimal, self.date_order, advice=advice
        )

    @property
    def library_bytes(self) -> int:
        return LIBRARY_BYTES + (TRANSFER_BYTES if self.is_remote else 0)

    @property
    def text_block_bytes(self) -> int:
        # A two-byte cell costs an offset in each of two text tables, and a double in two more.
        return BATCH_BYTES // 40

    @property
    def decoded_block_bytes(self) -> int:
        return BATCH_BYTES // 8

    @property
    def decoder_memory(self) -> int:
        """For the Parquet pages of the columns that are read side by side."""
        is_ample = self.memory_limit is None or self.memory_limit >= _AMPLE_LIMIT
        return (256 if is_ample else 48) * _MEBIBYTE
