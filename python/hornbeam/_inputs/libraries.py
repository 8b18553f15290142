"""Recognises other libraries' objects without importing those libraries."""

import sys


def is_instance(value: object, module: str, *class_names: str) -> bool:
    """Whether `value` is of one of a module's classes. It cannot be if nobody imported them."""
    loaded = sys.modules.get(module)
    return loaded is not None and any(
        isinstance(value, getattr(loaded, name, ())) for name in class_names
    )


def is_sparse(value: object, module: str) -> bool:
    """Whether `value` is a matrix of `scipy.sparse`, or of a module that imitates it."""
    loaded = sys.modules.get(module)
    return loaded is not None and loaded.issparse(value)
