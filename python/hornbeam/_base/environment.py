"""The calling thread's rank, thread count and page size. None of them changes a model."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from .. import _native
from ..config import get_config

_rank: ContextVar[_native.Rank | None] = ContextVar("hornbeam_rank", default=None)
_page_rows = ContextVar("hornbeam_page_rows", default=0)
_row_runs: ContextVar[tuple[tuple[int, int], ...]] = ContextVar("hornbeam_row_runs", default=())


def current_environment(nthread: int | None = None) -> _native.Environment:
    threads = nthread or get_config()["nthread"]
    return _native.Environment(threads, _rank.get(), _page_rows.get(), list(_row_runs.get()))


def current_rank() -> _native.Rank | None:
    return _rank.get()


def set_rank(rank: _native.Rank | None) -> None:
    _rank.set(rank)


@contextmanager
def rows_at(runs: Iterable[tuple[int, int]]) -> Iterator[None]:
    """Matrices made here hold these ranges, each (first row, row count), of the group's data."""
    token = _row_runs.set(tuple(runs))
    try:
        yield
    finally:
        _row_runs.reset(token)
