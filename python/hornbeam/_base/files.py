"""Writing files by the engine's policy, which `src/base/files.h` states; and URLs as files."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from .._native import FileReplacement, XGBoostError
from . import remote
from .urls import Url, located


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A new file, which takes the place and the permissions of `path` if the block ends well."""
    with (
        path_to_write(path) as local,
        FileReplacement(local) as descriptor,
        open(descriptor, "wb", closefd=False) as file,
    ):
        yield file


def write_atomically(path: str | os.PathLike[str], content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


@contextmanager
def path_to_write(name: str | os.PathLike[str], keeps_unsent: bool = True) -> Iterator[str]:
    """A local path. For a URL, the file is uploaded if the block ends well."""
    url = located(name)
    if not isinstance(url, Url):
        yield url
        return
    folder, is_unsent = tempfile.mkdtemp(prefix="hornbeam-"), False
    local = os.path.join(folder, "unsent" + os.path.splitext(url.path)[1])
    try:
        yield local
        try:
            remote.upload(local, url)
        except (OSError, ImportError) as error:
            is_unsent = keeps_unsent
            raise OSError(f"{error}; the file is kept as {local}") if is_unsent else error from None
    finally:
        if not is_unsent:
            shutil.rmtree(folder)


@contextmanager
def path_to_read(name: str | os.PathLike[str], folder: str | None = None) -> Iterator[str]:
    """A local path. For a URL, it is that of a copy in `folder`, which the block's end removes."""
    url = located(name)
    if not isinstance(url, Url):
        yield url
        return
    with tempfile.TemporaryDirectory(dir=folder, ignore_cleanup_errors=True) as scratch:
        local = os.path.join(scratch, "copy")
        with open(local, "wb") as file:
            remote.download(url, file.write)
        try:
            yield local
        except XGBoostError as error:
            raise XGBoostError(str(error).replace(local, url)) from None
