"""Finds data files, and opens them whatever their format."""

import errno
import glob
import os
import re
from collections.abc import Sequence
from typing import Any

from .._inputs.compression import is_compressed
from .blocks import TableFile
from .delimited import DelimitedFile
from .libsvm import LibsvmFiles
from .options import ReadingOptions
from .parquet import ParquetFile
from .sources import Source, Text, naming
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


def format_of_name(path: str) -> str | None:
    name = os.path.splitext(path)[0] if is_compressed(path) else path
    return _FORMAT_OF_SUFFIX.get(os.path.splitext(name)[1].lower())


def find_files(patterns: Sequence[str]) -> list[str]:
    """In the order given, and each pattern's matches sorted. A file's own name is no pattern."""
    paths = []
    for pattern in map(os.path.expanduser, patterns):
        if os.path.lexists(pattern) or glob.escape(pattern) == pattern:
            paths.append(pattern)
        elif matches := glob.glob(pattern, recursive=True):
            paths += sorted(matches)
        else:
            raise FileNotFoundError(errno.ENOENT, "No file matches", pattern)
    return paths


def open_files(paths: Sequence[str], options: ReadingOptions) -> TableFiles | LibsvmFiles:
    found: list[tuple[Source, dict[str, Any]]] = []
    for path in paths:
        if os.path.isdir(path) and (options.format or format_of_name(path)) in (None, "parquet"):
            found += [(Source(part, options), keys) for part, keys in _partitions(path)]
        else:
            found.append((Source(path, options), {}))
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

    with naming(folder):
        dataset = pyarrow.dataset.dataset(os.path.abspath(folder), partitioning="hive")
        if not dataset.files:
            raise ValueError("it holds no Parquet files")
    keys_of = pyarrow.dataset.get_partition_keys
    parts = {part.path: keys_of(part.partition_expression) for part in dataset.get_fragments()}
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
