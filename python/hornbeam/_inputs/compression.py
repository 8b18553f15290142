"""Files that are compressed if their names say so."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
COMPRESSED_SUFFIXES = (*_ARROW_CODECS, ".xz", ".zip")


def is_compressed(path: str) -> bool:
    return path.lower().endswith(COMPRESSED_SUFFIXES)


@contextmanager
def decompressing(file: IO[bytes], path: str, is_packed: bool = True) -> Iterator[IO[bytes]]:
    """The content of the file `path`. Faults in it, also those that the reader finds, name it."""
    import lzma
    import zipfile
    import zlib

    damage = (EOFError, NotImplementedError, lzma.LZMAError, zipfile.BadZipFile, zlib.error)
    try:
        yield _decompressed(file, os.path.splitext(path)[1].lower()) if is_packed else file
    except (ValueError, OSError, *damage) as error:
        raise ValueError(f"{path}: {error}") from None


def _decompressed(file: IO[bytes], suffix: str) -> Any:
    import lzma
    import zipfile

    if suffix in _ARROW_CODECS:
        import pyarrow as pa

        return pa.CompressedInputStream(file, _ARROW_CODECS[suffix])
    if suffix == ".xz":
        return lzma.LZMAFile(file)
    if suffix != ".zip":
        return file
    archive = zipfile.ZipFile(file)
    members = [
        member
        for member in archive.infolist()
        if not member.is_dir() and not member.filename.startswith("__MACOSX/")
    ]
    if len(members) != 1:
        raise ValueError(f"the archive must hold one file, but holds {len(members)}")
    if members[0].flag_bits & 1:
        raise ValueError("the archive is encrypted")
    return archive.open(members[0])


@contextmanager
def compressing(file: IO[bytes], path: str) -> Iterator[IO[bytes]]:
    """Writes to `file`, which stays open, what a file of this name should hold."""
    import lzma
    import zipfile

    import pyarrow as pa

    stem, suffix = os.path.splitext(path)
    suffix = suffix.lower()
    if suffix in _ARROW_CODECS:
        # Arrow closes what it writes to.
        with (
            open(file.fileno(), "wb", closefd=False) as borrowed,
            pa.CompressedOutputStream(borrowed, _ARROW_CODECS[suffix]) as stream,
        ):
            yield stream
    elif suffix == ".zip":
        with (
            zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
            archive.open(os.path.basename(stem), "w", force_zip64=True) as member,
        ):
            yield member
    elif suffix == ".xz":
        with lzma.LZMAFile(file, "w") as stream:
            yield stream
    else:
        yield file
