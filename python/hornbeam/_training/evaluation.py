"""One round's scores, keyed by (evaluation set, metric)."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from ..core import Booster, DMatrix

# Takes predictions and their matrix; returns (name, value) or a list of such pairs.
CustomMetric: TypeAlias = Callable[[Any, DMatrix], Any]
# Under cross-validation, the mean and the standard deviation over the folds.
Score: TypeAlias = float | tuple[float, float]

# One "name-metric:value" of Booster.eval_set, for sets that are named by number.
_CELL = re.compile(r"\t(\d+)-(.*?):([-+.\w]+)(?=\t\d+-|$)", re.DOTALL)


def mean_of(score: Score) -> float:
    return score[0] if isinstance(score, tuple) else score


def evaluate(
    booster: Booster,
    evals: Iterable[tuple[DMatrix, str]],
    epoch: int,
    custom_metric: CustomMetric | None,
    output_margin: bool,
) -> dict[tuple[str, str], Any]:
    named = list(evals)
    numbered = [(data, str(number)) for number, (data, _) in enumerate(named)]
    line = booster.eval_set(numbered, epoch, custom_metric, output_margin)
    return {
        (named[int(number)][1], metric_name): float(value)
        for number, metric_name, value in _CELL.findall(line)
    }


def evaluate_folds(
    folds: Sequence[Any], epoch: int, custom_metric: CustomMetric | None, output_margin: bool
) -> dict[tuple[str, str], Any]:
    by_fold = [
        evaluate(fold.bst, fold.watchlist, epoch, custom_metric, output_margin) for fold in folds
    ]
    values = {key: [scores[key] for scores in by_fold] for key in by_fold[0]}
    return {key: (float(np.mean(each)), float(np.std(each))) for key, each in values.items()}
