"""A file's bytes and text, which can be read again and again."""

import codecs
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import IO, NamedTuple

import pyarrow as pa

from .._base import remote
from .._base.urls import Url
from .._inputs.compression import decompressing, is_compressed
from .options import ReadingOptions
from .spool import Spool

_COPIED_BYTES = 1 << 20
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
    """A remote file is fetched once, into `spool`, because training makes many passes."""

    def __init__(self, path: str, options: ReadingOptions, spool: Spool) -> None:
        self.path = path
        self._options = options
        self._spool = spool
        self._open_copy: Callable[[], IO[bytes]] | None = None
        self._is_packed = is_compressed(path)
        if isinstance(path, Url):
            self._open_copy = spool.add(remote.chunks_of(path))
            return
        self._version = self._current_version()
        if not stat.S_ISREG(os.stat(path).st_mode):  # a pipe gives its content only once
            self._unpack()

    def _unpack(self) -> None:
        with self._content() as stream:
            self._open_copy = self._spool.add(iter(lambda: stream.read(_COPIED_BYTES), b""))
        self._is_packed = False

    def _current_version(self) -> tuple[int, int]:
        status = os.stat(self.path)
        return status.st_size, status.st_mtime_ns

    def _check_unchanged(self) -> None:
        if self._open_copy is None and self._current_version() != self._version:
            raise ValueError(f"{self.path}: it changed while it was being read")

    @contextmanager
    def _content(self) -> Iterator[IO[bytes]]:
        with (
            self._open_copy() if self._open_copy else open(self.path, "rb") as file,
            decompressing(file, self.path, self._is_packed) as stream,
        ):
            yield stream

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        self._check_unchanged()
        with self._content() as stream:
            yield stream
        self._check_unchanged()

    @contextmanager
    def open_seekable(self) -> Iterator[pa.NativeFile]:
        if self._is_packed:
            self._unpack()
        self._check_unchanged()
        copy = self._open_copy
        with pa.PythonFile(copy(), "r") if copy else pa.OSFile(self.path) as stream:
            yield stream
        self._check_unchanged()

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
