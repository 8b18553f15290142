"""The calling thread's rank, thread count and page size. None of them changes a model."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from typing import TypeVar

from .. import _native
from ..config import get_config

_Result = TypeVar("_Result")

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


@contextmanager
def pages_of(rows: int) -> Iterator[None]:
    """Bin matrices into pages of at most this many rows."""
    token = _page_rows.set(rows)
    try:
        yield
    finally:
        _page_rows.reset(token)


def run_ranks(size: int, work: Callable[[int], _Result]) -> list[_Result]:
    """Call `work(rank)` on `size` threads, whose matrices and boosters train as one group.

    If any fails, the others stop waiting for it, and the first failure is raised.
    """
    from concurrent.futures import ThreadPoolExecutor

    failures: list[Exception] = []

    def take_part(number: int, rank: _native.Rank) -> _Result:
        _rank.set(rank)
        try:
            return work(number)
        except Exception as failure:
            failures.append(failure)
            raise
        finally:
            rank.leave()

    with ThreadPoolExecutor(size) as pool:
        futures = [
            pool.submit(copy_context().run, take_part, number, rank)
            for number, rank in enumerate(_native.thread_group(size))
        ]
    if failures:
        raise failures[0]
    return [future.result() for future in futures]
