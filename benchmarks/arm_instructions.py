"""Counts the instructions that each kernel executes on Arm, and how many of them are NEON's.

usage: python benchmarks/arm_instructions.py [RECIPE], after `scripts/cross aarch64`

An emulator's times mean nothing, but its counts are those of a real processor. The work is a recipe
of tests/cross/reference_models.cpp: by default 8 rounds on 20,000 rows, and a prediction for them.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

PROGRAM = Path(__file__).parents[1] / "build-cross/aarch64/tests/cpp/reference_models"
KERNELS = {
    "Binning: finding bins": r"search_baseline",
    "Binning: transposing": r"transpose_strip|write_block_rows",
    "Histograms: adding rows": r"sum_pass|sum_in_place",
    "Histograms: packing and unpacking": r"pack_pairs|move_packed_sums|make_room",
    "Dividing rows": r"RowPartition|divide_rows",
    "Search: running sums": r"accumulate_column",
    "Search: bounds on the gain": r"ScoreBound",
    "Prediction: tests": r"slice_tests",
    "Prediction: paths": r"find_all_paths",
}
VECTOR_REGISTER = re.compile(r"\b(v\d+\.|q\d+\b)")


def disassemble() -> tuple[dict[int, tuple[str, bool]], list[tuple[int, int]]]:
    """Each kernel instruction's kernel and whether it is NEON's; and their ranges."""
    command = ["aarch64-linux-gnu-objdump", "-dC", "--no-show-raw-insn", PROGRAM]
    listing = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    instructions, ranges = {}, []
    for function in listing.split("\n\n"):
        title, *lines = function.strip().split("\n")
        kernel = next((name for name, own in KERNELS.items() if re.search(own, title)), None)
        if kernel is None:
            continue
        found = {
            int(match[1], 16): (kernel, bool(VECTOR_REGISTER.search(match[2])))
            for line in lines
            if (match := re.match(r"\s*([0-9a-f]+):([^<]*)", line))
        }
        instructions.update(found)
        ranges.append((min(found), max(found)))
    return instructions, ranges


def main(recipe: str = "squared") -> None:
    instructions, ranges = disassemble()
    emulator = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"]
    layout = subprocess.run([*emulator, "-d", "page", PROGRAM], capture_output=True, text=True)
    base = int(re.findall(r"start_code\s+(\w+)", layout.stderr)[0], 16)
    watched = ",".join(f"{base + first:#x}..{base + last:#x}" for first, last in ranges)
    # Each instruction is a block of its own, and each block that runs is logged.
    tracing = ["-singlestep", "-d", "exec,nochain", "-dfilter", watched]
    with tempfile.TemporaryDirectory() as folder:
        with subprocess.Popen(
            [*emulator, *tracing, PROGRAM, folder, recipe],
            stderr=subprocess.PIPE,
            env={**os.environ, "OMP_NUM_THREADS": "1"},
        ) as run:
            executed = Counter(line.split(b"/", 2)[1] for line in run.stderr)
        if run.returncode != 0:
            sys.exit("the program failed")
    totals, vectors = Counter(), Counter()
    for address, count in executed.items():
        kernel, is_vector = instructions[int(address, 16) - base]
        totals[kernel] += count
        vectors[kernel] += count * is_vector
    print("| Kernel | Instructions | NEON's share |\n|---|---|---|")
    for kernel in KERNELS:
        print(f"| {kernel} | {totals[kernel]:,} | {vectors[kernel] / max(totals[kernel], 1):.0%} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
