"""Moves whole files to and from URLs, through a buffer of fixed size.

Every failure is an OSError that names the file and shows no credentials.
"""

import base64
import errno
import functools
import os
import posixpath
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from http import HTTPStatus
from typing import Any
from urllib.parse import quote, unquote

from .optional import require
from .urls import Url

_CHUNK_BYTES = 8 << 20
# The clients' code, and a chunk on its way through them.
TRANSFER_BYTES = 5 * _CHUNK_BYTES
_ARROW_SCHEMES = ("s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs")
_SILENT_SECONDS = 30


@contextmanager
def transferring(url: Url, verb: str = "read") -> Iterator[None]:
    try:
        yield
    except (MemoryError, ImportError):
        raise
    except FileNotFoundError:
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(url)) from None
    except Exception as error:  # each client has exceptions of its own
        cause = url.hiding_credentials(str(error)) or type(error).__name__
        raise OSError(f"cannot {verb} {url}: {cause}") from None


def file_system_of(url: Url) -> tuple[Any, str]:
    """pyarrow's file system, and the file's path in it."""
    if url.is_web:
        raise OSError("over HTTP, files can only be downloaded")
    # The path stays out of the URL, so that it is taken literally, as the clouds' own tools do.
    user = ":".join(quote(unquote(part), safe="") for part in url.user.split(":", 1))
    query = url.query
    if url.scheme in ("gs", "gcs") and "retry_limit_seconds=" not in query:
        query = f"retry_limit_seconds={_SILENT_SECONDS}&{query}".rstrip("&")  # or 15 minutes
    server = f"{url.scheme}://{user and user + '@'}{url.host}/{query and '?' + query}"
    system, root = _connect(server, os.getpid(), frozenset(os.environ.items()))
    return system, root.rstrip("/") + url.path.rstrip("/")


@functools.lru_cache(maxsize=8)
def _connect(server: str, _process: int, _environment: object) -> tuple[Any, str]:
    """A client takes its keys from the environment when it is made, and cannot cross a fork."""
    import pyarrow.fs

    if server.partition(":")[0] in _ARROW_SCHEMES:
        return pyarrow.fs.FileSystem.from_uri(server)  # type: ignore[no-any-return]
    system, root = require("fsspec", "this kind of URL").core.url_to_fs(server)
    return pyarrow.fs.PyFileSystem(pyarrow.fs.FSSpecHandler(system)), root


def kind_of(url: Url) -> str | None:
    """ "file", "folder", or None if there is nothing. A web address always counts as a file."""
    from pyarrow.fs import FileType

    if url.is_web:
        return "file"
    with transferring(url):
        system, path = file_system_of(url)
        found = system.get_file_info(path).type
    return {FileType.NotFound: None, FileType.Directory: "folder"}.get(found, "file")


def names_under(folder: Url, recursive: bool, with_files: bool) -> list[str]:
    """Of folders and perhaps files, relative to `folder`."""
    from pyarrow.fs import FileSelector

    with transferring(folder):
        system, path = file_system_of(folder)
        found = system.get_file_info(FileSelector(path, allow_not_found=True, recursive=recursive))
    return [each.path[len(path) :].strip("/") for each in found if with_files or not each.is_file]


def chunks_of(url: Url, size: int = _CHUNK_BYTES) -> Iterator[bytes]:
    """The whole file. If it breaks off or is replaced meanwhile, the last step raises."""
    with transferring(url):
        yield from _web_chunks(url, size) if url.is_web else _stored_chunks(url, size)


def first_bytes(url: Url, count: int) -> bytes:
    with closing(chunks_of(url, count)) as chunks:  # type: ignore[type-var]
        return next(chunks, b"")


def download(url: Url, write: Callable[[bytes], object]) -> None:
    for chunk in chunks_of(url):
        write(chunk)


def _stored_chunks(url: Url, size: int) -> Iterator[bytes]:
    system, path = file_system_of(url)
    before = system.get_file_info(path)
    with system.open_input_stream(path, compression=None) as stream:
        yield from _counted(stream, size, before.size)
    after = system.get_file_info(path)
    if (after.size, after.mtime_ns) != (before.size, before.mtime_ns):
        raise OSError("it changed while it was being read")


def _web_chunks(url: Url, size: int) -> Iterator[bytes]:
    from urllib.request import Request, urlopen

    request = Request(quote(url + (url.query and "?" + url.query), safe="%/:?&=+@,;$!*'()[]"))
    if url.user:
        name, _, password = map(unquote, url.user.partition(":"))
        login = base64.b64encode(f"{name}:{password}".encode()).decode()
        request.add_unredirected_header("Authorization", f"Basic {login}")
    with urlopen(request, timeout=_SILENT_SECONDS) as response:
        if response.status == HTTPStatus.PARTIAL_CONTENT:
            raise OSError("the server sent only a part of it")
        yield from _counted(response, size, response.length)


def _counted(stream: Any, size: int, expected: int | None) -> Iterator[bytes]:
    received = 0
    while chunk := stream.read(size):
        received += len(chunk)
        yield chunk
    if expected is not None and received != expected:
        raise OSError(f"{received:,} bytes arrived, but it has {expected:,}")


def upload(source: str, url: Url) -> None:
    """Replaces the remote file with a local one, or leaves it as it was."""
    from concurrent.futures import ThreadPoolExecutor

    with transferring(url, "write"):
        if url.path.endswith("/"):
            raise OSError("it is a folder")
        system, path = file_system_of(url)
        if url.scheme == "s3":
            # An object appears only when its stream is closed, and one above 5 GB cannot be
            # renamed. Ctrl-C would close the stream early, but it does not reach another thread.
            with ThreadPoolExecutor(1) as pool:
                pool.submit(_copy, source, system, path).result()
            return
        partial = posixpath.join(posixpath.dirname(path), f".hornbeam-{uuid.uuid4().hex}")
        try:
            _copy(source, system, partial)
            system.move(partial, path)
        except BaseException:
            with suppress(Exception):
                system.delete_file(partial)
            raise


def _copy(source: str, system: Any, path: str) -> None:
    with open(source, "rb") as file, system.open_output_stream(path, compression=None) as stream:
        while chunk := file.read(_CHUNK_BYTES):
            stream.write(chunk)
            stream.flush()  # or the client would queue the whole file in memory


def remove(url: Url) -> None:
    with suppress(FileNotFoundError), transferring(url, "remove"):
        system, path = file_system_of(url)
        system.delete_file(path)
