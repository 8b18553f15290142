"""Self-tuning on a cluster. The engine tunes in one process, so one worker receives all rows."""

from ..core import XGBoostError

# The joined rows, and as much again for the engine's bins, derived columns and margins.
_COPIES_OF_THE_ROWS = 2


def require_room(estimator: str, row_bytes: int, free_bytes: float, worker: str) -> None:
    """Refuses rows that are sure not to fit. Fewer may still prove too many."""
    if (needed := _COPIES_OF_THE_ROWS * row_bytes) > free_bytes:
        raise XGBoostError(
            f"{estimator} tunes on one worker, which needs at least {needed / 1e6:,.0f} MB for "
            f"these rows, but {worker} has {free_bytes / 1e6:,.0f} MB. Give it a sample, or use "
            f"{estimator.replace('Hornbeam', 'XGB')}, which trains on all workers"
        )
