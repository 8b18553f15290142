"""Training whose parameters the engine chooses from the data."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from .. import _native
from .._base.environment import current_environment
from .._base.parameters import as_settings
from .._base.sizes import parse_size
from .._data.arguments import features_of, field_tables
from ..core import Booster

DEFAULT_STATISTICS_SIZE = "32MiB"

# Views of features and of the fields that go with them, at their full precision.
GivenRows: TypeAlias = tuple[_native.Table, dict[str, _native.Table]]


class Progress(NamedTuple):
    stage: str  # "trials" or "training"
    rounds: int  # of the current trial, or of the final models
    done: float  # the share of the budget that is spent; training may end before it all is
    metric: str
    score: float | None  # None if no row is held out


class TunedModel(NamedTuple):
    booster: Booster
    params: dict[str, Any]  # what is chosen unless given, under the estimators' names
    statistics: list[tuple[int, ...]]  # the columns of each table of target statistics
    # By set and metric, the score after each round. Without evaluation sets it is the mean of the
    # models' scores on their held-out rows, if there were any.
    scores: list[dict[str, list[float]]]


def given_rows(
    data: Any, *, missing: float | None = None, enable_categorical: bool = True, **others: Any
) -> GivenRows:
    """Takes the arguments of a DMatrix."""
    table, fields = features_of(
        data,
        missing=missing,
        enable_categorical=enable_categorical,
        check_precision=False,
        **others,
    )
    return table, field_tables(fields, table.rows)


def train_tuned(
    params: Mapping[str, Any],
    rows: GivenRows,
    evals: Sequence[GivenRows] = (),
    *,
    missing: float | None = None,
    rounds: int | None = None,
    early_stopping_rounds: int | None = None,
    models: int | None = None,
    effort: float = 1.0,
    statistics_size: str | float | None = DEFAULT_STATISTICS_SIZE,
    report: Callable[[Progress], None] | None = None,
) -> TunedModel:
    """`params` names the objective and all that is not to be chosen.

    `missing` is the marker that the rows were made with. A `statistics_size` of None gives a model
    that XGBoost can read.
    """
    engine, chosen, rounds, models, statistics, curves = _native.fit_tuned(
        rows,
        list(evals),
        as_settings(params, lambda: rows[0].feature_names),
        rounds,
        early_stopping_rounds,
        models,
        effort,
        0 if statistics_size is None else parse_size(statistics_size, "max_statistics_size"),
        None if missing is None or math.isnan(missing) else missing,
        report and (lambda *progress: report(Progress(*progress))),
        current_environment(),
    )
    scores: dict[int, dict[str, list[float]]] = {}
    for number, metric, curve in curves:
        scores.setdefault(number, {})[metric] = curve
    return TunedModel(
        Booster()._wrapping(engine),
        {
            "n_estimators": rounds,
            "n_models": models,
            **{name: _number(name, text) for name, text in chosen.items()},
        },
        [tuple(columns) for columns in statistics],
        list(scores.values()),
    )


def _number(name: str, text: str) -> float:
    """The engine prints all digits of a float32, of which six mean something."""
    return int(text) if name in ("max_depth", "random_thresholds") else float(f"{float(text):g}")
