"""Opens the files that a command names."""

import argparse
from collections.abc import Sequence

from .._readers.cells import Kind
from .._readers.examples import Examples, LibsvmExamples, TableExamples, features_besides
from .._readers.files import open_files
from .._readers.libsvm import LibsvmFiles
from .._readers.options import ReadingOptions


def reading_options(options: argparse.Namespace) -> ReadingOptions:
    return ReadingOptions(
        format=options.format,
        separator=options.separator,
        has_header=not options.no_header,
        decimal=options.decimal,
        date_order=options.date_order,
        missing=options.missing,
        not_missing=options.not_missing,
        encoding=options.encoding,
        memory_limit=options.memory_limit,
        cache_dir=options.cache_dir,
        has_flags=True,
    )


def open_examples(
    paths: Sequence[str], options: argparse.Namespace, like: Examples | None = None
) -> Examples:
    """With `like`, which has been read, the files must hold the same columns."""
    files = open_files(paths, reading_options(options))
    if like is not None and isinstance(files, LibsvmFiles) != isinstance(like, LibsvmExamples):
        raise ValueError(f"{files.name}: either both files or neither must be in LIBSVM format")
    if isinstance(files, LibsvmFiles):
        for option in ("label", "weight", "categorical", "ignore"):
            if getattr(options, option):
                raise ValueError(
                    f"{files.name}: LIBSVM data has no named columns, so --{option} does not apply"
                )
        return LibsvmExamples(files, -1 if like is None else like.columns)

    if options.label is None:
        raise ValueError(f"{files.name}: name the column to predict with --label")
    [label] = files.find([options.label])
    label_kind: Kind | None = None
    if isinstance(like, TableExamples):
        features = like.features_for_others()
        label_kind = "text" if like.has_text_labels else "number"
    else:
        weight = [] if options.weight is None else files.find([options.weight])
        left_out = [label, *weight, *files.find(options.ignore)]
        features = features_besides(files, left_out, options.categorical)
        if label in files.find(options.categorical):
            label_kind = "text"
        elif options.task == "regression":
            label_kind = "number"
    return TableExamples(files, features, label, label_kind, options.weight)
