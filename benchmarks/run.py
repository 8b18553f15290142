#!/usr/bin/env python3
"""Run the training benchmarks, and add what they measure to a file of results.

    run.py [--parts shapes,options,tables,threads,memory] [--device cuda] [CONTEST ...]

shapes   the seven workloads, timed as race.py describes
options  common options and inputs
tables   real tables, from the folder --data
threads  Hornbeam on one thread against all, on `tall`
memory   peak memory above the input, on the seven workloads

Naming contests narrows each part to those of them that it has; `threads` and `memory` take any.
A result replaces an earlier one of the same machine, contest, size and library, so a long run can
be taken in pieces. At the end, report.py turns the whole file into tables and a chart beside it.
"""

import argparse
import json
import platform
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any

import report
from contests import CONTESTS, OPTIONS, REAL_TABLES, SHAPES
from libraries import Job, version
from peak_memory import peaks
from race import job_for, parse_arguments, race
from workloads import THREADS

RACES = {"shapes": SHAPES, "options": OPTIONS, "tables": REAL_TABLES}
PARTS = RACES | {"threads": ["tall"], "memory": SHAPES}


def hardware(device: str) -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    names = (line.split(": ")[1] for line in lines if line.startswith("model name"))
    processor = f"{next(names, platform.machine())}, {THREADS} cores"
    if device == "cpu":
        return processor
    import cupy

    return f"{cupy.cuda.runtime.getDeviceProperties(0)['name'].decode()}; {processor}"


class Results:
    """Written after every measurement, so that a run that is cut short loses little."""

    def __init__(self, path: Path, device: str) -> None:
        self.path = path
        self.records = report.merged([path] if path.exists() else [])
        self.machine = {
            "machine": "GPU" if device == "cuda" else f"{THREADS} cores",
            "hardware": hardware(device),
        }

    def add(self, kind: str, name: str, job: Job, library: str, **measured: Any) -> None:
        size = {"rows": len(job.data[0][1]), "rounds": job.rounds, "threads": job.threads}
        who = {"library": library, "version": version(library)}
        record = {**self.machine, "kind": kind, "contest": name, **size, **who, **measured}
        self.records[report.key_of(record)] = record
        lines = ",\n".join(json.dumps(record) for record in self.records.values())
        self.path.write_text(f"[\n{lines}\n]\n")


def plan(args: argparse.Namespace) -> list[tuple[str, str]]:
    """Each part and contest to run."""
    return [
        (part, name)
        for part in args.parts
        for name in args.contests or PARTS[part]
        if part not in RACES or name in RACES[part]
    ]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--parts", type=lambda text: text.split(","))
    parser.add_argument("--memory-rounds", type=int, default=10)
    parser.add_argument("--results", type=Path, default=Path("results.json"))
    args = parse_arguments(parser)
    left_out = {"tables": args.data is None, "threads": args.device == "cuda"}
    args.parts = args.parts or [part for part in PARTS if not left_out.get(part)]
    if not {*args.parts} <= {*PARTS}:
        parser.error(f"--parts must be among {', '.join(PARTS)}")
    steps = plan(args)
    # All data is made first, so that nothing runs beside a race.
    one_per_source = {CONTESTS[name].source: name for _, name in steps}
    with ThreadPoolExecutor(THREADS) as pool:
        list(pool.map(lambda name: job_for(name, args), one_per_source.values()))

    results = Results(args.results, args.device)

    def run_race(kind: str, name: str, job: Job, libraries: list[str]) -> None:
        for library, timing in race(name, job, libraries, args.repeats).items():
            results.add(kind, name, job, library, repeats=args.repeats, **timing._asdict())

    for part, name in steps:
        job = job_for(name, args)
        if part in RACES:
            run_race("race", name, job, args.libraries)
        elif part == "threads":
            for threads in (1, THREADS):
                run_race("threads", name, replace(job, threads=threads), ["hornbeam"])
        else:
            job = replace(job, rounds=args.memory_rounds)
            for library, peak in peaks(job, args.libraries):
                results.add("memory", name, job, library, **peak._asdict())
                print(f"{name:16} {library:19} {peak}", flush=True)
    report.write(list(results.records.values()), args.results.with_suffix(""))


if __name__ == "__main__":
    main()
