"""Training whose parameters the engine chooses from the data."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._base.parameters import as_settings
from .._base.sizes import parse_size
from .._data.arguments import features_of, field_tables
from .._native import FitProgress
from ..core import Booster, DMatrix

DEFAULT_STATISTICS_SIZE = "32MiB"

# Views of features and of the fields that go with them, at their full precision.
GivenRows: TypeAlias = tuple[_native.Table, dict[str, _native.Table]]
# Takes labels, weights, the starts of queries and predictions, each flat and column after column.
RowFunction: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], Any]


class Hooks(NamedTuple):
    """The engine calls these on the calling thread."""

    report: Callable[[FitProgress], None] | None = None
    metrics: Sequence[tuple[str, bool, RowFunction]] = ()  # with whether higher is better
    objective: RowFunction | None = None
    # Its `before(round)` returns whether to stop, and a new learning rate or None.
    # Its `after(round, scores)` returns whether to stop.
    callbacks: Any = None


class TunedModel(NamedTuple):
    booster: Booster
    params: dict[str, Any]  # what is chosen unless given, under the estimators' names
    statistics: list[tuple[int, ...]]  # the columns of each table of target statistics
    # By set and metric, the score after each round. Without evaluation sets it is the mean of the
    # models' scores on their held-out rows, if there were any.
    scores: list[dict[str, list[float]]]
    validation: str  # how rows were held out; empty if none were
    out_of_fold: np.ndarray  # flat; empty unless every row was held out
    weights: dict[str, float]  # of each kind of model in the blend


def given_rows(
    data: Any, *, missing: float | None = None, enable_categorical: bool = True, **others: Any
) -> GivenRows:
    """Takes the arguments of a DMatrix, and `groups` and `time` as numbers."""
    table, fields = features_of(
        data,
        missing=missing,
        enable_categorical=enable_categorical,
        check_precision=False,
        **others,
    )
    return table, field_tables(fields, table.rows)


def fit_options(
    *,
    missing: float | None = None,
    statistics_size: str | float | None = DEFAULT_STATISTICS_SIZE,
    model_size: str | float | None = None,
    added_bytes: int = 0,
    given_folds: Iterable[tuple[Any, Any]] = (),
    start: Booster | None = None,
    **plain: Any,
) -> _native.FitOptions:
    """`missing` is the marker that the rows were made with. A `statistics_size` of None gives a
    model that XGBoost can read. `added_bytes` of the `model_size` are kept free for the caller.
    `plain` are members of the engine's FitOptions."""
    options = _native.FitOptions()
    for name, value in plain.items():
        if value is not None:
            setattr(options, name, value)
    if missing is not None and not math.isnan(missing):
        options.missing = missing
    if statistics_size is not None:
        options.statistics_bytes = parse_size(statistics_size, "max_statistics_size")
    if model_size is not None:
        options.model_bytes = parse_size(model_size, "max_model_size")
        options.added_bytes = added_bytes
    for fold in given_folds:
        options.add_fold(*map(_row_numbers, fold))
    if start is not None:
        options.start_from(start._engine)
    return options


def _row_numbers(rows: Any) -> np.ndarray:
    given = np.asarray(rows)
    return np.flatnonzero(given) if given.dtype == bool else np.ascontiguousarray(given, np.int64)


def train_tuned(
    params: Mapping[str, Any],
    rows: GivenRows | DMatrix,
    evals: Sequence[Any],
    options: _native.FitOptions,
    hooks: Hooks,
) -> TunedModel:
    """`params` names the objective and all that is not to be chosen. `evals` are like `rows`."""
    environment = current_environment()
    if isinstance(rows, DMatrix):
        options.set_parameters(as_settings(params, lambda: rows.feature_names or ()))
        sets = [each._matrix for each in evals]
        result = _native.fit_stored(rows._matrix, sets, options, hooks, environment)
    else:
        options.set_parameters(as_settings(params, lambda: rows[0].feature_names))
        result = _native.fit_tuned(rows, list(evals), options, hooks, environment)
    engine, chosen, rounds, models, statistics, curves, validation, plan, out_of_fold, weights = (
        result
    )
    scores: dict[int, dict[str, list[float]]] = {}
    for number, metric, curve in curves:
        scores.setdefault(number, {})[metric] = curve
    return TunedModel(
        Booster()._wrapping(engine),
        {
            "n_estimators": rounds,
            "n_models": models,
            **{name: _value(name, text) for name, text in chosen.items()},
            **({"plan": plan} if plan else {}),
        },
        [tuple(columns) for columns in statistics],
        list(scores.values()),
        validation,
        out_of_fold,
        dict(weights),
    )


def _value(name: str, text: str) -> Any:
    """The engine prints all digits of a float32, of which the fewest that give it back will do."""
    if name in ("sampling_method", "grow_policy"):
        return text
    if name == "leaves_from_all_rows":
        return text == "1"
    is_count = name in ("max_depth", "max_leaves", "random_thresholds")
    return int(text) if is_count else float(str(np.float32(text)))


def describe_progress(progress: FitProgress) -> str:
    stage = f"trial {progress.trials}" if progress.stage == "trials" else f"round {progress.rounds}"
    score = "" if progress.score is None else f", {progress.metric} {progress.score:.6g}"
    return f"{stage}{score}, about {math.ceil(progress.seconds_left):,} s left"
