"""Ranks and times. Every tensor here is a column: a matrix with one value for each row."""

import numpy as np

from .graph import Graph

NAN = np.float32("nan")

_LATEST_TIME = np.float64(2**35)  # beyond which float32 is too coarse for hours
_POWERS_OF_TWO = 2.0 ** np.arange(-126, 128)
# The calendar repeats after 400 years. These are the days from 1970 to each of their months.
_MONTHS = np.arange("1970", "2370-02", dtype="datetime64[M]").astype("datetime64[D]").astype(int)


def rank_among(graph: Graph, values: str, edges: np.ndarray) -> str:
    """How many of the ascending edges are at most each value, by a binary search."""
    steps = max(len(edges).bit_length(), 1)
    # Repeats of the last edge fill the table, which is counted from 1.
    table = graph.constant(
        np.resize(edges, 1) if len(edges) == 0 else np.pad(edges, (1, 2**steps), "edge")
    )
    rank = graph.apply("ConstantOfShape", graph.apply("Shape", values), value=graph.tensor([0]))
    for step in reversed(range(steps if len(edges) > 0 else 0)):
        further = graph.apply("Add", rank, np.int64(2**step))
        is_reached = graph.apply("LessOrEqual", graph.apply("Gather", table, further), values)
        rank = graph.apply("Where", is_reached, further, rank)
    return graph.apply("Min", rank, np.int64(len(edges)))


def ranked(graph: Graph, values: str, edges: np.ndarray) -> str:
    """What the trees read of a ranked column's float64 values."""
    if len(edges) == 0:
        return _in_the_same_hour(graph, values)
    ranks = graph.cast(rank_among(graph, values, edges), np.float32)
    return graph.apply("Where", graph.apply("IsNaN", values), NAN, ranks)


def _hours(graph: Graph, seconds: str) -> str:
    return graph.apply("Floor", graph.apply("Div", graph.apply("Floor", seconds), np.float64(3600)))


def _moved(graph: Graph, rounded: str, share: float) -> str:
    """A float32, held as float64, plus this share of its distance to the next one."""
    powers = rank_among(graph, graph.apply("Abs", rounded), _POWERS_OF_TWO)
    moves = np.append(0, _POWERS_OF_TWO) * 2.0**-23 * share
    return graph.apply("Add", rounded, graph.apply("Gather", moves, powers))


def _has_hours(graph: Graph, seconds: str) -> str:
    return graph.apply("Less", graph.apply("Abs", seconds), _LATEST_TIME)


def _in_the_same_hour(graph: Graph, seconds: str) -> str:
    rounded = graph.cast(graph.cast(seconds, np.float32), np.float64)
    is_late = graph.apply(
        "Greater", _hours(graph, _moved(graph, rounded, 0.5)), _hours(graph, seconds)
    )
    moves = graph.apply("And", is_late, _has_hours(graph, rounded))
    return graph.cast(
        graph.apply("Where", moves, _moved(graph, rounded, -0.6), rounded), np.float32
    )


def calendar_parts(graph: Graph, times: str) -> str:
    """The hour, weekday, day, month and day of the year. A float32 stands for its latest time."""
    wide = graph.cast(times, np.float64)
    is_time = _has_hours(graph, wide)
    hours = _hours(graph, _moved(graph, graph.apply("Where", is_time, wide, np.float64(0)), 0.5))
    days = graph.cast(graph.apply("Floor", graph.apply("Div", hours, np.float64(24))), np.int64)
    in_cycle = graph.apply("Mod", days, np.int64(_MONTHS[-1]))
    month = rank_among(graph, in_cycle, _MONTHS[1:])

    def days_since(starts: np.ndarray) -> str:
        return graph.apply("Sub", in_cycle, graph.apply("Gather", starts - 1, month))

    parts = graph.apply(
        "Concat",
        graph.apply("Mod", graph.cast(hours, np.int64), np.int64(24)),
        graph.apply("Mod", graph.apply("Add", days, np.int64(3)), np.int64(7)),
        days_since(_MONTHS),
        graph.apply("Add", graph.apply("Mod", month, np.int64(12)), np.int64(1)),
        days_since(_MONTHS[::12].repeat(12)),
        axis=1,
    )
    return graph.apply("Where", is_time, graph.cast(parts, np.float32), NAN)
