"""What the package does differently on Linux, macOS and Windows. The engine's part is base/os.h."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import weakref
from collections.abc import Mapping, Sequence
from typing import IO, NoReturn

# What a shell reports for a process that SIGPIPE has ended. Windows has no such signal.
BROKEN_PIPE_STATUS = 128 + 13


def private_copy(stream: IO[bytes], folder: str | os.PathLike[str] | None, owner: object) -> str:
    """The path of a temporary copy, which lasts as long as `owner`.

    Only Linux can open a file again that has no name, so elsewhere a killed process leaves it.
    """
    descriptor, path = tempfile.mkstemp(prefix="hornbeam-", dir=folder)
    is_nameless = sys.platform == "linux"
    if is_nameless:
        weakref.finalize(owner, os.close, descriptor)
        os.remove(path)
        path = f"/proc/self/fd/{descriptor}"
    else:
        weakref.finalize(owner, os.remove, path)
    with open(descriptor, "wb", closefd=not is_nameless) as copy:
        shutil.copyfileobj(stream, copy)
    return path


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process. Windows cannot, so there it waits and passes the exit status on."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # the child gets Ctrl-C too, and decides
        sys.exit(subprocess.call(command, env=environment))
    os.execve(command[0], list(command), environment)
