"""Comparing and quoting names and categories."""

import unicodedata
from collections.abc import Iterable
from typing import Any


def loose(name: str) -> str:
    """What is left of a name or category without its letter case, spacing and Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def listing(values: Iterable[Any], most: int = 8) -> str:
    quoted = [
        f"'{value}'" if len(str(value)) <= 60 else f"'{str(value)[:60]}...'" for value in values
    ]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
