"""Each library runs in a process of its own, so that a peer's crash ends only its own entry."""

import multiprocessing
import pickle
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import NamedTuple, TypeVar

from libraries import Job, able_to_run, fit

Result = TypeVar("Result")


class Failure(NamedTuple):
    failure: str

    def __str__(self) -> str:
        return f"failed: {self.failure}"


@cache
def _warmed_up(library: str, path: Path) -> Job:
    with path.open("rb") as file:
        job: Job = pickle.load(file)
    fit(library, job.warm_up())
    return job


def _call(measure: Callable[[str, Job], Result], library: str, path: Path) -> Result:
    return measure(library, _warmed_up(library, path))


class Entrant:
    def __init__(self, library: str, path: Path, process: ProcessPoolExecutor) -> None:
        self.library = library
        self._path = path
        self._process = process
        self._failure: Failure | None = None

    def run(self, measure: Callable[[str, Job], Result]) -> Result | Failure:
        """measure(library, job), after a small warm-up. A peer that has failed is not run again."""
        if self._failure:
            return self._failure
        try:
            return self._process.submit(_call, measure, self.library, self._path).result()
        except Exception as error:
            if self.library == "hornbeam" or isinstance(error, ImportError):
                raise
            self._failure = Failure(f"{type(error).__name__}: {error}".strip())
            return self._failure


@contextmanager
def entrants(job: Job, libraries: list[str]) -> Iterator[list[Entrant]]:
    """Those of the libraries that can run the job."""
    spawn = multiprocessing.get_context("spawn")
    with tempfile.NamedTemporaryFile() as file, ExitStack() as processes:
        pickle.dump(job, file, protocol=5)
        file.flush()
        yield [
            Entrant(name, Path(file.name), processes.enter_context(ProcessPoolExecutor(1, spawn)))
            for name in able_to_run(libraries, job)
        ]
