"""`hornbeam run`: Python, with the alias first on its path."""

import argparse
import os
import sys

from .._base.aliases import ALIAS_FOLDER
from .._base.system import become


def run(arguments: argparse.Namespace) -> None:
    """Replaces this process, so that signals, streams and the exit status are Python's own."""
    if os.pathsep in ALIAS_FOLDER:
        raise ValueError(
            f"PYTHONPATH cannot name {ALIAS_FOLDER}, since it has '{os.pathsep}' in it"
        )
    # An empty entry would stand for the working folder.
    path = os.pathsep.join(filter(None, [ALIAS_FOLDER, os.environ.get("PYTHONPATH")]))
    command = [sys.executable, *arguments.python_arguments]
    become(command, {**os.environ, "PYTHONPATH": path})
