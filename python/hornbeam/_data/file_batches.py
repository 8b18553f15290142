"""Data files as a DataIter."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

from .._base.urls import local_path
from .._inputs.text.expectation import NUMBER, Expectation
from .._io.examples import (
    Examples,
    LibsvmExamples,
    TableExamples,
    as_floats,
    features_besides,
    features_known_to,
)
from .._io.files import find_files, open_files
from .._io.libsvm import LibsvmFiles
from .._io.options import ReadingOptions
from .._io.tables import TableFiles
from .iterator import BatchIterator, DataIter
from .matrix import DMatrix

_Path: TypeAlias = str | os.PathLike[str]

# `train` stores no column formats, so the values must equal those of a frame of the same file.
_AS_A_MATRIX_WOULD = Expectation(merges_spellings=False, finds_codes=False)


def file_iterator(
    data: _Path | Sequence[_Path],
    *,
    label: str | None = None,
    memory_limit: int | None = None,
    cache_dir: _Path | None = None,
    ref: DMatrix | None = None,
) -> DataIter:
    """The rows of a file, or of those that a pattern or a list names, one file after another.

    `label` names a column. Reading takes a part of `memory_limit`, which the result states as
    `_reserved_bytes`. With `ref`, the columns are read as that matrix holds them.
    """
    patterns = [data] if isinstance(data, str | os.PathLike) else data
    paths = find_files(patterns)
    options = ReadingOptions(
        memory_limit=memory_limit,
        cache_dir=None if cache_dir is None else local_path(cache_dir, "cache_dir"),
    )
    examples = _examples(open_files(paths, options), label, ref)

    def start_pass() -> Iterator[dict[str, Any]]:
        batch = None
        for batch in examples.batches():
            yield {
                "data": batch.features,
                "label": None if batch.labels is None else as_floats(batch.labels),
                "weight": batch.weights,
                "qid": batch.query_ids,
            }
        if batch is None:
            raise ValueError(f"{examples.name}: there are no rows")

    return BatchIterator(start_pass, examples.reserved_bytes())


def _examples(files: TableFiles | LibsvmFiles, label: str | None, ref: DMatrix | None) -> Examples:
    if isinstance(files, LibsvmFiles):
        if label is not None:
            raise ValueError(
                f"{files.name}: LIBSVM lines begin with their labels, so give no label"
            )
        return LibsvmExamples(files, -1 if ref is None else ref.num_col())
    if not isinstance(label, str | None):
        raise TypeError(f"with files, label must name a column, not be a {type(label).__name__}")
    if ref is not None and ref.feature_names:
        features = features_known_to(ref._matrix, ref.feature_names)
    else:
        left_out = [] if label is None else [label]
        stored_text = [] if files.is_text else list(filter(files.holds_text, files.names))
        features = features_besides(files, left_out, stored_text, _AS_A_MATRIX_WOULD)
    return TableExamples(files, features, label, NUMBER)
