"""The memory that training adds to its input, measured in a fresh process for each library."""

import multiprocessing
import pickle
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from libraries import Job, able_to_run, fit, with_best_input
from out_of_core import memory_status


class Peak(NamedTuple):
    host_bytes: int
    gpu_bytes: int | None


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


def measure(library: str, path: Path) -> Peak:
    with path.open("rb") as file:
        loaded = pickle.load(file)
    fit(library, loaded.warm_up())
    job = with_best_input(library, loaded)  # a copy on the GPU counts as input
    Path("/proc/self/clear_refs").write_text("5")  # forgets the peak so far
    before = memory_status("VmRSS")
    gpu_bytes = None
    if job.device == "cuda":
        gpu_bytes = gpu_bytes_taken(library, job)
    else:
        fit(library, job)
    return Peak(memory_status("VmHWM") - before, gpu_bytes)


def peaks(job: Job, libraries: list[str]) -> Iterator[tuple[str, Peak]]:
    with tempfile.NamedTemporaryFile() as file:
        pickle.dump(job, file, protocol=5)
        file.flush()
        for library in able_to_run(libraries, job):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
                yield library, pool.submit(measure, library, Path(file.name)).result()
