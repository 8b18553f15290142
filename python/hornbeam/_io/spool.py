"""Copies of files that cannot be read again and again where they are."""

import functools
import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterable
from typing import IO, Any


class Spool:
    """One temporary file with no name holds all the copies, so thousands take one descriptor."""

    def __init__(self, folder: str | None) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    @functools.cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile(dir=self._folder)  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def add(self, chunks: Iterable[bytes]) -> Callable[[], IO[bytes]]:
        """Returns a function that opens the copy. `chunks` may come from an earlier copy."""
        start = end = self._file.seek(0, os.SEEK_END)
        for chunk in chunks:
            with self._lock:
                self._file.seek(end)
                end += self._file.write(chunk)
        return lambda: io.BufferedReader(_Copy(self, start, end - start))

    def read_into(self, room: memoryview, offset: int) -> int:
        with self._lock:
            self._file.seek(offset)
            return int(self._file.readinto(room))


class _Copy(io.RawIOBase):
    def __init__(self, spool: Spool, start: int, size: int) -> None:
        self._spool, self._start, self._size = spool, start, size
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        base = {os.SEEK_SET: 0, os.SEEK_CUR: self._position, os.SEEK_END: self._size}[whence]
        if base + offset < 0:
            raise OSError("it is too short")
        self._position = base + offset
        return self._position

    def readinto(self, buffer: Any) -> int:
        room = memoryview(buffer)[: max(self._size - self._position, 0)]
        count = self._spool.read_into(room, self._start + self._position)
        self._position += count
        return count
