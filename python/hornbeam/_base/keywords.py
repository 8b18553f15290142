"""Support for scripts that pass keyword-only arguments by position, as XGBoost tolerates."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

from .warnings import warn

_Function = TypeVar("_Function", bound=Callable[..., Any])


def tolerate_positional(function: _Function) -> _Function:
    """Assign surplus positional arguments to the keyword-only ones in order, with a warning."""
    parameters = inspect.signature(function).parameters.values()
    positional = sum(p.kind is p.POSITIONAL_OR_KEYWORD for p in parameters)
    keywords = [p.name for p in parameters if p.kind is p.KEYWORD_ONLY]

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        if not positional < len(args) <= positional + len(keywords):
            return function(*args, **kwargs)
        surplus = dict(zip(keywords, args[positional:]))
        warn(f"pass {', '.join(surplus)} to {function.__qualname__} by keyword", FutureWarning)
        return function(*args[:positional], **surplus, **kwargs)

    return cast(_Function, wrapper)
