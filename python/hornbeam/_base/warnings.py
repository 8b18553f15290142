"""Issues all warnings. The extension calls `warn` too, and finds this module by its name."""

import inspect
import os
import warnings

from ..config import get_config

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Warn at the user's line of code, unless the global verbosity is 0."""
    if get_config()["verbosity"] == 0:
        return
    level, frame = 1, inspect.currentframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, category, stacklevel=level)
