"""The `hornbeam` command."""

import argparse
import importlib
import os
import signal
import sys
import warnings
from collections.abc import Sequence

from .._base.system import BROKEN_PIPE_STATUS
from ._arguments import parse_arguments
from ._terminal import tell

__all__ = ["main"]


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command and return its exit status."""
    try:
        _run(parse_arguments(argv))
    except KeyboardInterrupt:
        tell("interrupted")
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # Whoever read the output has left. Python would fail again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BROKEN_PIPE_STATUS
    except MemoryError:
        tell("error: out of memory; training can keep within a --memory-limit")
        return 1
    except (ValueError, OSError, ModuleNotFoundError) as error:
        if isinstance(error, OSError) and error.filename is not None:
            tell(f"error: {error.filename}: {error.strerror}")
        else:
            tell(f"error: {error}")
        return 1
    return 0


def _run(arguments: argparse.Namespace) -> None:
    # Imported here so that --help is quick, and Ctrl-C is caught while pyarrow loads.
    module = importlib.import_module(f"._{arguments.command}", __name__)
    shown: set[str] = set()

    def show_once(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            tell(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", UserWarning)
        warnings.showwarning = show_once
        getattr(module, arguments.command)(arguments)
