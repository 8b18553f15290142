"""Runs clang-tidy on a configured build's sources, or on the units that hold some given files.

usage: tidy.py BUILD [FILE...]

Most of clang-tidy's time goes into parsing headers, so the sources that the build compiles as one
unit are checked as one too. They are pasted together and not included, because the analyser and
several checks look only at the main file. Findings are reported at their places in the sources.
"""

import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# A definition makes readability-duplicate-include forget the includes before it.
BETWEEN_SOURCES = ["#define NEXT_SOURCE", "#undef NEXT_SOURCE"]


class Unit:
    def __init__(self, entry: dict[str, str], folder: Path) -> None:
        self.path = Path(entry["file"])
        self.sources = [self.path]
        self.places: list[str] = []  # of each line of a pasted unit
        if self.path.parent.name == "Unity":
            names = re.findall(r'^#include "(.+)"', self.path.read_text("utf-8"), re.MULTILINE)
            self.sources = [Path(name) for name in names]
            self.path = folder / self.path.name
            self._paste()
        command = entry["command"].replace(entry["file"], str(self.path))
        self.entry = {**entry, "file": str(self.path), "command": command}

    def _paste(self) -> None:
        lines: list[str] = []
        for source in self.sources:
            part = source.read_text("utf-8").split("\n") + BETWEEN_SOURCES
            self.places += (f"{source}:{number}" for number in range(1, len(part) + 1))
            lines += part
        self.path.write_text("\n".join(lines), "utf-8")

    def check(self, folder: Path) -> bool:
        command = ["clang-tidy", "--quiet", "-p", str(folder), str(self.path)]
        run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        report = run.stdout
        if self.places:
            place = re.escape(str(self.path)) + r":(\d+)"
            report = re.sub(place, lambda match: self.places[int(match[1]) - 1], report)
        print(report, end="", flush=True)
        return run.returncode == 0


def main(build: Path, wanted: set[Path]) -> bool:
    folder = build / "tidy"
    folder.mkdir(exist_ok=True)
    entries = json.loads((build / "compile_commands.json").read_text("utf-8"))
    units = [Unit(entry, folder) for entry in entries if "site-packages" not in entry["file"]]
    (folder / "compile_commands.json").write_text(json.dumps([unit.entry for unit in units]))
    if wanted:
        units = [unit for unit in units if wanted.intersection(unit.sources)]
    if not units:
        sys.exit("the build has no such sources")
    units.sort(key=lambda unit: unit.path.stat().st_size, reverse=True)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return all(list(pool.map(lambda unit: unit.check(folder), units)))


if __name__ == "__main__":
    build, *files = (Path(name).resolve() for name in sys.argv[1:])
    sys.exit(0 if main(build, set(files)) else 1)
