"""Lets Optuna stop trials that show no promise."""

from typing import Any

from . import collective
from ._base.optional import require
from ._native import is_maximized
from .callback import TrainingCallback, _mean_of

__all__ = ["PruningCallback"]

_optuna = require("optuna", "hornbeam.optuna")


class PruningCallback(TrainingCallback):
    """Reports a score to an Optuna trial after each round, and raises `TrialPruned` if told to.

    It works with `train`, the estimators and `cv`, where the score is the mean over the folds.
    The step is the model's round, so continued training goes on counting.

    Parameters
    ----------
    trial
        The trial of a study with one objective, whose direction must be the score's.
    observation_key
        The score, as "<evaluation set>-<metric>": "validation_0-auc" for an estimator's first
        set, or "test-auc" under `cv`. The default is the one that early stopping watches by
        default, the last metric on the last set.
    """

    def __init__(self, trial: Any, observation_key: str | None = None) -> None:
        self._trial = trial
        self._observation_key = observation_key

    def __deepcopy__(self, memo: dict[int, Any]) -> "PruningCallback":
        # scikit-learn's clone copies callbacks, and a copy of the trial would report to no study.
        return type(self)(self._trial, self._observation_key)

    def before_training(self, model: Any) -> Any:
        if collective.is_distributed():
            raise ValueError("pruning cannot run in a group of several ranks, which it would part")
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: TrainingCallback.EvalsLog) -> bool:
        latest = {
            f"{data_name}-{metric_name}": (metric_name, _mean_of(scores[-1]))
            for data_name, metrics in evals_log.items()
            for metric_name, scores in metrics.items()
        }
        if not latest:
            raise ValueError("pruning needs a validation set (evals or eval_set) and a metric")
        key = self._observation_key or list(latest)[-1]
        if key not in latest:
            raise ValueError(f"pruning: observation_key={key!r} is not one of {list(latest)}")
        metric, score = latest[key]
        wanted = {True: "maximize", False: "minimize", None: None}[is_maximized(metric)]
        if wanted not in (None, self._trial.study.direction.name.lower()):
            raise ValueError(
                f"pruning by {key} would stop the best trials: give the study direction={wanted!r}"
            )
        step = model.num_boosted_rounds() - 1
        self._trial.report(score, step)
        if self._trial.should_prune():
            raise _optuna.TrialPruned(f"pruned in round {step}, with {key} at {score:.6g}")
        return False
