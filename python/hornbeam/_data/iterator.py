"""Data that arrives in batches."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

from .._native import XGBoostError


class DataIter(ABC):
    """Feeds a matrix batch by batch, so that the raw data need not fit in memory.

    The batches are read several times, and a pass that gives other rows than the first is an error.
    How the rows are cut into batches does not change the model. An exception from `next` or `reset`
    reaches the caller as it is. A cache on the disk goes in the folder of `cache_prefix`. The other
    arguments are XGBoost's, and have no effect.
    """

    def __init__(
        self,
        cache_prefix: str | None = None,
        release_data: bool = True,
        *,
        on_host: bool = True,
        min_cache_page_bytes: int | None = None,
    ) -> None:
        self.cache_prefix = cache_prefix
        self.on_host = on_host
        self.min_cache_page_bytes = min_cache_page_bytes

    @abstractmethod
    def reset(self) -> None:
        """Go back to the first batch."""

    @abstractmethod
    def next(self, input_data: Callable[..., None]) -> bool:
        """Call `input_data(data=..., label=..., ...)` once and return True, or False at the end.

        `input_data` takes `data` and the keywords of `DMatrix.set_info`.
        """


def one_pass(iterator: DataIter) -> Iterator[dict[str, Any]]:
    """The keywords of each call to `input_data`. Leaves the iterator at its start."""
    given: list[dict[str, Any]] = []

    def input_data(*positional: Any, **batch: Any) -> None:
        if positional or "data" not in batch:
            raise TypeError(
                "Keyword arguments are required, with data among them: "
                "call input_data(data=X, label=y)"
            )
        given.append(batch)

    iterator.reset()
    while iterator.next(input_data):
        if len(given) != 1:
            raise XGBoostError(f"DataIter.next must call input_data once, not {len(given)} times")
        yield given.pop()
    if given:
        raise XGBoostError("DataIter.next must return True after it has called input_data")
    iterator.reset()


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
