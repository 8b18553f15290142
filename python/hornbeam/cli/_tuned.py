"""Trains as the self-tuning estimators do, with parameters chosen from the data."""

import argparse
import time
from typing import Any

from .._inputs.text.spelling import quoted_list
from .._native import FitProgress, Task, objective_traits, why_not_tunable
from .._training.tuning import (
    DEFAULT_STATISTICS_SIZE,
    Hooks,
    TunedModel,
    describe_progress,
    fit_options,
    train_tuned,
)
from ..core import Booster
from ._curves import VALIDATION, Curve, store_curves
from ._terminal import counted, progress_bar, say

_HELD_OUT = {
    "consecutive": "folds of consecutive rows",
    "groups": "groups that were held out whole",
    "time": "later rows, and then trained on all",
}


def reason_not_to_tune(options: argparse.Namespace) -> str | None:
    """Raises a ValueError if there is one, and an option asks for tuning all the same."""
    reasons = {
        "--plain": options.plain,
        "--rounds": options.rounds is not None,
        "--patience 0": options.patience == 0,
    }
    reason = next(filter(reasons.get, reasons), None) or why_not_tunable(options.settings)
    for option in ("effort", "models", "time-limit", "folds", "shuffle", "refit", "max-size"):
        if reason is not None and getattr(options, option.replace("-", "_")):
            raise ValueError(f"--{option} is for chosen parameters, and cannot go with {reason}")
    if options.max_size is not None and not str(options.model).lower().endswith(".hbm"):
        raise ValueError("--max-size is for the compact format: end the model's name in .hbm")
    return reason


def fit_tuned(
    parameters: list[tuple[str, Any]],
    parts: list[Any],
    time_columns: list[int],
    options: argparse.Namespace,
    added_bytes: int,
) -> tuple[Booster, dict[str, float]]:
    """The model, and its scores on the second of `parts` if there is one, or on held-out rows."""
    settings = dict(parameters)
    metrics = [value.strip("[]") for name, value in parameters if name == "eval_metric"]
    error = None
    objective = objective_traits(settings["objective"]) if "objective" in settings else None
    if len(parts) == 1 and objective and objective.is_classifier:
        error = "merror" if objective.task == Task.MULTICLASS else "error"  # tells the accuracy
        metrics = metrics or [objective.metric]
        # The last one guides the choices.
        metrics = metrics if error in metrics else [error, *metrics]
    started = time.perf_counter()
    with progress_bar(None) as show:

        def report(progress: FitProgress) -> None:
            show(progress.done, describe_progress(progress))

        tuned = train_tuned(
            {**settings, "eval_metric": metrics or None},
            parts[0],
            parts[1:],
            fit_options(
                statistics_size=None if options.no_statistics else DEFAULT_STATISTICS_SIZE,
                model_size=options.max_size,
                added_bytes=added_bytes,
                patience=options.patience,
                models=options.models,
                effort=options.effort,
                folds=options.folds,
                shuffle=options.shuffle,
                refit=options.refit,
                seconds=options.time_limit,
                time_columns=time_columns,
            ),
            Hooks(report),
        )
    _show_choices(tuned, time.perf_counter() - started)

    model, curves = tuned.booster, tuned.scores[-1] if tuned.scores else {}
    if options.max_size is None:  # curves grow with the rounds
        store_curves(
            model,
            [
                Curve(VALIDATION, metric, list(range(1, len(scores) + 1)), scores)
                for metric, scores in curves.items()
            ],
        )
    last = {metric: scores[-1] for metric, scores in curves.items()}
    if error in last:
        last["accuracy"] = 1 - last.pop(error)
    return model, last


def _show_choices(tuned: TunedModel, seconds: float) -> None:
    chosen = dict(tuned.params)
    rounds, models = chosen.pop("n_estimators"), chosen.pop("n_models")
    chosen.pop("plan", None)
    texts = {name: own if isinstance(own, str) else f"{own:g}" for name, own in chosen.items()}
    say("Parameters: " + " ".join(f"{name}={text}" for name, text in texts.items()))
    if tuned.validation in _HELD_OUT:
        say(f"Validated on {_HELD_OUT[tuned.validation]}")
    if tuned.statistics:
        names = tuned.booster._engine.shown_names("")
        keys = (" & ".join(names[column] for column in columns) for columns in tuned.statistics)
        say(f"Target statistics: {quoted_list(keys)}")
    if len(tuned.weights) > 1:
        say("Blend: " + ", ".join(f"{kind} {weight:.0%}" for kind, weight in tuned.weights.items()))
    kept = counted(rounds, "round") + (f" of {models} averaged models" if models > 1 else "")
    say(f"Kept {kept}, after {seconds:.1f} s")
