"""Pictures of a model: feature importances, with matplotlib, and trees, with Graphviz."""

import io
import json
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ._base.keywords import tolerate_positional
from ._base.optional import require
from ._base.warnings import warn
from .core import Booster

if TYPE_CHECKING:
    from graphviz import Source
    from matplotlib.axes import Axes

    from .sklearn import XGBModel

__all__ = ["plot_importance", "plot_tree", "to_graphviz"]

_GRAPHVIZ_DPI = 96
_LARGEST_FIGURE_INCHES = 40


def _as_booster(model: Any) -> Booster:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if not isinstance(booster, Booster):
        raise ValueError(f"booster must be a Booster or a fitted estimator, not {type(model)}")
    return booster


def _new_axes(width: float, height: float) -> "Axes":
    """Make a figure of the user's default size, or larger if its content needs these inches."""
    pyplot = require("matplotlib.pyplot", "plotting")
    default = pyplot.rcParams["figure.figsize"]
    width, height = (
        max(least, min(needed, _LARGEST_FIGURE_INCHES))
        for least, needed in zip(default, (width, height))
    )
    return pyplot.subplots(figsize=(width, height), layout="tight")[1]


def _checked_limits(name: str, limits: Any, default: tuple[float, float]) -> tuple[float, float]:
    if limits is None:
        return default
    if not isinstance(limits, tuple | list) or len(limits) != 2:
        raise ValueError(f"{name} must be a pair of numbers, not {limits!r}")
    return limits[0], limits[1]


@tolerate_positional
def plot_importance(
    booster: "Booster | XGBModel | Mapping[str, float]",
    *,
    ax: "Axes | None" = None,
    height: float = 0.2,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
    title: str | None = "Feature importance",
    xlabel: str | None = "Importance score",
    ylabel: str | None = "Features",
    fmap: str | os.PathLike[str] = "",
    importance_type: str = "weight",
    max_num_features: int | None = None,
    grid: bool = True,
    show_values: bool = True,
    values_format: str = "{v}",
    **kwargs: Any,
) -> "Axes":
    """Draw a bar for each feature that the model uses, the most important on top.

    Parameters
    ----------
    booster
        A model, or a dictionary of scores such as `Booster.get_score` returns.
    ax
        The axes to draw on. By default, those of a new figure.
    height, **kwargs
        Passed to `Axes.barh`.
    xlim, ylim, title, xlabel, ylabel, grid
        Settings of the axes. None leaves a text out.
    fmap, importance_type
        As for `Booster.get_score`.
    max_num_features
        Show only this many features.
    show_values, values_format
        Whether to write the score `v` beside each bar, and how: "{v:.2f}", for example.
    """
    scores: Mapping[str, Any]
    if isinstance(booster, Mapping):
        scores = booster
    else:
        scores = _as_booster(booster).get_score(fmap=fmap, importance_type=importance_type)
    if not scores:
        raise ValueError("there are no importances to plot: the model has no splits")
    if max_num_features is not None and max_num_features < 1:
        raise ValueError(f"max_num_features must be at least 1, but is {max_num_features}")
    names = sorted(scores, key=scores.__getitem__)[-(max_num_features or len(scores)) :]
    values = [scores[name] for name in names]
    xlim = _checked_limits("xlim", xlim, (0, 1.1 * values[-1] or 1))
    ylim = _checked_limits("ylim", ylim, (-1, len(names)))

    if ax is None:
        ax = _new_axes(0, 0.2 * len(names))
    bars = ax.barh(range(len(names)), values, **{"align": "center", "height": height, **kwargs})
    # Feature names are data: a dollar sign in one must not start a formula.
    ax.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    if show_values:
        labels = [values_format.format(v=value) for value in values]
        over_grid = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1}
        ax.bar_label(bars, labels, padding=3, bbox=over_grid)
    ax.set(xlim=xlim, ylim=ylim)
    texts = {"title": title, "xlabel": xlabel, "ylabel": ylabel}
    ax.set(**{name: text for name, text in texts.items() if text is not None})
    ax.grid(grid)
    ax.set_axisbelow(True)
    return ax


@tolerate_positional
def to_graphviz(
    booster: "Booster | XGBModel",
    *,
    fmap: str | os.PathLike[str] = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    yes_color: str | None = None,
    no_color: str | None = None,
    condition_node_params: Mapping[str, Any] | None = None,
    leaf_node_params: Mapping[str, Any] | None = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> "Source":
    """Return one tree as a Graphviz graph.

    Parameters
    ----------
    fmap, with_stats
        As for `Booster.get_dump`.
    tree_idx
        Which tree, counted from 0. `num_trees` is its old name.
    rankdir, **kwargs
        Attributes of the graph: `rankdir="LR"` lays it out from left to right.
    yes_color, no_color
        Colours of the edge that missing values take, and of the other.
    condition_node_params, leaf_node_params
        Attributes of the splits and of the leaves, such as `{"shape": "box"}`.
    """
    graphviz = require("graphviz", "drawing a tree")
    if num_trees is not None:
        if tree_idx not in (0, num_trees):
            raise ValueError("num_trees is the old name of tree_idx: give only one of them")
        warn("num_trees is the old name of tree_idx", FutureWarning)
        tree_idx = num_trees
    sections = {
        "graph_attrs": {"rankdir": rankdir, **kwargs},
        "edge": {"yes_color": yes_color, "no_color": no_color},
        "condition_node_params": condition_node_params or {},
        "leaf_node_params": leaf_node_params or {},
    }
    options = {
        section: {name: str(value) for name, value in attributes.items() if value is not None}
        for section, attributes in sections.items()
    }
    trees = _as_booster(booster).get_dump(fmap, with_stats, f"dot:{json.dumps(options)}")
    if not -len(trees) <= tree_idx < len(trees):
        raise IndexError(f"tree_idx is {tree_idx}, but the model has {len(trees)} trees")
    return graphviz.Source(trees[tree_idx])


@tolerate_positional
def plot_tree(
    booster: "Booster | XGBModel",
    *,
    fmap: str | os.PathLike[str] = "",
    num_trees: int | None = None,
    rankdir: str | None = None,
    ax: "Axes | None" = None,
    with_stats: bool = False,
    tree_idx: int = 0,
    **kwargs: Any,
) -> "Axes":
    """Draw one tree on `ax`, or on a new figure. The other arguments go to `to_graphviz`."""
    pyplot = require("matplotlib.pyplot", "plotting")
    graph = to_graphviz(
        booster,
        fmap=fmap,
        num_trees=num_trees,
        rankdir=rankdir,
        with_stats=with_stats,
        tree_idx=tree_idx,
        **kwargs,
    )
    picture = pyplot.imread(io.BytesIO(graph.pipe(format="png")))
    if ax is None:
        ax = _new_axes(picture.shape[1] / _GRAPHVIZ_DPI, picture.shape[0] / _GRAPHVIZ_DPI)
    ax.imshow(picture)
    ax.set_axis_off()
    return ax
