"""The learning curves that `train` saw, kept in a model attribute so that `inspect` can show them.

The attribute is JSON: {"version": 1, "kept": <rounds in the model>, "curves": [{"data": ...,
"metric": ..., "rounds": [...], "scores": [...]}, ...]}. Rounds count from 1, and a score that is
not finite is null.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from .._model.records import RecordAttribute
from ..callback import TrainingCallback
from ..core import Booster, DMatrix

_ATTRIBUTE = RecordAttribute("hornbeam_curves", version=1)
TRAINING, VALIDATION = "training", "validation"


class Curve(NamedTuple):
    data: str
    metric: str
    rounds: list[int]
    scores: list[float]

    def at(self, round_number: int) -> float | None:
        return self.scores[self.rounds.index(round_number)] if round_number in self.rounds else None


class CurveRecorder(TrainingCallback):
    """Records the curves. Scoring the training rows is slow, so it is done at growing intervals."""

    def __init__(self, rows: DMatrix) -> None:
        self._rows = rows
        self._curves: dict[tuple[str, str], Curve] = {}
        self._last_scored = 0

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        done = epoch + 1
        if done >= self._last_scored * 5 / 4:
            self._score_training(model, done)
        for metric, scores in evals_log.get(VALIDATION, {}).items():
            self._add(VALIDATION, metric, done, scores[-1])
        return False

    def after_training(self, model: Any) -> Any:
        if model.num_boosted_rounds() > self._last_scored:
            self._score_training(model, model.num_boosted_rounds())
        return model

    def _score_training(self, model: Booster, done: int) -> None:
        self._last_scored = done
        by_metric = {score.metric: score.value for score in model._scores([(self._rows, "")])}
        for metric, score in by_metric.items():
            self._add(TRAINING, metric, done, score)

    def _add(self, data: str, metric: str, done: int, score: float) -> None:
        curve = self._curves.setdefault((data, metric), Curve(data, metric, [], []))
        curve.rounds.append(done)
        curve.scores.append(score)

    def store_in(self, model: Booster) -> None:
        store_curves(model, self._curves.values())


def store_curves(model: Booster, curves: Iterable[Curve]) -> None:
    records = [
        curve._asdict() | {"scores": [_shortened(score) for score in curve.scores]}
        for curve in curves
    ]
    _ATTRIBUTE.store(model, {"kept": model.num_boosted_rounds(), "curves": records})


def _shortened(score: float) -> float | None:
    return float(f"{score:.6g}") if math.isfinite(score) else None


def stored_curves(model: Booster) -> list[Curve]:
    """Empty unless `train` made the model, and it has gained or lost no rounds since."""

    def parse_curve(fields: Any) -> Curve:
        rounds = [int(number) for number in fields["rounds"]]
        scores = [math.nan if score is None else float(score) for score in fields["scores"]]
        if not rounds or len(rounds) != len(scores):
            raise ValueError("a curve must have a score for each of its rounds")
        return Curve(str(fields["data"]), str(fields["metric"]), rounds, scores)

    def parse(record: Any) -> list[Curve]:
        is_current = record["kept"] == model.num_boosted_rounds()
        return [parse_curve(fields) for fields in record["curves"]] if is_current else []

    return _ATTRIBUTE.load(model, parse) or []
