"""LIBSVM files, read as one table."""

import functools
import io
import itertools
import math
import re
from collections.abc import Iterator, Sequence

from .._inputs.files import FileData, read_libsvm
from .._native import parse_libsvm
from .options import ReadingOptions
from .sources import Source, Text, naming

_LINES_AT_ONCE = 1 << 20
_SAMPLED_BYTES = 1 << 16
# Where a label would go: on every line but a comment, since a row may have no features.
_LINE_START = re.compile(rb"(?:\A|(?<=\n)|(?<=\r)(?!\n))(?![ \t]*#|\Z)")
_FIRST_ITEM = re.compile(rb"(?:^|\r)[ \t]*([^\s#]+)", re.MULTILINE)


class LibsvmFiles:
    def __init__(self, sources: Sequence[Source], name: str, options: ReadingOptions) -> None:
        self.name = name  # for messages
        self.options = options
        self._sources = sources
        self._lacks_labels = functools.cache(functools.partial(_lacks_labels, options))

    def blocks(self, columns: int = -1) -> Iterator[tuple[FileData, str, int]]:
        """One pass: each block, its file, and how many rows of that file came before it.

        With `columns`, every block has that width.
        """
        first: FileData | None = None
        for source in self._sources:
            rows, lacks_labels = 0, self._lacks_labels(source)
            for text in source.texts(self.options.text_block_bytes):
                with naming(source.path):
                    labelled = _labelled(text) if lacks_labels else text
                    data = _parse(labelled, columns, first)
                if data.features.rows > 0:
                    first = first or data
                    yield data, source.path, rows
                    rows += data.features.rows


def _labelled(text: Text) -> Text:
    return Text(_LINE_START.sub(b"0 ", text.content), text.first_line)


def _lacks_labels(options: ReadingOptions, source: Source) -> bool:
    """A line that starts with 1:0.5 has either a label and its weight, or a feature."""
    if options.first_item is not None:
        return options.first_item == "feature"
    start = next(source.texts(_SAMPLED_BYTES), Text(b"", 1))
    first = _FIRST_ITEM.search(start.content)
    if first is None or b":" not in first[1] or not _is_valid(_labelled(start)):
        return False
    if not _is_valid(start):
        return True
    problem = (
        f"{source.path}: its first item, '{first[1][:60].decode()}', may be a feature, or a label "
        "and its weight"
    )
    advice = "say which with --first-item feature or --first-item label"
    raise ValueError(options.advised(problem, advice))


def _is_valid(text: Text) -> bool:
    try:
        read_libsvm(io.BytesIO(text.content))
    except ValueError:
        return False
    return True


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
