"""Training whose parameters the engine chooses from the data."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from . import _environment, _native
from ._matrix import engine_matrix
from ._settings import as_settings
from ._sizes import parse_size
from .core import Booster, DMatrix

DEFAULT_STATISTICS_SIZE = "32MiB"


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
    # By set and metric, the mean of the models' scores after each round. Without evaluation sets
    # it is that of the held-out rows, if there were any.
    scores: list[dict[str, list[float]]]


def train_tuned(
    params: Mapping[str, Any],
    dtrain: DMatrix,
    evals: Sequence[DMatrix] = (),
    *,
    rounds: int | None = None,
    early_stopping_rounds: int | None = None,
    models: int | None = None,
    effort: float = 1.0,
    statistics_size: str | float | None = DEFAULT_STATISTICS_SIZE,
    report: Callable[[Progress], None] | None = None,
) -> TunedModel:
    """`params` names the objective and all that is not to be chosen.

    A `statistics_size` of None allows no target statistics.
    """
    engine, chosen, rounds, models, statistics, curves = _native.fit_tuned(
        engine_matrix(dtrain, "dtrain"),
        [engine_matrix(data, "each evaluation set") for data in evals],
        as_settings(params, lambda: dtrain.feature_names or []),
        rounds,
        early_stopping_rounds,
        models,
        effort,
        0 if statistics_size is None else parse_size(statistics_size, "max_statistics_size"),
        report and (lambda *progress: report(Progress(*progress))),
        _environment.current(),
    )
    scores: dict[int, dict[str, list[float]]] = {}
    for number, metric, curve in curves:
        scores.setdefault(number, {})[metric] = curve
    return TunedModel(
        Booster()._around(engine),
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
