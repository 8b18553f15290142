"""Amounts of memory, as users write them."""

import math
import numbers
import re

from .._native import XGBoostError

_SIZE = re.compile(r"\s*(\d{1,20}(?:\.\d*)?|\.\d+)\s*(?:([KMGT])(I?))?B?\s*", re.I | re.ASCII)


def parse_size(size: str | float, name: str = "memory_limit") -> int:
    """Bytes, from their number or from text. "2GB" and "2G" are 2 * 10**9; "2GiB" is 2 * 2**30."""
    amount = math.nan
    if isinstance(size, str) and (match := _SIZE.fullmatch(size)):
        number, prefix, binary = match.groups()
        power = "KMGT".index(prefix.upper()) + 1 if prefix else 0
        amount = float(number) * (1024 if binary else 1000) ** power + 0.5
    elif isinstance(size, numbers.Real) and not isinstance(size, bool):
        amount = size
    if not 1 <= amount < 2**60:
        raise XGBoostError(
            f"{name} must be a positive number of bytes, or a size such as '2GB' or '512MiB', "
            f"not {size!r}"
        )
    return int(amount)
