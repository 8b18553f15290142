"""LIBSVM files, read as one table."""

import io
import itertools
import math
from collections.abc import Iterator, Sequence

from .._inputs.files import FileData, read_libsvm
from .._native import parse_libsvm
from .options import ReadingOptions
from .sources import Source, Text, naming

_LINES_AT_ONCE = 1 << 20


class LibsvmFiles:
    def __init__(self, sources: Sequence[Source], name: str, options: ReadingOptions) -> None:
        self.name = name  # for messages
        self.options = options
        self._sources = sources

    def blocks(self, columns: int = -1) -> Iterator[tuple[FileData, str, int]]:
        """One pass: each block, its file, and how many rows of that file came before it.

        With `columns`, every block has that width.
        """
        first: FileData | None = None
        for source in self._sources:
            rows = 0
            for text in source.texts(self.options.text_block_bytes):
                with naming(source.path):
                    data = _parse(text, columns, first)
                if data.features.rows > 0:
                    first = first or data
                    yield data, source.path, rows
                    rows += data.features.rows


def _parse(text: Text, columns: int, first: FileData | None) -> FileData:
    """Weights and query ids must be present or absent as they are in `first`."""
    try:
        data = read_libsvm(io.BytesIO(text.content), columns=columns)
    except ValueError:
        # The parser counts lines from its start, so empty ones in front make it name the right one.
        millions, rest = divmod(text.first_line - 1, _LINES_AT_ONCE)
        before = itertools.repeat(b"\n" * _LINES_AT_ONCE, millions)
        parse_libsvm(itertools.chain(before, [b"\n" * rest, text.content]), math.nan, 0, columns)
        raise
    for role in ("weight", "qid") if first and data.features.rows > 0 else ():
        is_absent = getattr(data, role) is None
        if is_absent != (getattr(first, role) is None):
            lines = enumerate(text.content.splitlines(), text.first_line)
            line = next(number for number, line in lines if line.partition(b"#")[0].strip())
            article = "no" if is_absent else "a"
            raise ValueError(f"line {line}: there is {article} {role}, unlike in the lines before")
    return data
