"""Settings that apply to every call made from the current thread or asynchronous task."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from numbers import Integral
from types import MappingProxyType
from typing import Any

__all__ = ["config_context", "get_config", "set_config"]

_DEFAULTS: Mapping[str, Any] = MappingProxyType(
    {"nthread": 0, "use_cuda_async_pool": False, "use_rmm": False, "verbosity": 1}
)
_settings = ContextVar("hornbeam_settings", default=_DEFAULTS)


def _checked(name: str, value: Any) -> int | bool:
    if name not in _DEFAULTS:
        raise ValueError(f"unknown setting {name!r}; the settings are {', '.join(_DEFAULTS)}")
    if isinstance(_DEFAULTS[name], bool):
        if value not in (False, True):
            raise ValueError(f"{name} must be True or False, not {value!r}")
        if name == "use_rmm" and value:
            raise ValueError("use_rmm=True is not supported: Hornbeam manages its own GPU memory")
        return bool(value)
    if not isinstance(value, Integral):
        raise ValueError(f"{name} must be an integer, not {value!r}")
    if name == "verbosity" and value not in range(4):
        raise ValueError(f"verbosity must be 0, 1, 2 or 3, not {value!r}")
    return int(value)


def set_config(**new_config: Any) -> None:
    """Change settings. Those given as None, and those left out, keep their values.

    Parameters
    ----------
    verbosity
        0 silences the engine's warnings; 1, the default, to 3 let them through.
    nthread
        Threads for calls that name no count themselves; 0 means every available core, or fewer if
        `OMP_NUM_THREADS` or `OMP_THREAD_LIMIT` says so.
    use_cuda_async_pool, use_rmm
        XGBoost's choice of GPU allocator. The first has no effect; the second must be False.
    """
    changes = {
        name: _checked(name, value) for name, value in new_config.items() if value is not None
    }
    _settings.set({**_settings.get(), **changes})


def get_config() -> dict[str, Any]:
    """Return a copy of the current settings."""
    return dict(_settings.get())


@contextmanager
def config_context(**new_config: Any) -> Iterator[None]:
    """Apply `set_config` within a `with` block, and put every setting back on leaving it."""
    before = _settings.get()
    set_config(**new_config)
    try:
        yield
    finally:
        _settings.set(before)
