"""A file's bytes and text, which can be read again and again."""

import codecs
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import pyarrow as pa

from .._base.system import private_copy
from .._inputs.compression import is_compressed, open_bytes
from .options import ReadingOptions

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


class Text(NamedTuple):
    content: bytes  # whole lines of UTF-8
    first_line: int  # counting from 1


@contextmanager
def naming(path: str) -> Iterator[None]:
    """Puts the file's name in front of complaints about its content."""
    try:
        yield
    except MemoryError:
        raise
    except (ValueError, pa.ArrowException) as error:
        raise ValueError(f"{path}: {error}") from None


def after_last_line(content: bytes) -> int:
    # A carriage return at the very end may be half of a line end.
    return max(content.rfind(b"\n"), content.rfind(b"\r", 0, -1)) + 1


def count_lines(content: bytes) -> int:
    returns = content.count(b"\r") - content.count(b"\r\n") if b"\r" in content else 0
    return content.count(b"\n") + returns


class Source:
    def __init__(self, path: str, options: ReadingOptions) -> None:
        self.path = path
        self._options = options
        self._stored_at = path
        self._is_unpacked = False
        if not stat.S_ISREG(os.stat(path).st_mode):  # a pipe gives its content only once
            self.unpack()
        self._version = self._current_version()

    def unpack(self) -> None:
        """Copies the content to a private file, uncompressed."""
        with open_bytes(self.path) as stream:
            self._stored_at = private_copy(stream, self._options.cache_dir, self)
        self._is_unpacked = True
        self._version = self._current_version()

    def plain_path(self) -> str:
        """Of an uncompressed file with this content."""
        if is_compressed(self.path) and not self._is_unpacked:
            self.unpack()
        self.check_unchanged()
        return self._stored_at

    def _current_version(self) -> tuple[int, int]:
        status = os.stat(self._stored_at)
        return status.st_size, status.st_mtime_ns

    def check_unchanged(self) -> None:
        if self._current_version() != self._version:
            raise ValueError(f"{self.path}: it changed while it was being read")

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        self.check_unchanged()
        with open_bytes(self._stored_at, shown_as=self.path) as stream:
            yield stream
        self.check_unchanged()

    def texts(self, size: int, cut: Callable[[Text], int] | None = None) -> Iterator[Text]:
        """Blocks of about `size` bytes. `cut` tells how much of a text may make a block."""
        pending, line = b"", 1
        with self.open() as stream:
            raw, encoding = stream.read(max(size, 4)), self._options.encoding
            if encoding == "utf-8" and raw.startswith(_UTF16_MARKS) and raw[2:4] != b"\0\0":
                encoding = "utf-16"  # UTF-32's mark goes on with zeros
            decoder = codecs.getincrementaldecoder(
                "utf-8-sig" if encoding == "utf-8" else encoding
            )()
            while True:
                try:
                    pending += decoder.decode(raw, final=not raw).encode()
                except UnicodeDecodeError as error:
                    line += count_lines(pending + error.object[: error.start])
                    advice = "name the file's encoding with --encoding, or its format with --format"
                    problem = f"line {line} is not {encoding} text"
                    raise ValueError(self._options.advised(problem, advice)) from None
                if not raw:
                    break
                end = cut(Text(pending, line)) if cut else after_last_line(pending)
                if end > 0:
                    content, pending = pending[:end], pending[end:]
                    yield Text(content, line)
                    line += count_lines(content)
                raw = stream.read(max(size, len(pending)))
        if pending:
            yield Text(pending, line)
