"""Writing files by the engine's policy, which `src/base/files.h` states."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from .._native import FileReplacement


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place and the permissions of `path` if the block ends well."""
    with FileReplacement(path) as descriptor, open(descriptor, "wb", closefd=False) as file:
        yield file


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)
