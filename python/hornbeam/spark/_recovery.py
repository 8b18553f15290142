"""Going on from a checkpoint. Spark itself does not rerun a barrier stage that gives results."""

import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from pyspark import BarrierTaskContext, SparkContext

from .._base.warnings import warn
from .._cluster.recovery import MOST_LOSSES, Checkpoint
from .._group import WorkerLost

_Result = TypeVar("_Result")

# A task's failure reaches the driver only as text.
_LOSS = re.compile(r"WorkerLost: (.*)|(ExecutorLostFailure.*)|(Python worker exited unexp.*)")
_SECONDS_TO_DROP_EXECUTOR = 1.0


def task_slots(context: SparkContext) -> int:
    """How many tasks the executors can run at once. PySpark has no call for it."""
    scala: Any = context._jsc.sc()
    return int(scala.maxNumConcurrentTasks(scala.resourceProfileManager().resourceProfileFromId(0)))


def seconds_to_notice_loss(context: SparkContext) -> float:
    """The most that Spark takes to drop an executor that has gone silent."""
    settings: Any = context._jsc.sc().conf()
    silence = settings.getTimeAsSeconds("spark.network.timeout", "120s")
    return float(silence + settings.getTimeAsSeconds("spark.network.timeoutInterval", "60s"))


@contextmanager
def waiting_out_losses(task: BarrierTaskContext, seconds: float) -> Iterator[None]:
    """Keeps a loss from ending the stage while Spark still counts on the lost executor.

    The wait ends early if all tasks turn out to be alive, or if Spark ends this one.
    """

    def meet() -> None:
        with suppress(Exception):
            task.barrier()

    try:
        yield
    except WorkerLost:
        if seconds > 0:
            (meeting := threading.Thread(target=meet, daemon=True)).start()
            meeting.join(seconds)
        raise


def despite_losses(
    attempt: Callable[[int], _Result], workers: int, checkpoint: Checkpoint, context: SparkContext
) -> _Result:
    """Calls `attempt(workers)`, and again with the workers that are left if it loses one."""
    try:
        for _ in range(MOST_LOSSES):
            try:
                return attempt(workers)
            except Exception as failure:
                if not (loss := _LOSS.search(str(failure))):
                    raise
            warn(f"{loss[loss.lastindex or 0]}; training goes on from the last checkpoint")
            time.sleep(_SECONDS_TO_DROP_EXECUTOR)  # Spark fails its tasks first
            workers = max(min(workers, task_slots(context)), 1)
        return attempt(workers)
    finally:
        with suppress(OSError):  # the driver need not be able to reach the folder
            checkpoint.remove()
