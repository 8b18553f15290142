"""Self-tuning on a cluster. Workers either hold all rows each, or their shares as matrices."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from ..core import XGBoostError

# The joined rows, and as much again for the engine's bins, derived columns and margins.
_COPIES_OF_THE_ROWS = 2


def require_room(
    estimator: str, row_bytes: int, free_bytes: float, worker: str, remedy: str
) -> None:
    """Refuses rows that are sure not to fit. Fewer may still prove too many."""
    if (needed := _COPIES_OF_THE_ROWS * row_bytes) > free_bytes:
        raise XGBoostError(
            f"{estimator} gathers all rows on a worker, which needs at least "
            f"{needed / 1e6:,.0f} MB, but {worker} has {free_bytes / 1e6:,.0f} MB. To leave the "
            f"rows where they are, {remedy}"
        )


@contextmanager
def cancellable(tuner: Any, is_cancelled: Callable[[], bool]) -> Iterator[None]:
    """Makes a self-tuning estimator's `fit` end within a few rounds of the job."""

    def check(progress: Any) -> None:
        if is_cancelled():
            raise XGBoostError("the job was cancelled")

    tuner._on_progress = check
    try:
        yield
    finally:
        del tuner._on_progress
