"""The memory that training adds to its input, measured in a fresh process for each library."""

import ctypes
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from entrants import Failure, entrants
from libraries import Job, fit, with_best_input
from out_of_core import memory_status


class Peak(NamedTuple):
    host_bytes: int
    gpu_bytes: int | None

    def __str__(self) -> str:
        on_gpu = "" if self.gpu_bytes is None else f", GPU {self.gpu_bytes / 1e6:.0f} MB"
        return f"{self.host_bytes / 1e6:8.0f} MB{on_gpu}"


def gpu_bytes_taken(library: str, job: Job) -> int:
    """The largest drop in the GPU's free memory, which is read every half millisecond."""
    import cupy

    before = least = cupy.cuda.Device().mem_info[0]
    with ThreadPoolExecutor(1) as pool:
        training = pool.submit(fit, library, job)
        while not training.done():
            time.sleep(0.0005)
            least = min(least, cupy.cuda.Device().mem_info[0])
        training.result()
    return before - least


def measure(library: str, job: Job) -> Peak:
    job = with_best_input(library, job)  # a copy on the GPU counts as input
    # Freed memory that the allocator still holds would count as input, and its reuse as nothing.
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = memory_status("VmRSS")
    gpu_bytes = None
    if job.device == "cuda":
        gpu_bytes = gpu_bytes_taken(library, job)
    else:
        fit(library, job)
    return Peak(memory_status("VmHWM") - before, gpu_bytes)


def peaks(job: Job, libraries: list[str]) -> Iterator[tuple[str, Peak | Failure]]:
    for library in libraries:
        with entrants(job, [library]) as able:
            yield from ((library, entrant.run(measure)) for entrant in able)
