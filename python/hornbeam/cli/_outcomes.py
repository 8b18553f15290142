"""A model's predictions beside the labels, and the usual scores of its task."""

import math
from typing import Any, NamedTuple

import numpy as np

from .._native import Link, Task
from .._training.scores import score_predictions
from ..core import Booster, DMatrix

_TITLES = {
    "log_loss": "log loss",
    "auc": "AUC",
    "aucpr": "AUC of precision and recall",
    "f1": "F1",
    "f1_macro": "F1, mean of the classes",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "mean_poisson_deviance": "Poisson deviance",
    "mean_gamma_deviance": "gamma deviance",
}
_DEVIANCES = {"poisson-nloglik": "mean_poisson_deviance", "gamma-deviance": "mean_gamma_deviance"}


class Outcomes(NamedTuple):
    classes: list[Any] | None
    labels: np.ndarray  # of a classifier, positions in `classes`
    predictions: np.ndarray  # (rows, outputs); of a classifier, each class's probability
    weights: np.ndarray | None
    offsets: np.ndarray | None
    queries: np.ndarray | None


def score_table(booster: Booster, outcomes: Outcomes) -> list[tuple[str, str, str]]:
    """Each metric's name, the model's score, and that of the best constant for the labels."""
    objective = booster._engine.info().objective
    predictions, constant = outcomes.predictions, _best_constant(booster, outcomes)
    fields: dict[str, Any] = {"label": outcomes.labels, "weight": outcomes.weights}
    if objective.task == Task.BINARY:
        predictions, constant = predictions[:, 1:], constant[:, 1:]
    elif objective.task == Task.RANKING:
        fields["qid"] = outcomes.queries
    elif objective.task == Task.AFT:
        fields |= _survival_bounds(outcomes.labels)
        predictions, constant = np.log(predictions), np.log(constant)
    elif objective.link == Link.IDENTITY and predictions.shape[1] == 1:
        # The metrics work in float32, which would lose labels that are far from zero.
        centre = np.median(outcomes.labels)
        fields["label"] = outcomes.labels - centre
        predictions, constant = predictions - centre, constant - centre
    # Probabilities are scored alike whatever objective gave them.
    scorer = Booster({"objective": "binary:logistic"}) if objective.task == Task.BINARY else booster

    def text(metric: str, values: np.ndarray) -> str:
        score = score_predictions(metric, scorer, values, **fields)
        return "undefined" if math.isnan(score) else f"{round(score, 12) + 0.0:.6g}"

    return [
        (
            _TITLES.get(metric, metric.replace("_", " ")),
            text(metric, predictions),
            text(metric, constant),
        )
        for metric in _metrics(booster, predictions.shape[1])
    ]


def _survival_bounds(labels: np.ndarray) -> dict[str, np.ndarray]:
    """A negative label is the time of censoring."""
    ends = np.where(labels < 0, np.inf, labels)
    return {"label_lower_bound": np.abs(labels), "label_upper_bound": ends}


def _metrics(booster: Booster, outputs: int) -> list[str]:
    objective, own = booster._engine.info().objective, booster._engine.default_metric()
    if objective.task == Task.BINARY:
        return ["log_loss", "accuracy", "balanced_accuracy", "f1", "auc", "aucpr"]
    if objective.task == Task.MULTICLASS:
        return ["log_loss", "accuracy", "balanced_accuracy", "f1_macro", "auc"]
    if objective.task == Task.RANKING:
        return ["ndcg@1", "ndcg@5", "ndcg@10", "ndcg"]
    if objective.task != Task.REGRESSION or outputs > 1:
        return [own]
    return list(dict.fromkeys([_DEVIANCES.get(own, own), "rmse", "mae", "r2"]))


def _best_constant(booster: Booster, outcomes: Outcomes) -> np.ndarray:
    """Predictions like the model's. With offsets, it is the margin beside them that is constant."""
    objective, shape = booster._engine.info().objective, outcomes.predictions.shape
    labels, weights, offsets = outcomes.labels, outcomes.weights, outcomes.offsets
    if outcomes.classes is not None:
        totals = np.bincount(labels, weights, minlength=shape[1])
        return np.broadcast_to(totals / totals.sum(), shape)
    if objective.task in (Task.RANKING, Task.COX):
        return np.ones(shape)
    if objective.task == Task.AFT or objective.has_levels or shape[1] > 1:
        return _of_no_trees(booster, outcomes)
    offsets = np.zeros(len(labels)) if offsets is None else offsets
    if objective.link == Link.LOG:
        exposure = np.exp(offsets)
        rate = np.average(labels, weights=weights) / np.average(exposure, weights=weights)
        return (rate * exposure)[:, np.newaxis]
    return (offsets + np.average(labels - offsets, weights=weights))[:, np.newaxis]


def _of_no_trees(booster: Booster, outcomes: Outcomes) -> np.ndarray:
    """The objective's own intercept for these labels."""
    labels = outcomes.labels
    fields: dict[str, Any] = {"label": labels}
    if booster._engine.info().objective.task == Task.AFT:
        fields = _survival_bounds(labels)
    rows = DMatrix(np.zeros((len(labels), 1), np.float32), weight=outcomes.weights, **fields)
    empty = Booster({"learning_rate": 0, **booster._engine.objective_settings()})
    empty.update(rows, 0)
    return empty.predict(rows, strict_shape=True)
