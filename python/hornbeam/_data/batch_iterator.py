"""Hands batches to a matrix."""

from collections.abc import Callable, Iterator
from typing import Any

from .iterator import DataIter


class BatchIterator(DataIter):
    """`start_pass` gives each batch as the keywords of `input_data`."""

    def __init__(self, start_pass: Callable[[], Iterator[dict[str, Any]]], reserved: int) -> None:
        super().__init__()
        self._reserved_bytes = reserved
        self._start_pass = start_pass
        self._batches: Iterator[dict[str, Any]] | None = None

    def reset(self) -> None:
        self._batches = None

    def next(self, input_data: Callable[..., None]) -> bool:
        self._batches = self._batches or self._start_pass()
        batch = next(self._batches, None)
        if batch is not None:
            input_data(**batch)
        return batch is not None
