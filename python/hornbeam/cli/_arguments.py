"""The options of each command."""

import argparse
import codecs
import contextlib
import os
import re
import sys
from collections.abc import Sequence
from typing import NoReturn

from .._base.sizes import parse_size
from .._base.urls import located, without_credentials
from .._native import version
from ._terminal import tell


class _UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message} (see '{self.prog} --help')")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        return _parsed(words)
    except _UsageError as error:
        tell(f"error: {without_credentials(str(error), words)}")
        raise SystemExit(2) from None


def _parsed(words: list[str]) -> argparse.Namespace:
    parser = _Parser(prog="hornbeam", description="Gradient-boosted trees for CPU and GPU.")
    parser.add_argument("--version", action="version", version=f"hornbeam {version}")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary, add_options in (
        ("train", "Train a model on files.", _add_training_options),
        ("predict", "Score the rows of files with a model.", _add_scoring_options),
        ("evaluate", "Compare a model's predictions with the labels.", _add_evaluation_options),
        ("explain", "Show what each feature adds to each row's score.", _add_explanation_options),
        ("inspect", "Describe a model.", _add_inspection_options),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        add_options(command)
        if name != "inspect":
            command.add_argument("--device", help="cpu (the default), cuda or cuda:N")
            _add_reading_options(command)
    summary = "Run a Python program in which 'import xgboost' gives Hornbeam."
    usage = "%(prog)s [PYTHON_OPTION ...] (SCRIPT | -m MODULE | -c CODE | -) [ARGUMENT ...]"
    run = commands.add_parser("run", help=summary, description=summary, usage=usage)
    # argparse would take the program's options for its own, and drop a "--".
    if words[:1] == ["run"] and words[1:2] not in (["-h"], ["--help"]):
        _check_python_options(words[1:], run)
        return argparse.Namespace(command="run", python_arguments=words[1:])
    return parser.parse_args(words)


def _check_python_options(words: list[str], parser: argparse.ArgumentParser) -> None:
    """Reads Python's options up to the program. Two of them would turn the alias off."""
    if not words:
        parser.error("name a script, or -m and a module")
    remaining = iter(words)
    for word in remaining:
        if not word.startswith("-") or word in ("-", "--"):
            return
        if word == "--check-hash-based-pycs":
            next(remaining, None)
            continue
        # Letters may be joined, as in -um. The first one that takes a value ends them.
        flags, with_value, value = (*re.split("([cmWX])", word, maxsplit=1), "", "")[:3]
        if refused := sorted({"E", "I"} & set(flags)):
            parser.error(f"-{refused[0]} makes Python ignore PYTHONPATH, which carries the alias")
        if with_value in ("c", "m"):
            return
        if with_value and not value:
            next(remaining, None)


def _add_model(parser: argparse.ArgumentParser) -> None:
    about = "the file or URL of a model saved by Hornbeam or XGBoost"
    parser.add_argument("model", metavar="MODEL", type=located, help=about)


def _add_data(parser: argparse.ArgumentParser) -> None:
    about = "CSV, TSV, Parquet or LIBSVM files or URLs, or patterns such as 'data/*.parquet'"
    parser.add_argument("data", metavar="DATA", nargs="+", help=about)


def _add_roles(parser: argparse.ArgumentParser) -> "argparse._MutuallyExclusiveGroup":
    parser.add_argument("--weight", metavar="COLUMN", help="a column of row weights")
    _add_offset(parser)
    units = parser.add_mutually_exclusive_group()
    units.add_argument("--query", metavar="COLUMN", help="a column of queries, whose rows to rank")
    return units


def _add_offset(parser: argparse.ArgumentParser) -> None:
    about = "a column that is added to the margin, such as the logarithm of exposure"
    parser.add_argument("--offset", metavar="COLUMN", help=about)


def _add_training_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    _add_data(parser)
    add("--label", metavar="COLUMN", help="the column to predict (not for LIBSVM)")
    about = "where to save it: .json, .hbm, otherwise UBJSON"
    add("--model", metavar="OUT", type=located, required=True, help=about)
    add("--task", choices=("classification", "regression"), help="default: from the label")
    _add_roles(parser).add_argument(
        "--group", metavar="COLUMN", help="a column whose rows with one value are held out together"
    )
    add("--time", metavar="COLUMN", help="a column of times, to validate on later rows")
    add(
        "--categorical",
        metavar="COLUMN",
        action="append",
        default=[],
        help="read a column as categories just as it is spelt; may be repeated",
    )
    add("--skip-unlabelled", action="store_true", help="leave out the rows that have no label")
    parser.set_defaults(first_item="label")
    validation = parser.add_mutually_exclusive_group().add_argument
    validation(
        "--valid",
        metavar="FILE",
        action="append",
        help="rows to validate on, in place of held-out ones; may be a pattern, and be repeated",
    )
    validation(
        "--holdout",
        metavar="SHARE",
        type=_share,
        help="the share of rows to keep for validation alone (default: none, or 0.2 when plain)",
    )
    add(
        "--patience",
        metavar="N",
        type=_count,
        help="stop after this many rounds with no better score; 0 keeps every round, and is plain",
    )
    add(
        "--set",
        metavar="NAME=VALUE",
        type=_setting,
        action="extend",
        nargs="+",
        default=[],
        dest="settings",
        help="training parameters, such as max_depth=8; may be repeated",
    )
    add = parser.add_argument_group("parameters chosen from the data (the default)").add_argument
    add("--effort", metavar="X", type=_positive_number, help="multiplies the time it may take")
    add("--models", metavar="N", type=_positive_count, help="how many to average; 1 scores fastest")
    add("--time-limit", metavar="SECONDS", type=_positive_number, help="the most that it may take")
    add("--folds", metavar="N", type=_positive_count, help="how many folds to validate on")
    add(
        "--shuffle",
        action=argparse.BooleanOptionalAction,
        help="deal rows into folds at random, or keep them in order (default: from the data)",
    )
    add("--refit", action="store_true", help="in the end, train on the validation rows too")
    add("--max-size", metavar="SIZE", help="the most for a model file whose name ends in .hbm")
    add("--no-statistics", action="store_true", help="keep to a model that XGBoost can read")
    add = parser.add_argument_group("one plain model, with XGBoost's defaults").add_argument
    add("--plain", action="store_true", help="train it until its score stops improving")
    add("--rounds", metavar="N", type=_count, help="train it for at most this many rounds")
    add = parser.add_argument_group("data larger than memory").add_argument
    add("--memory-limit", metavar="SIZE", type=_size, help="stream the data within, say, 2GB")
    add("--device-memory-limit", metavar="SIZE", type=_size, help="the same for the GPU's memory")


def _add_prediction_options(parser: argparse.ArgumentParser, needs_output: bool = True) -> None:
    _add_model(parser)
    _add_data(parser)
    parser.add_argument(
        "--output",
        metavar="FILE",
        type=located,
        required=needs_output,
        help="where to write: .parquet, .tsv, otherwise CSV; - for standard output",
    )
    parser.add_argument(
        "--first-item",
        choices=("label", "feature"),
        help="what LIBSVM lines begin with, if it may be either label:weight or index:value",
    )
    parser.set_defaults(memory_limit=None)


def _add_scoring_options(parser: argparse.ArgumentParser) -> None:
    _add_prediction_options(parser)
    add = parser.add_argument
    _add_offset(parser)
    add(
        "--keep",
        metavar="COLUMN",
        action="append",
        default=[],
        help="copy a column, such as an identifier, to the output; may be repeated",
    )
    add(
        "--interval",
        metavar="COVERAGE",
        type=_coverage,
        nargs="?",
        const=0.9,
        help="add the ends of intervals that hold this share of the labels (0.9 if not given)",
    )


def _add_evaluation_options(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    _add_data(parser)
    add = parser.add_argument
    add("--label", metavar="COLUMN", help="default: as in training, like the next three")
    _add_roles(parser)
    add("--skip-unlabelled", action="store_true", help="leave out the rows that have no label")
    about = "write one HTML page with the scores and pictures"
    add("--report", metavar="FILE", type=located, help=about)
    parser.set_defaults(first_item="label", memory_limit=None)


def _add_explanation_options(parser: argparse.ArgumentParser) -> None:
    _add_prediction_options(parser, needs_output=False)
    add = parser.add_argument
    add(
        "--background",
        metavar="FILE",
        action="append",
        default=[],
        help="rows to compare with, for interventional values; may be a pattern, and be repeated",
    )
    add(
        "--background-rows",
        metavar="N",
        type=_positive_count,
        default=100,
        help="how many of them to draw at random (default 100)",
    )
    _add_report_options(parser, {"--plot-summary": "each row's SHAP values, by feature"})


def _add_inspection_options(parser: argparse.ArgumentParser) -> None:
    _add_model(parser)
    pictures = {
        "--plot-importance": "each feature's share of the gain",
        "--plot-curve": "the scores that 'hornbeam train' saw, by round",
    }
    _add_report_options(parser, pictures)


def _add_report_options(parser: argparse.ArgumentParser, pictures: dict[str, str]) -> None:
    about = "how many features to show (default 20); 0 shows all"
    parser.add_argument("--top", metavar="N", type=_count, default=20, help=about)
    add = parser.add_argument_group("pictures, as .png, .svg or .pdf").add_argument
    for option, content in pictures.items():
        add(option, metavar="FILE", type=located, help=f"draw {content}")


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("reading files").add_argument
    add(
        "--format",
        choices=("csv", "tsv", "parquet", "libsvm"),
        help="default: from the file's name, then its content",
    )
    add(
        "--ignore",
        metavar="COLUMN",
        action="append",
        default=[],
        help="leave a column out; may be repeated",
    )
    add("--separator", metavar="CHARACTER", type=_separator, help="default: from the first lines")
    add("--no-header", action="store_true", help="no line names the columns: call them 0, 1, ...")
    add("--decimal", choices=(".", ","), metavar="MARK", help="the decimal mark: . or ,")
    add("--date-order", choices=("dmy", "mdy"), help="how to read dates such as 01/02/2024")
    add(
        "--missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="what else marks a missing value, besides NA, null and the like; may be repeated",
    )
    add(
        "--not-missing",
        metavar="TEXT",
        action="append",
        default=[],
        help="a value, such as NA, that is a category or class after all; may be repeated",
    )
    add(
        "--encoding",
        metavar="NAME",
        type=_encoding,
        default="utf-8",
        help="default: utf-8, or utf-16 with its mark",
    )
    add("--cache-dir", metavar="FOLDER", type=_folder, help="where to keep temporary files")


def _count(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 0 or more")
    return int(text)


def _positive_count(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number of 1 or more")
    return int(text)


def _positive_number(text: str) -> float:
    with contextlib.suppress(ValueError):
        if float(text) > 0:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number above 0")


def _share(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a number from 0 to below 1")


def _coverage(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 < float(text) < 1:
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is not a share between 0 and 1, such as 0.9")


def _size(text: str) -> int:
    try:
        return parse_size(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a size such as 2GB or 512MiB") from None


def _folder(text: str) -> str:
    if not os.path.isdir(text):
        raise argparse.ArgumentTypeError(f"'{text}' is not a folder")
    return text


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise argparse.ArgumentTypeError(f"'{text}' is not of the form NAME=VALUE")
    return name.strip(), value.strip()


def _separator(text: str) -> str:
    character = "\t" if text in ("tab", "\\t") else text
    if len(character) != 1 or not character.isascii() or character in '"\r\n\0':
        raise argparse.ArgumentTypeError(f"'{text}' is neither 'tab' nor one ASCII character")
    return character


def _encoding(text: str) -> str:
    try:
        "a".encode(text)
    except LookupError:
        raise argparse.ArgumentTypeError(f"'{text}' is not a known text encoding") from None
    return codecs.lookup(text).name
