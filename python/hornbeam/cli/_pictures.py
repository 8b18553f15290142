"""The command's pictures. Users' text is drawn as it is, never as a formula."""

import os
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from .._base.optional import require
from .._base.warnings import warn
from ._curves import TRAINING, Curve
from ._output import opened
from ._terminal import counted, one_line

_FORMATS = (".png", ".svg", ".pdf")
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "grid.color": "#e4e4e4",
    "legend.frameon": False,
    "savefig.dpi": 150,
    "svg.fonttype": "none",
    "text.parse_math": False,
    "text.usetex": False,
}
_BLUE, _ORANGE, _GREEN, _GREY = "#2b6cb0", "#dd6b20", "#2f9e77", "#9a9a9a"
_LABEL_WIDTH = 40
_MOST_FEATURES = 100
_MOST_PANELS = 6


def check_picture(path: str | None) -> None:
    """Finds out before the work that the picture cannot be drawn."""
    if path is None:
        return
    if not path.lower().endswith(_FORMATS):
        raise ValueError(f"cannot draw {path}: its name must end in .png, .svg or .pdf")
    require("matplotlib", "drawing a picture")


@contextmanager
def _figure(path: str, width: float, height: float) -> Iterator[Any]:
    """Saves the figure if the block ends well. It needs no display."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    file_format = os.path.splitext(path)[1][1:].lower()
    with rc_context(_STYLE), warnings.catch_warnings(record=True) as caught:
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with opened(path) as file:
            figure.savefig(file, format=file_format)
    # matplotlib warns once for each letter that its font lacks.
    for message in (str(each.message) for each in caught):
        if not message.startswith("Glyph "):
            warn(message)
        elif file_format != "svg":
            warn(f"{path}: the font lacks some letters; an .svg picture keeps them as text")


def _label(text: str, width: int = _LABEL_WIDTH) -> str:
    """At most two lines. Long names often differ only at one end, so both ends stay."""
    line = one_line(text)
    if len(line) <= width:
        return line
    lines = textwrap.wrap(line, width)
    if len(lines) <= 2:
        return "\n".join(lines)
    gap = "" if len(line) <= 2 * width else "…"
    return f"{line[:width]}{gap}\n{line[max(width, len(line) - width) :]}"


def _label_inches(labels: Sequence[str]) -> float:
    return 0.09 * min(_LABEL_WIDTH, max(map(len, labels)))


def _shown(count: int, top: int) -> int:
    return min(count, top or count, _MOST_FEATURES)


def draw_importance(path: str, shares: dict[str, float], top: int) -> None:
    from matplotlib.ticker import PercentFormatter

    names = list(shares)[: _shown(len(shares), top)]
    labels, values = [_label(name) for name in names], [shares[name] for name in names]
    with _figure(path, 5.5 + _label_inches(labels), 1.1 + 0.32 * len(names)) as figure:
        axes = figure.subplots()
        bars = axes.barh(range(len(names)), values, height=0.65, color=_BLUE)
        axes.bar_label(bars, [f"{value:.1%}" for value in values], padding=3)
        axes.set_yticks(range(len(names)), labels)
        axes.xaxis.set_major_formatter(PercentFormatter(1))
        axes.set(xlim=(0, 1.12 * values[0]), ylim=(len(names) - 0.4, -0.6), xlabel="Share of gain")
        part = "" if len(names) == len(shares) else f": the top {len(names)} of {len(shares):,}"
        axes.set_title(f"Feature importance{part}", loc="left")
        axes.tick_params(axis="y", length=0)


def draw_curves(path: str, curves: list[Curve], kept: int) -> None:
    from matplotlib.ticker import MaxNLocator

    metrics = list(dict.fromkeys(curve.metric for curve in curves))[-_MOST_PANELS:]
    with _figure(path, 7, 1.2 + 2.6 * len(metrics)) as figure:
        panels = figure.subplots(len(metrics), sharex=True, squeeze=False)[:, 0]
        for axes, metric in zip(panels, metrics):
            for curve in (curve for curve in curves if curve.metric == metric):
                colour = _BLUE if curve.data == TRAINING else _ORANGE
                marker = "o" if len(curve.rounds) == 1 else ""
                label = _label(curve.data)
                axes.plot(curve.rounds, curve.scores, color=colour, marker=marker, label=label)
            if kept < max(curve.rounds[-1] for curve in curves):
                axes.axvline(kept, color=_GREY, linestyle="--", label=f"kept: {kept:,}")
            axes.set_ylabel(_label(metric))
            axes.grid()
        panels[0].set_title("Learning curve", loc="left")
        panels[0].legend()
        panels[-1].set_xlabel("Rounds")
        panels[-1].xaxis.set_major_locator(
            MaxNLocator(steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
        )


def draw_summary(
    path: str,
    values: np.ndarray,
    cells: np.ndarray,
    *,
    effects: np.ndarray,
    features: Sequence[str],
    categories: Mapping[int, Sequence[Any]],
    outputs: Sequence[str],
    margin: str,
    rows: int,
    top: int,
) -> None:
    """A beeswarm plot: a row of dots for each feature, and a panel for each output.

    `values` (rows, outputs, features) and `cells` (rows, features) are a sample of the `rows`.
    `effects` (outputs, features) are the mean absolute values over all of them. `categories`
    has an entry for each categorical feature, which is empty if they have no names.
    """
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import LinearSegmentedColormap, to_rgba

    columns = np.argsort(-effects.mean(axis=0), kind="stable")[: _shown(len(features), top)]
    drawn = np.sort(np.argsort(-effects.sum(axis=1), kind="stable")[:_MOST_PANELS])
    labels = [_label(features[column]) for column in columns]
    scale = LinearSegmentedColormap.from_list("value", ["#1f77e0", "#8e44ad", "#f0284a"])
    is_missing = np.isnan(cells[:, columns].T)
    is_category = np.isin(columns, list(categories))[:, np.newaxis] & ~is_missing
    colours = np.array(scale([_ranks(cells[:, column]) for column in columns]))
    colours[is_category], colours[is_missing] = to_rgba(_GREEN), to_rgba(_GREY)
    # Rows are drawn in a random order, so that sorted data does not hide one colour.
    order = np.random.default_rng(0).permutation(is_missing.size)

    tiers = 1 if len(drawn) <= 3 else 2
    abreast = -(-len(drawn) // tiers)
    width = 1 + _label_inches(labels) + max(6, 2.8 * abreast)
    with _figure(path, width, 1.1 + tiers * (0.6 + 0.36 * len(columns))) as figure:
        panels = figure.subplots(tiers, abreast, sharex=True, sharey=True, squeeze=False).ravel()
        for spare in panels[len(drawn) :]:
            spare.set_visible(False)
        for axes, output in zip(panels, drawn):
            across = values[:, output, columns].T
            down = [line + _swarm(each, np.ptp(across)) for line, each in enumerate(across)]
            dots = across.ravel()[order], np.ravel(down)[order]
            axes.axvline(0, color=_GREY, linewidth=0.8, zorder=0)
            axes.scatter(*dots, c=colours.reshape(-1, 4)[order], s=7, lw=0, rasterized=True)
            axes.set(xlabel=_label(f"Effect on {margin}", 70), ylim=(len(columns) - 0.4, -0.6))
            axes.set_title(_label(outputs[output], 28) if len(outputs) > 1 else "", fontsize=10)
            axes.grid(axis="y")
            axes.tick_params(axis="y", length=0)
            axes.tick_params(axis="x", labelbottom=True)
        panels[0].set_yticks(range(len(columns)), labels)
        for line, column in enumerate(columns if len(drawn) == 1 else ()):
            if names := categories.get(column):
                _name_extremes(panels[0], line, values[:, 0, column], cells[:, column], names)

        if not (is_category | is_missing).all():
            bar = figure.colorbar(ScalarMappable(cmap=scale), ax=panels, aspect=30, pad=0.01)
            bar.set_ticks([0, 1], labels=["low", "high"])
            bar.set_label("Feature value", labelpad=-12)
        kinds = (("category", _GREEN, is_category), ("missing", _GREY, is_missing))
        keys = [
            panels[0].scatter([], [], c=c, label=text) for text, c, where in kinds if where.any()
        ]
        if keys:
            figure.legend(handles=keys, loc="outside lower right", ncols=2)
        parts = (
            _part(len(values), rows, "row"),
            _part(len(columns), len(features), "feature"),
            *([_part(len(drawn), len(outputs), "output")] if len(outputs) > 1 else []),
        )
        figure.suptitle(f"SHAP summary: {', '.join(parts)}")


def _name_extremes(
    axes: Any, line: int, values: np.ndarray, codes: np.ndarray, names: Sequence[Any]
) -> None:
    """Writes, at the ends of a swarm, the categories with the lowest and highest mean effect."""
    is_known = ~np.isnan(codes)
    seen, which, counts = np.unique(codes[is_known], return_inverse=True, return_counts=True)
    means = np.bincount(which, values[is_known]) / counts
    if len(seen) < 2 or np.ptp(means) == 0:
        return
    axes.margins(x=0.17)
    for code, end, side in ((means.argmin(), values.min(), -1), (means.argmax(), values.max(), 1)):
        axes.annotate(
            _label(str(names[int(seen[code])]), 15),
            (end, line),
            xytext=(4 * side, 0),
            textcoords="offset points",
            ha="left" if side > 0 else "right",
            va="center",
            color=_GREEN,
            fontsize=7,
            backgroundcolor="white",
            zorder=0.9,
        )


def _part(shown: int, count: int, noun: str) -> str:
    return counted(count, noun) if shown == count else f"{shown:,} of {counted(count, noun)}"


def _ranks(cells: np.ndarray) -> np.ndarray:
    """Evenly from 0 for the lowest value to 1 for the highest, whatever the outliers."""
    present = np.sort(cells[~np.isnan(cells)])
    if len(present) == 0 or present[0] == present[-1]:
        return np.full(len(cells), 0.5)
    distinct, first, counts = np.unique(present, return_index=True, return_counts=True)
    middles = first + counts / 2
    return np.interp(cells, distinct, (middles - middles[0]) / np.ptp(middles))


def _swarm(values: np.ndarray, extent: float) -> np.ndarray:
    """Offsets within 0.4 of the line, which spread the dots where they are dense."""
    bins = np.round(values / (extent or 1) * 120)
    _, bin_of, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    spread = np.sqrt((sizes[bin_of] - 1) / sizes.max())
    return 0.4 * spread * np.random.default_rng(0).uniform(-1, 1, len(values))
