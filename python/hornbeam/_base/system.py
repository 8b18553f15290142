"""What the package does differently on Linux, macOS and Windows. The engine's part is base/os.h."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from typing import NoReturn

# What a shell reports for a process that SIGPIPE has ended. Windows has no such signal.
BROKEN_PIPE_STATUS = 128 + 13


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process. Windows cannot, so there it waits and passes the exit status on."""
    if sys.platform == "win32":
        signal.signal(signal.SIGINT, lambda *_: None)  # the child gets Ctrl-C too, and decides
        sys.exit(subprocess.call(command, env=environment))
    os.execve(command[0], list(command), environment)
