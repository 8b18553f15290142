"""Comparing and quoting names and categories."""

import unicodedata
from collections.abc import Iterable
from typing import Any


def comparison_key(name: str) -> str:
    """The same for names that differ only in letter case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def quoted_list(values: Iterable[Any], most: int = 8) -> str:
    quoted = [
        f"'{value}'" if len(str(value)) <= 60 else f"'{str(value)[:60]}...'" for value in values
    ]
    rest = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + rest
