"""Hooks into the training loop: early stopping, logging, checkpoints and rate schedules."""

import math
import os
import pickle
from abc import ABC
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from . import collective
from ._base.files import write_atomically
from ._base.keywords import tolerate_positional
from ._base.urls import local_path
from ._base.warnings import warn
from ._inputs.libraries import is_instance
from ._native import Score, StoppingRule
from ._training.directions import MetricProbe, current_probe, offering
from ._training.run import CustomMetric, CustomObjective, Evals, Run
from .core import Booster, DMatrix

__all__ = [
    "CallbackContainer",
    "EarlyStopping",
    "EvaluationMonitor",
    "LearningRateScheduler",
    "TrainingCallback",
    "TrainingCheckPoint",
]

_EvalsLog: TypeAlias = dict[str, dict[str, list[Any]]]


class TrainingCallback(ABC):  # noqa: B024 (a subclass overrides whichever hooks it needs)
    """Base class of callbacks.

    `model` is the Booster, or under `cv` an object that holds each fold in `cvfolds`. `epoch`
    counts this call's rounds from 0. `evals_log[data_name][metric_name]` has one score per round
    so far: a float, or under `cv` the pair (mean, standard deviation).
    """

    EvalsLog: TypeAlias = _EvalsLog
    # A resumed run goes through its saved rounds again, so that callbacks regain their state.
    _sees_saved_rounds = True

    def __init__(self) -> None:  # noqa: B027
        pass

    def before_training(self, model: Any) -> Any:
        """Return the model to train."""
        return model

    def after_training(self, model: Any) -> Any:
        """Return the model that the caller will get."""
        return model

    def before_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        """Return True to stop without training this round."""
        return False

    def after_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        """Return True to make this round the last."""
        return False


def _check_callback(callback: Any) -> None:
    """Any object with the four hooks will do, so that callbacks written for XGBoost work."""
    if isinstance(callback, type):
        raise TypeError(f"callbacks must be instances, but {callback.__name__} is a class")
    hooks = ("before_training", "after_training", "before_iteration", "after_iteration")
    if absent := [hook for hook in hooks if not callable(getattr(callback, hook, None))]:
        raise TypeError(
            f"callbacks must have the methods of hornbeam.callback.TrainingCallback, but "
            f"{callback!r} lacks {', '.join(absent)}"
        )


class CallbackContainer:
    """Scores the model after each round, keeps the scores in `history`, and runs callbacks.

    Callbacks run in order, and the first to ask for a stop ends that pass.
    """

    def __init__(
        self,
        callbacks: Sequence[TrainingCallback],
        metric: CustomMetric | None = None,
        output_margin: bool = True,
        is_cv: bool = False,
    ) -> None:
        for callback in callbacks:
            _check_callback(callback)
        if metric is not None and not callable(metric):
            raise TypeError(
                f"custom_metric must be a function, not {metric!r}; "
                "name built-in metrics in the eval_metric parameter"
            )
        self.callbacks = list({id(callback): callback for callback in callbacks}.values())
        self.metric = metric
        self.is_cv = is_cv
        self.history: _EvalsLog = {}
        self._output_margin = output_margin
        # The lists in `history` again, in the order of scoring: custom metrics come last.
        self._series: dict[tuple[str, str], list[Any]] = {}
        self._reported_nan: set[tuple[str, str]] = set()
        self._saved_rounds = 0
        self._stopped_after_round = False

    def before_training(self, model: Any) -> Any:
        """Pass the model through each callback's `before_training`."""
        model = self._pass_through("before_training", model)
        self._correct_optuna()
        return model

    def _correct_optuna(self) -> None:
        """Its callback takes any model but XGBoost's own for a set of folds."""
        for callback in self.callbacks:
            if is_instance(callback, "optuna_integration.xgboost", "XGBoostPruningCallback"):
                vars(callback)["_is_cv"] = self.is_cv

    def after_training(self, model: Any) -> Any:
        """Pass the model through each callback's `after_training`."""
        return self._pass_through("after_training", model)

    def before_iteration(
        self, model: Any, epoch: int, dtrain: DMatrix, evals: Iterable[tuple[DMatrix, str]] | None
    ) -> bool:
        """Return whether a callback asks to stop before this round."""
        return any(each.before_iteration(model, epoch, self.history) for each in self._due(epoch))

    def after_iteration(
        self, model: Any, epoch: int, dtrain: DMatrix, evals: Iterable[tuple[DMatrix, str]] | None
    ) -> bool:
        """Record this round's scores, and return whether a callback asks to stop."""
        evals = list(evals or ())
        return self._after_round(model, epoch, evals, self._run(model, dtrain, evals).evaluate())

    def _train(
        self,
        model: Any,
        dtrain: DMatrix,
        evals: Evals,
        rounds: int,
        obj: CustomObjective | None,
        saved: Sequence[list[Score]] = (),
    ) -> Any:
        """All but `after_training`. `saved` has the scores of rounds that are done already."""
        model = self.before_training(model)
        self._saved_rounds = len(saved)
        run = self._run(model, dtrain, evals)
        run.hooks.before_step = lambda epoch: self.before_iteration(model, epoch, dtrain, evals)
        run.hooks.after_step = lambda epoch, scores: self._after_round(model, epoch, evals, scores)
        run.train(rounds, obj, saved)
        return model

    def _run(self, model: Any, dtrain: DMatrix, evals: Evals) -> Run:
        members = [(f.bst, f.dtrain, f.watchlist) for f in model.cvfolds] if self.is_cv else None
        return Run(members or [(model, dtrain, evals)], self.metric, self._output_margin)

    def _due(self, epoch: int) -> list[TrainingCallback]:
        is_new = epoch >= self._saved_rounds
        return [
            each for each in self.callbacks if is_new or getattr(each, "_sees_saved_rounds", True)
        ]

    def _after_round(self, model: Any, epoch: int, evals: Evals, scores: Sequence[Score]) -> bool:
        by_name = {(score.data, score.metric): score for score in scores}
        for key, score in by_name.items():
            series = self._series[key] = self.history.setdefault(key[0], {}).setdefault(key[1], [])
            series.append((score.value, score.deviation) if self.is_cv else score.value)
        booster, evals = (
            (model.cvfolds[0].bst, model.cvfolds[0].watchlist) if self.is_cv else (model, evals)
        )
        with offering(
            None
            if self.metric is None
            else MetricProbe(self.metric, booster, evals, self._output_margin)
        ):
            stop = any(
                each.after_iteration(model, epoch, self.history) for each in self._due(epoch)
            )
        for key, score in by_name.items():
            if math.isnan(score.value) and key not in self._reported_nan:
                self._reported_nan.add(key)
                warn(f"metric {key[1]!r} is NaN on {key[0]!r} in round {epoch}")
        self._stopped_after_round = stop
        return stop

    def _pass_through(self, hook: str, model: Any) -> Any:
        for callback in self.callbacks:
            model = getattr(callback, hook)(model)
            if not (hasattr(model, "cvfolds") if self.is_cv else isinstance(model, Booster)):
                raise TypeError(f"{type(callback).__name__}.{hook} must return the model")
        return model


class LearningRateScheduler(TrainingCallback):
    """Changes the learning rate as training goes.

    `learning_rates` is a sequence or a function of the epoch. Round `i` uses the rate for epoch
    `i`, so the `learning_rate` parameter has no effect.
    """

    def __init__(self, learning_rates: Callable[[int], float] | Sequence[float]) -> None:
        if not callable(learning_rates) and not hasattr(learning_rates, "__len__"):
            raise TypeError(
                f"learning_rates must be a sequence or a function, not {learning_rates!r}"
            )
        self.learning_rates = learning_rates

    def before_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        rates = self.learning_rates
        if not callable(rates) and epoch >= len(rates):
            raise ValueError(f"learning_rates has {len(rates)} values: none for round {epoch}")
        model.set_param("learning_rate", rates(epoch) if callable(rates) else rates[epoch])
        return False


def _mean_of(score: float | tuple[float, float]) -> float:
    return score[0] if isinstance(score, tuple) else score


def _named_or_last(names: Iterable[str], wanted: str | None, argument: str) -> str:
    known = list(names)
    if wanted and wanted not in known:
        raise ValueError(f"early stopping: {argument}={wanted!r} is not one of {known}")
    return wanted or known[-1]


class EarlyStopping(TrainingCallback):
    """Stops once a metric has not improved for some rounds.

    Sets the model's `best_iteration` and `best_score`. A NaN in the watched metric is a
    ValueError. One instance can serve several runs, one after another.

    Parameters
    ----------
    rounds
        How many rounds in a row may pass without improvement.
    metric_name, data_name
        What to watch. The defaults are the last metric and the last evaluation set.
    maximize
        Whether higher is better. By default a metric function is tried on good and poor
        predictions to find out, and a built-in metric knows.
    save_best
        Drop the rounds after the best one from the returned model.
    min_delta
        An improvement must beat the best score by more than this.
    """

    @tolerate_positional
    def __init__(
        self,
        *,
        rounds: int,
        metric_name: str | None = None,
        data_name: str | None = None,
        maximize: bool | None = None,
        save_best: bool | None = False,
        min_delta: float = 0.0,
    ) -> None:
        self.rounds = rounds
        self.metric_name = metric_name
        self.data = data_name
        self.maximize = maximize
        self.save_best = save_best
        self._min_delta = min_delta
        self._probed_direction: bool | None
        self._rule(None)  # checks the arguments
        self._start_run(first_round=0)

    def _rule(self, maximize: bool | None) -> StoppingRule:
        return StoppingRule(math.ceil(self.rounds), maximize, self._min_delta)

    def _direction(self, data_name: str, metric_name: str, score: float) -> bool | None:
        """None leaves it to the rule, which knows the built-in metrics and refuses a NaN."""
        if self.maximize is not None:
            return bool(self.maximize)
        probe = current_probe.get()
        if self._best_score is None and probe is not None and not math.isnan(score):
            self._probed_direction = probe.is_maximized(data_name, metric_name)
        return self._probed_direction

    def _start_run(self, first_round: int) -> None:
        self.starting_round = first_round
        self.current_rounds = 0
        self.stopping_history: _EvalsLog = {}
        self._best_score: float | None = None
        self._probed_direction = None

    def before_training(self, model: Any) -> Any:
        self._start_run(model.num_boosted_rounds())
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        if not evals_log:
            raise ValueError(
                "early stopping needs at least 1 validation dataset (evals or eval_set) "
                "and a metric"
            )
        data_name = _named_or_last(evals_log, self.data, "data_name")
        metric_name = _named_or_last(evals_log[data_name], self.metric_name, "metric_name")
        scores = evals_log[data_name][metric_name]
        self.stopping_history = {data_name: {metric_name: scores}}
        score = _mean_of(scores[-1])
        rule = self._rule(self._direction(data_name, metric_name, score))
        watched = Score(str(data_name), str(metric_name), score), self.starting_round + epoch
        self._best_score, self.current_rounds, stops, attributes = rule.after(
            self._best_score, self.current_rounds, *watched
        )
        model.set_attr(**attributes)
        return stops

    def after_training(self, model: Any) -> Any:
        if not self.save_best or self._best_score is None:
            return model
        best = model[: model.best_iteration + 1]
        best.set_attr(**model.attributes())
        return best


def _print_line(line: str) -> None:
    print(line, end="", flush=True)


class EvaluationMonitor(TrainingCallback):
    """Logs the scores of every `period`-th round, and of the last.

    Parameters
    ----------
    rank
        The worker that logs; a lone process has rank 0.
    period
        Rounds between lines.
    show_stdv
        Under `cv`, show the standard deviation beside the mean.
    logger
        Receives each line, with its line break. The default prints it.
    """

    _sees_saved_rounds = False
    _unlogged: str | None = None

    def __init__(
        self,
        rank: int = 0,
        period: int = 1,
        show_stdv: bool = False,
        logger: Callable[[str], None] = _print_line,
    ) -> None:
        if period < 1:
            raise ValueError(f"the logging period must be at least 1, but is {period}")
        self.printer_rank = rank
        self.period = period
        self.show_stdv = show_stdv
        self._logger = logger

    def _format(self, score: float | tuple[float, float]) -> str:
        if self.show_stdv and isinstance(score, tuple):
            return f"{score[0]:.5f}+{score[1]:.5f}"
        return f"{_mean_of(score):.5f}"

    def after_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        if evals_log and self.printer_rank == collective.get_rank():
            cells = [
                f"{data_name}-{metric_name}:{self._format(scores[-1])}"
                for data_name, metrics in evals_log.items()
                for metric_name, scores in metrics.items()
            ]
            self._unlogged = "\t".join([f"[{epoch}]", *cells]) + "\n"
            if epoch % self.period == 0:
                self._flush()
        return False

    def after_training(self, model: Any) -> Any:
        self._flush()
        return model

    def _flush(self) -> None:
        if self._unlogged is not None:
            self._logger(self._unlogged)
            self._unlogged = None


class TrainingCheckPoint(TrainingCallback):
    """Saves the model after epochs `interval`, `2 * interval` and so on.

    Each file is `<name>_<round>.ubj`, or `.pkl` with `as_pickle`, where the round counts from 0
    and includes those of a continued model. A file appears whole or not at all. `directory` is
    created if need be. In a group of ranks, only rank 0 writes.
    """

    default_format = "ubj"
    _sees_saved_rounds = False

    def __init__(
        self,
        directory: str | os.PathLike[str],
        name: str = "model",
        as_pickle: bool = False,
        interval: int = 100,
    ) -> None:
        if interval < 1:
            raise ValueError(f"the checkpoint interval must be at least 1, but is {interval}")
        self._directory = Path(local_path(directory, "the checkpoint directory"))
        self._name = name
        self._as_pickle = as_pickle
        self._interval = interval
        self._first_round = 0

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_path" in state:  # pickled by XGBoost
            self._directory, self._interval = Path(state["_path"]), state["_iterations"]

    def before_training(self, model: Any) -> Any:
        if not isinstance(model, Booster):
            raise ValueError(
                "TrainingCheckPoint saves one model, so it cannot go with cv or self-tuning"
            )
        if collective.get_rank() == 0:
            self._directory.mkdir(parents=True, exist_ok=True)
        self._first_round = model.num_boosted_rounds()
        return model

    def after_iteration(self, model: Any, epoch: int, evals_log: _EvalsLog) -> bool:
        if epoch > 0 and epoch % self._interval == 0 and collective.get_rank() == 0:
            stem = self._directory / f"{self._name}_{self._first_round + epoch}"
            if self._as_pickle:
                write_atomically(f"{stem}.pkl", pickle.dumps(model))
            else:
                model.save_model(f"{stem}.{self.default_format}")
        return False
