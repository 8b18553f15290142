"""Finds data files, and opens them whatever their format."""

import dataclasses
import errno
import fnmatch
import glob
import os
import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any

from .._base import remote
from .._base.urls import Url, located
from .._inputs.compression import is_compressed
from .blocks import TableFile
from .delimited import DelimitedFile
from .libsvm import LibsvmFiles
from .options import ReadingOptions
from .parquet import ParquetFile
from .sources import Source, Text, naming
from .spool import Spool
from .tables import TableFiles

_FORMAT_OF_SUFFIX = {
    ".csv": "csv",
    ".tsv": "tsv",
    ".tab": "tsv",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".libsvm": "libsvm",
    ".svm": "libsvm",
}
_OTHER_FORMATS = {
    "a spreadsheet": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".numbers"),
    "JSON": (".json", ".jsonl", ".ndjson"),
    "an Arrow file": (".arrow", ".feather"),
}
_LIBSVM_LINE = re.compile(
    rb"^[ \t]*[-+.\deE:]+[ \t]+(qid|\d+):[-+.\deE]+([ \t#]|\r?$)", re.MULTILINE
)
_SAMPLED_BYTES = 1 << 16
_WILDCARD = re.compile(r"[*?[]")


def format_of_name(path: str) -> str | None:
    name = os.path.splitext(path)[0] if is_compressed(path) else path
    return _FORMAT_OF_SUFFIX.get(os.path.splitext(name)[1].lower())


def find_files(patterns: Sequence[str | os.PathLike[str]]) -> list[str]:
    """In the order given, and each pattern's matches sorted. A file's own name is no pattern."""
    paths: list[str] = []
    for pattern in map(located, patterns):
        if not (matches := _remote_files(pattern) if isinstance(pattern, Url) else _files(pattern)):
            raise FileNotFoundError(errno.ENOENT, "No file matches", str(pattern))
        paths += _outermost(sorted(matches))
    return paths


def _outermost(matches: list[str]) -> list[str]:
    """A folder stands for its files, which must not be read a second time."""
    places = set(map(PurePath, matches))
    return [path for path in dict.fromkeys(matches) if places.isdisjoint(PurePath(path).parents)]


def files_in(path: str) -> list[str]:
    """Those that reading a file or a folder opens."""
    return [part for part, _ in _partitions(path)] if is_folder(path) else [path]


def _files(pattern: str) -> Sequence[str]:
    if os.path.lexists(pattern) or not _WILDCARD.search(pattern):
        return [pattern]
    return glob.glob(pattern, recursive=True)


def _remote_files(pattern: Url) -> Sequence[str]:
    if not (wildcard := _WILDCARD.search(pattern.path)) or remote.kind_of(pattern):
        return [pattern]
    folder = pattern.path[: wildcard.start()].rpartition("/")[0]
    steps = pattern.path[len(folder) :].strip("/").split("/")
    is_deep, with_files = len(steps) > 1 or "**" in steps, not pattern.path.endswith("/")
    names = remote.names_under(pattern.with_path(folder), is_deep, with_files)
    if names and steps == ["**"]:
        return [pattern.with_path(folder)]
    return [pattern.with_path(f"{folder}/{n}") for n in names if _matches(n.split("/"), steps)]


def _matches(names: list[str], steps: list[str]) -> bool:
    """By the rules of `glob`: `**` stands for any folders, and no wildcard for a leading dot."""
    if not names or not steps:
        return not names and steps in ([], ["**"])
    may_match = steps[0].startswith(".") or not names[0].startswith(".")
    if steps[0] == "**":
        return _matches(names, steps[1:]) or (may_match and _matches(names[1:], steps))
    return may_match and fnmatch.fnmatchcase(names[0], steps[0]) and _matches(names[1:], steps[1:])


def is_folder(path: str) -> bool:
    return remote.kind_of(path) == "folder" if isinstance(path, Url) else os.path.isdir(path)


def open_files(paths: Sequence[str], options: ReadingOptions) -> TableFiles | LibsvmFiles:
    options = dataclasses.replace(options, is_remote=any(isinstance(p, Url) for p in paths))
    spool = Spool(options.cache_dir)
    found: list[tuple[Source, dict[str, Any]]] = []
    for path in paths:
        if (options.format or format_of_name(path)) in (None, "parquet") and is_folder(path):
            found += [(Source(part, options, spool), keys) for part, keys in _partitions(path)]
        else:
            found.append((Source(path, options, spool), {}))
    if not found:
        raise ValueError("there are no files to read")
    sources = [source for source, _ in found]
    family = _family_of(sources[0], options)
    for source in sources[1:]:
        if (other := _family_of(source, options)) != family:
            raise ValueError(f"{source.path} is {other}, but {sources[0].path} is {family}")
    name = paths[0] if len(paths) == 1 else f"{paths[0]} and {len(paths) - 1:,} more"
    if family == "LIBSVM":
        return LibsvmFiles(sources, name, options)
    files: list[TableFile] = [
        ParquetFile(source, options, keys)
        if family == "Parquet"
        else DelimitedFile(source, options)
        for source, keys in found
    ]
    return TableFiles(files, name, options)


def _partitions(folder: str) -> list[tuple[str, dict[str, Any]]]:
    """The Parquet files in a folder, each with the columns that its path spells as name=value."""
    import pyarrow.dataset

    system = None
    with remote.transferring(folder) if isinstance(folder, Url) else naming(folder):
        if isinstance(folder, Url):
            system, root = remote.file_system_of(folder)
        else:
            root = os.path.abspath(folder)
        dataset = pyarrow.dataset.dataset(root, filesystem=system, partitioning="hive")
        if not dataset.files:
            raise ValueError("it holds no Parquet files")

    def name_of(path: str) -> str:
        if isinstance(folder, Url):
            return folder.with_path(folder.path.rstrip("/") + path[len(root) :])
        return path

    keys_of = pyarrow.dataset.get_partition_keys
    parts = {name_of(p.path): keys_of(p.partition_expression) for p in dataset.get_fragments()}
    return sorted(parts.items())


def _family_of(source: Source, options: ReadingOptions) -> str:
    for name, suffixes in _OTHER_FORMATS.items():
        if options.format is None and source.path.lower().endswith(suffixes):
            raise ValueError(f"{source.path} is {name}; save the table as CSV or Parquet")
    file_format = options.format or format_of_name(source.path) or _format_of_content(source)
    return {"parquet": "Parquet", "libsvm": "LIBSVM"}.get(file_format, "CSV or TSV")


def _format_of_content(source: Source) -> str:
    with source.open() as stream:
        if stream.read(4) == b"PAR1":
            return "parquet"
    start = next(source.texts(_SAMPLED_BYTES, lambda text: len(text.content)), Text(b"", 1))
    return "libsvm" if _LIBSVM_LINE.search(start.content) else "csv"
