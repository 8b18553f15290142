"""Trains one model with XGBoost's defaults, stopping early on the validation rows."""

import argparse
import time
from collections.abc import Callable
from typing import Any

from .. import training
from ..callback import EarlyStopping, TrainingCallback
from ..core import Booster, DMatrix
from ._curves import VALIDATION, CurveRecorder
from ._terminal import counted, progress_bar, say, scores_text

# With no --rounds: small steps, for as long as the validation score improves.
_OPEN_ENDED_ROUNDS = 2000
_ROUNDS_WITHOUT_STOPPING = 200
_LEARNING_RATE = "0.1"
_PATIENCE = 50


class _Progress(TrainingCallback):
    def __init__(self, show: Callable[[float, str], None]) -> None:
        super().__init__()
        self._show = show
        self._scores: dict[str, Any] = {}

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        self._scores = evals_log.get(VALIDATION, {})
        self._show(epoch + 1, scores_text(self.scores_at(-1)))
        return False

    def scores_at(self, epoch: int) -> dict[str, float]:
        return {name: history[epoch] for name, history in self._scores.items()}


def fit_plain(
    parameters: list[tuple[str, Any]],
    rows: DMatrix,
    validation: DMatrix | None,
    options: argparse.Namespace,
) -> tuple[Booster, dict[str, float]]:
    """The model, and its validation scores."""
    patience = _PATIENCE if options.patience is None else options.patience
    stops_early = validation is not None and patience > 0
    rounds = options.rounds
    if rounds is None:
        rounds = _OPEN_ENDED_ROUNDS if stops_early else _ROUNDS_WITHOUT_STOPPING
        if not {"eta", "learning_rate"} & dict(parameters).keys():
            parameters = [("learning_rate", _LEARNING_RATE), *parameters]
    has_trees = dict(parameters).get("booster") != "gblinear"
    stopping = [EarlyStopping(rounds=patience, save_best=has_trees)] if stops_early else []
    curves = CurveRecorder(rows)
    started = time.perf_counter()
    with progress_bar(rounds) as show:
        progress = _Progress(show)
        model = training.train(
            parameters,
            rows,
            rounds,
            evals=[] if validation is None else [(validation, VALIDATION)],
            verbose_eval=False,
            callbacks=[progress, curves, *stopping],
        )
    kept = model.num_boosted_rounds()
    curves.store_in(model)
    say(f"Kept {counted(kept, 'round')}, after {time.perf_counter() - started:.1f} s")
    return model, progress.scores_at(kept - 1)
