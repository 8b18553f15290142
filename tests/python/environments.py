"""Small pages, and groups whose ranks are threads."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context

from hornbeam import _native
from hornbeam._base.environment import _page_rows, set_rank


@contextmanager
def pages_of(rows):
    """Bin matrices into pages of at most this many rows."""
    token = _page_rows.set(rows)
    try:
        yield
    finally:
        _page_rows.reset(token)


def run_ranks(size, work):
    """Call `work(rank)` on `size` threads, whose matrices and boosters train as one group.

    If any fails, the others stop waiting for it, and the first failure is raised.
    """
    failures = []

    def take_part(number, rank):
        set_rank(rank)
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
