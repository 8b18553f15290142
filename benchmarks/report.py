#!/usr/bin/env python3
"""Turn files of results from run.py into Markdown tables (STEM.md) and a chart (STEM.svg).

Where files hold the same measurement, the last one counts.

    report.py STEM results.json [more.json ...]
"""

import argparse
import json
import statistics
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from contests import CONTESTS, SHAPES

Record = dict[str, Any]
Entrants = dict[str, Record]  # of one contest, by library

TITLES = {
    "hornbeam": "Hornbeam",
    "xgboost": "XGBoost",
    "lightgbm": "LightGBM",
    "lightgbm-quantized": "LightGBM quantised",
    "catboost": "CatBoost",
    "catboost-symmetric": "CatBoost symmetric",
}
COLOURS = dict(zip(TITLES, ["#1b7f4b", "#4477aa", "#ee9944", "#f3c78f", "#aa6699", "#d5b3cc"]))


def key_of(record: Record) -> tuple[Any, ...]:
    names = ("machine", "kind", "contest", "rows", "rounds", "threads", "library")
    return tuple(record[name] for name in names)


def merged(paths: Iterable[Path]) -> dict[tuple[Any, ...], Record]:
    return {key_of(record): record for path in paths for record in json.loads(path.read_text())}


def grouped(records: Iterable[Record], *names: str) -> dict[tuple[Any, ...], list[Record]]:
    groups: dict[tuple[Any, ...], list[Record]] = {}
    for record in records:
        groups.setdefault(tuple(record[name] for name in names), []).append(record)
    return groups


def contests_of(records: list[Record], kind: str) -> list[Entrants]:
    chosen = [record for record in records if record["kind"] == kind]
    chosen.sort(key=lambda record: list(CONTESTS).index(record["contest"]))
    groups = grouped(chosen, "contest", "rows", "rounds").values()
    return [{record["library"]: record for record in group} for group in groups]


def any_of(entrants: Entrants) -> Record:
    return next(iter(entrants.values()))


def libraries_in(contests: list[Entrants]) -> list[str]:
    return [name for name in TITLES if any(name in entrants for entrants in contests)]


def finishers(entrants: Entrants) -> Entrants:
    return {name: record for name, record in entrants.items() if "failure" not in record}


def cell(record: Record | None, text: Callable[[Record], str]) -> str:
    return "" if record is None else "failed" if "failure" in record else text(record)


def duration(seconds: float) -> str:
    return f"{seconds:#.3g}".removesuffix(".") + " s"


def speed_up(entrants: Entrants, peers: Iterable[str]) -> float | None:
    """Hornbeam's, over the fastest of these peers."""
    times = [entrants[peer]["seconds"] for peer in peers if peer in finishers(entrants)]
    return (
        min(times) / entrants["hornbeam"]["seconds"] if times and "hornbeam" in entrants else None
    )


def table(rows: list[dict[str, str]]) -> str:
    titles = list(dict.fromkeys(title for row in rows for title in row))
    lines = [" | ".join(row.get(title, "") for title in titles) for row in rows]
    return f"| {' | '.join(titles)} |\n{'|---' * len(titles)}|\n" + "".join(
        f"| {line} |\n" for line in lines
    )


def described(record: Record) -> dict[str, str]:
    rounds = "" if record["rounds"] == 100 else f", {record['rounds']} rounds"
    return {"Data": f"`{record['contest']}`{rounds}", "Rows": f"{record['rows']:,}"}


def time_table(races: list[Entrants]) -> str:
    libraries = libraries_in(races)
    rivals = {"Against XGBoost": ["xgboost"]}
    if len(peers := [name for name in libraries if name != "hornbeam"]) > 1:
        rivals["Against the fastest"] = peers
    rows = []
    for entrants in races:
        row = described(any_of(entrants))
        for name in libraries:
            row[TITLES[name]] = cell(entrants.get(name), lambda run: duration(run["seconds"]))
        for title, names in rivals.items():
            row[title] = f"{ratio:.2f}x" if (ratio := speed_up(entrants, names)) else ""
        if ours := entrants.get("hornbeam"):
            row["Share in binning"] = f"{ours['binning_seconds'] / ours['seconds']:.0%}"
            row["Loss"] = f"{ours['loss']:.5f}"
            if theirs := finishers(entrants).get("xgboost"):
                row["Loss against XGBoost's"] = f"{ours['loss'] / theirs['loss'] - 1:+.2%}"
        rows.append(row)
    means = {"Data": "Geometric mean"}
    for title, names in rivals.items():
        if all(ratios := [speed_up(entrants, names) for entrants in races]):
            means[title] = f"{statistics.geometric_mean(ratios):.2f}x"
    return table([*rows, means] if len(rows) > 1 and len(means) > 1 else rows)


def thread_table(records: list[Record]) -> str:
    rows = []
    for runs in grouped(records, "contest", "rows", "rounds").values():
        one, most = (pick(runs, key=lambda run: run["threads"]) for pick in (min, max))
        times = {"One thread": one["seconds"], "All threads": most["seconds"]}
        cells = {title: duration(seconds) for title, seconds in times.items()}
        rows.append(described(one) | cells | {"Ratio": f"{one['seconds'] / most['seconds']:.1f}x"})
    return table(rows)


def memory_table(contests: list[Entrants], field: str) -> str:
    def megabytes(run: Record) -> str:
        return f"{run[field] / 1e6:,.0f} MB"

    return table(
        [
            described(any_of(entrants))
            | {TITLES[name]: cell(run, megabytes) for name, run in entrants.items()}
            for entrants in contests
        ]
    )


def sections(records: list[Record]) -> Iterator[tuple[str, str]]:
    """The titles and tables of one machine."""
    races = contests_of(records, "race")
    for title, is_shape in (("Workloads", True), ("Options and real tables", False)):
        if chosen := [each for each in races if (any_of(each)["contest"] in SHAPES) == is_shape]:
            yield title, time_table(chosen)
    if runs := [record for record in records if record["kind"] == "threads"]:
        yield "Threads", thread_table(runs)
    if contests := contests_of(records, "memory"):
        yield "Peak memory above the input", memory_table(contests, "host_bytes")
        if any(record.get("gpu_bytes") is not None for record in records):
            yield "Peak GPU memory above the input", memory_table(contests, "gpu_bytes")


def markdown(machines: dict[str, list[Record]]) -> str:
    text = ""
    for machine, records in machines.items():
        versions = {f"{TITLES[r['library']].split()[0]} {r['version']}": None for r in records}
        cards = {record["hardware"]: None for record in records}
        text += f"## {machine}\n\n{' or '.join(cards)}. {', '.join(versions)}.\n\n"
        text += "".join(f"### {title}\n\n{body}\n" for title, body in sections(records))
    return text


def draw_races(axes: Any, races: list[Entrants]) -> None:
    libraries = libraries_in(races)
    width = 0.8 / len(libraries)
    for place, name in enumerate(libraries):
        shift = (place - (len(libraries) - 1) / 2) * width
        bars = {
            position + shift: entrants["xgboost"]["seconds"] / entrants[name]["seconds"]
            for position, entrants in enumerate(races)
            if name in entrants
        }
        drawn = axes.bar(bars.keys(), bars.values(), width, color=COLOURS[name], label=TITLES[name])
        if name != "xgboost":
            axes.bar_label(drawn, fmt="%.1f", fontsize=10 if name == "hornbeam" else 7)
    axes.set_xticks(range(len(races)), [any_of(entrants)["contest"] for entrants in races])
    axes.set_ylabel("Speed (XGBoost = 1)")
    axes.margins(x=0.02, y=0.12)
    axes.spines[["top", "right"]].set_visible(False)


def draw_chart(machines: dict[str, list[Record]], path: Path) -> None:
    """A panel for each machine that ran workloads against XGBoost."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    panels = {}
    for machine, records in machines.items():
        races = contests_of([record for record in records if record["contest"] in SHAPES], "race")
        if races := [entrants for entrants in map(finishers, races) if "xgboost" in entrants]:
            panels[machine] = races
    if not panels:
        return
    figure = Figure(figsize=(9, 0.5 + 2.3 * len(panels)), layout="constrained")
    legend = {}
    for axes, machine in zip(figure.subplots(len(panels), squeeze=False)[:, 0], panels):
        draw_races(axes, panels[machine])
        axes.set_title(machine, loc="left", fontweight="bold")
        handles, labels = axes.get_legend_handles_labels()
        legend |= zip(labels, handles)
    figure.legend(legend.values(), legend, loc="outside upper center", ncols=6, frameon=False)
    with rc_context({"svg.hashsalt": "chart"}):  # equal results give an equal file
        figure.savefig(path, metadata={"Date": None})


def write(records: list[Record], stem: Path) -> None:
    machines = {machine: group for (machine,), group in grouped(records, "machine").items()}
    Path(f"{stem}.md").write_text(markdown(machines))
    draw_chart(machines, Path(f"{stem}.svg"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("stem", type=Path)
    parser.add_argument("results", type=Path, nargs="+")
    args = parser.parse_args()
    write(list(merged(args.results).values()), args.stem)


if __name__ == "__main__":
    main()
