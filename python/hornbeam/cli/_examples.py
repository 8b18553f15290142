"""Opens the files that a command names."""

import argparse
from collections.abc import Sequence

from .._inputs.text.expectation import CATEGORICAL, LABEL, NUMBER
from .._io.examples import Examples, LibsvmExamples, Roles, TableExamples, features_besides
from .._io.files import open_files
from .._io.libsvm import LibsvmFiles
from .._io.options import ReadingOptions


def reading_options(
    options: argparse.Namespace, text_columns: Sequence[str] = ()
) -> ReadingOptions:
    return ReadingOptions(
        format=options.format,
        separator=options.separator,
        has_header=not options.no_header,
        decimal=options.decimal,
        date_order=options.date_order,
        missing=options.missing,
        not_missing=options.not_missing,
        text_columns=text_columns,
        first_item=options.first_item,
        encoding=options.encoding,
        memory_limit=options.memory_limit,
        cache_dir=options.cache_dir,
        has_flags=True,
    )


def roles_in(options: argparse.Namespace) -> Roles:
    return Roles(*(getattr(options, role, None) for role in Roles._fields))


def open_examples(
    paths: Sequence[str], options: argparse.Namespace, like: Examples | None = None
) -> Examples:
    """With `like`, which has been read, the files must hold the same columns."""
    files = open_files(paths, reading_options(options, options.categorical))
    if like is not None and isinstance(files, LibsvmFiles) != isinstance(like, LibsvmExamples):
        raise ValueError(f"{files.name}: either both files or neither must be in LIBSVM format")
    if isinstance(files, LibsvmFiles):
        for option in ("label", *Roles._fields, "categorical", "ignore", "skip-unlabelled"):
            if getattr(options, option.replace("-", "_")):
                raise ValueError(
                    f"{files.name}: LIBSVM data has no named columns, so --{option} does not apply"
                )
        return LibsvmExamples(files, -1 if like is None else like.columns)

    if options.label is None:
        raise ValueError(f"{files.name}: name the column to predict with --label")
    if isinstance(like, TableExamples):
        return like.like_these(files)
    [label] = files.find([options.label])
    roles = roles_in(options)
    # The time stays a feature.
    others = [name for role, name in roles.given().items() if role != "time"]
    left_out = [label, *files.find([*others, *options.ignore])]
    features = features_besides(files, left_out, options.categorical)
    expected = LABEL
    if label in files.find(options.categorical):
        expected = CATEGORICAL
    elif options.task == "regression":
        expected = NUMBER
    elif label in files.categorical:
        expected = CATEGORICAL
    return TableExamples(files, features, label, expected, roles, options.skip_unlabelled)
