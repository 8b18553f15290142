"""Training one model (`train`), and cross-validation (`cv`)."""

import copy
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from ._base.keywords import tolerate_positional
from ._base.parameters import Parameters
from ._native import Score
from ._training.autolog import warn_if_autolog_is_blind
from ._training.folds import (
    CVPack,
    CVResult,
    FoldModels,
    binned_for,
    check_predictable,
    fold_results,
    split_matrix,
)
from ._training.run import CustomMetric, CustomObjective
from .callback import CallbackContainer, EarlyStopping, EvaluationMonitor, TrainingCallback
from .core import Booster, DMatrix, QuantileDMatrix

__all__ = ["CVPack", "CVResult", "cv", "train"]

# Pickles record a class's module, so it must be the public one, which never moves.
CVPack.__module__ = CVResult.__module__ = __name__


@tolerate_positional
def train(
    params: Parameters,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    evals: Iterable[tuple[DMatrix, str]] | None = None,
    obj: CustomObjective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    evals_result: TrainingCallback.EvalsLog | None = None,
    verbose_eval: bool | int | None = True,
    xgb_model: str | os.PathLike[str] | Booster | bytearray | None = None,
    callbacks: Sequence[TrainingCallback] | None = None,
    custom_metric: CustomMetric | None = None,
) -> Booster:
    """Train a model.

    Parameters
    ----------
    params
        Training parameters, as a dictionary or a list of pairs.
    dtrain
        The training data.
    num_boost_round
        How many rounds to add.
    evals
        Pairs (matrix, name) to score after each round.
    obj
        A custom objective: `obj(margins, dtrain)` returns gradients and hessians.
    maximize
        Whether early stopping seeks high scores. By default `custom_metric` is tried on good and
        poor predictions to find out, and a built-in metric knows.
    early_stopping_rounds
        Stop once the last metric on the last of `evals` has not improved for this many rounds.
        The model keeps the later rounds, and has `best_iteration` and `best_score`.
    evals_result
        A dictionary that receives every score, as `evals_result[name][metric][round]`.
    verbose_eval
        Print the scores of every round if True, or of every n-th if a number.
    xgb_model
        A model to continue from: a Booster, which is left unchanged, a file or its bytes.
    callbacks
        See `hornbeam.callback`.
    custom_metric
        `custom_metric(predictions, matrix)` returns (name, value), or a list of such pairs. It
        gets margins when `obj` is given.
    """
    hooks = CallbackContainer(
        _with_built_in(callbacks, verbose_eval, False, early_stopping_rounds, maximize),
        metric=custom_metric,
        output_margin=obj is not None,
    )
    warn_if_autolog_is_blind()
    booster = _train(params, dtrain, num_boost_round, evals or (), obj, xgb_model, hooks)
    if evals_result is not None:
        evals_result.update(hooks.history)
    return booster


def _train(
    params: Parameters,
    dtrain: DMatrix,
    rounds: int,
    evals: Iterable[tuple[DMatrix, str]],
    obj: CustomObjective | None,
    start: Any,
    hooks: CallbackContainer,
    saved: Sequence[list[Score]] = (),
) -> Booster:
    _check_training_input(dtrain, rounds)
    evals = _checked_evals(evals)
    for data, name in evals:
        if isinstance(data, QuantileDMatrix) and data is not dtrain and data.ref is None:
            raise ValueError(f"the QuantileDMatrix {name!r} has bins of its own: pass ref=dtrain")
    booster = Booster(params, [dtrain], model_file=start)
    return hooks.after_training(hooks._train(booster, dtrain, evals, rounds, obj, saved)).reset()


@tolerate_positional
def cv(
    params: Parameters,
    dtrain: DMatrix,
    num_boost_round: int = 10,
    *,
    nfold: int = 3,
    stratified: bool = False,
    folds: Any = None,
    metrics: str | Sequence[str] | None = (),
    obj: CustomObjective | None = None,
    maximize: bool | None = None,
    early_stopping_rounds: int | None = None,
    fpreproc: Callable[[DMatrix, DMatrix, Any], tuple[DMatrix, DMatrix, Any]] | None = None,
    as_pandas: bool = True,
    verbose_eval: bool | int | None = None,
    show_stdv: bool = True,
    seed: int = 0,
    callbacks: Sequence[TrainingCallback] | None = None,
    shuffle: bool = True,
    custom_metric: CustomMetric | None = None,
    return_folds: bool = False,
) -> Any:
    """Cross-validate: train one model per fold, in step, and return the scores of each round.

    Arguments that `train` also has mean the same here. The rows are binned once, without their
    labels, and all folds share those bins. `dtrain` may be a `QuantileDMatrix`.

    Parameters
    ----------
    nfold
        The number of folds. The rows of a query stay together.
    stratified
        Give each fold the same share of each label.
    folds
        A scikit-learn splitter, or pairs (training rows, test rows). Overrides the two above.
    metrics
        Metric names, which replace `eval_metric`.
    fpreproc
        `fpreproc(dtrain, dtest, params)` returns the three, changed as one fold needs. With it the
        folds of a `DMatrix` keep their raw values, and each is binned by itself.
    as_pandas
        Return a data frame if pandas is installed; otherwise a dictionary of lists.
    show_stdv
        Print standard deviations beside the means.
    seed, shuffle
        Whether rows are shuffled before they are dealt into folds, and how.
    return_folds
        Return a `CVResult`, which has the folds' models and out-of-fold predictions as well.

    Returns
    -------
    Columns `train-<metric>-mean`, `train-<metric>-std` and the same for `test`, with a row per
    round. After an early stop the last row is the best round.
    """
    _check_training_input(dtrain, num_boost_round)
    hooks = CallbackContainer(
        _with_built_in(callbacks, verbose_eval, show_stdv, early_stopping_rounds, maximize),
        metric=custom_metric,
        output_margin=obj is not None,
        is_cv=True,
    )
    settings = _with_metrics(params, metrics)
    packs, test_rows = [], []
    for fold_train, fold_test, rows in split_matrix(
        dtrain if fpreproc else binned_for(settings, dtrain),
        dtrain,
        nfold=nfold,
        stratified=stratified,
        folds=folds,
        seed=seed,
        shuffle=shuffle,
    ):
        fold = (fold_train, fold_test, copy.copy(settings))
        packs.append(CVPack(*(fpreproc(*fold) if fpreproc else fold)))
        test_rows.append(rows)
    if not packs:
        raise ValueError("folds is empty")
    if return_folds:
        check_predictable(packs, test_rows)

    models = hooks._train(FoldModels(packs), dtrain, (), num_boost_round, obj)
    stopped_early = hooks._stopped_after_round and models.attr("best_iteration") is not None
    kept_rounds = models.best_iteration + 1 if stopped_early else num_boost_round
    models = hooks.after_training(models)

    scores = _score_table(hooks, kept_rounds, as_pandas)
    if return_folds:
        return fold_results(scores, models.cvfolds, kept_rounds, test_rows, dtrain.num_row())
    return scores


def _score_table(hooks: CallbackContainer, rounds: int, as_pandas: bool) -> Any:
    columns = {
        f"{data_name}-{metric_name}-{statistic}": [pair[position] for pair in scores[:rounds]]
        for (data_name, metric_name), scores in hooks._series.items()
        for position, statistic in enumerate(("mean", "std"))
    }
    if as_pandas and find_spec("pandas"):
        import pandas

        return pandas.DataFrame(columns)
    return columns


def _check_training_input(dtrain: DMatrix, num_boost_round: int) -> None:
    if not isinstance(dtrain, DMatrix):
        raise TypeError(f"dtrain must be a hornbeam.DMatrix, not {type(dtrain)}")
    if num_boost_round < 0:
        raise ValueError(f"num_boost_round must not be negative, but is {num_boost_round}")


def _checked_evals(evals: Iterable[Any]) -> list[tuple[DMatrix, str]]:
    by_name: dict[str, DMatrix] = {}
    for entry in evals:
        match entry:
            case (DMatrix() as data, str() as name):
                if by_name.setdefault(name, data) is not data:
                    raise ValueError(f"evals has two matrices named {name!r}")
            case _:
                raise TypeError(f"evals must hold pairs (DMatrix, name), not {entry!r}")
    return [(data, name) for name, data in by_name.items()]


def _with_built_in(
    callbacks: Sequence[TrainingCallback] | None,
    verbose_eval: bool | int | None,
    show_stdv: bool,
    early_stopping_rounds: int | None,
    maximize: bool | None,
) -> list[TrainingCallback]:
    combined = list(callbacks or ())
    if verbose_eval:
        combined.append(EvaluationMonitor(period=int(verbose_eval), show_stdv=show_stdv))
    if early_stopping_rounds:
        combined.append(EarlyStopping(rounds=early_stopping_rounds, maximize=maximize))
    return combined


def _with_metrics(params: Parameters, metrics: str | Sequence[str] | None) -> Any:
    """Return `params` in its own form, dictionary or pairs, with `metrics` as its metrics."""
    names = [metrics] if isinstance(metrics, str) else list(metrics or ())
    if isinstance(params, Mapping):
        return {**params, "eval_metric": names} if names else dict(params)
    kept = [(name, value) for name, value in params if not (names and name == "eval_metric")]
    return kept + [("eval_metric", name) for name in names]
