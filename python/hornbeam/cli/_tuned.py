"""Trains as HornbeamClassifier and HornbeamRegressor do, with parameters chosen from the data."""

import argparse
import time
from typing import Any

from .._inputs.text.spelling import quoted_list
from .._native import Task, objective_traits, why_not_tunable
from .._training.tuning import DEFAULT_STATISTICS_SIZE, GivenRows, Progress, TunedModel, train_tuned
from ..core import Booster
from ._curves import VALIDATION, Curve, store_curves
from ._labels import LabelCounts
from ._rows import is_streamed
from ._terminal import counted, progress_bar, say, scores_text


def reason_not_to_tune(options: argparse.Namespace, label_counts: LabelCounts) -> str | None:
    """Raises a ValueError if there is one, and an option asks for tuning all the same."""
    reasons = {
        "--plain": options.plain,
        "--rounds": options.rounds is not None,
        "--patience 0": options.patience == 0,
        "a memory limit": is_streamed(options),
        "the queries in the data": label_counts.queries > 0,
    }
    reason = next(filter(reasons.get, reasons), None) or why_not_tunable(options.settings)
    for option in ("effort", "models"):
        if reason is not None and getattr(options, option) is not None:
            raise ValueError(f"--{option} is for chosen parameters, and cannot go with {reason}")
    return reason


def fit_tuned(
    parameters: list[tuple[str, Any]],
    rows: GivenRows,
    validation: GivenRows | None,
    options: argparse.Namespace,
) -> tuple[Booster, dict[str, float]]:
    """The model, and its validation scores: without `validation`, those of the held-out rows."""
    settings = dict(parameters)
    metrics = [value.strip("[]") for name, value in parameters if name == "eval_metric"]
    error = None
    objective = objective_traits(settings["objective"]) if "objective" in settings else None
    if validation is None and objective and objective.is_classifier:
        error = "merror" if objective.task == Task.MULTICLASS else "error"  # tells the accuracy
        metrics = metrics or [objective.metric]
        # The last one guides the choices.
        metrics = metrics if error in metrics else [error, *metrics]
    started = time.perf_counter()
    with progress_bar(None) as show:

        def report(progress: Progress) -> None:
            score = {} if progress.score is None else {progress.metric: progress.score}
            stage = "trying settings" if progress.stage == "trials" else f"round {progress.rounds}"
            show(progress.done, f"{stage} {scores_text(score)}")

        tuned = train_tuned(
            {**settings, "eval_metric": metrics or None},
            rows,
            [] if validation is None else [validation],
            early_stopping_rounds=options.patience,
            models=options.models,
            effort=options.effort or 1.0,
            statistics_size=None if options.no_statistics else DEFAULT_STATISTICS_SIZE,
            report=report,
        )
    _show_choices(tuned, time.perf_counter() - started)

    model, curves = tuned.booster, tuned.scores[-1] if tuned.scores else {}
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
    say("Parameters: " + " ".join(f"{name}={value:g}" for name, value in chosen.items()))
    if tuned.statistics:
        names = tuned.booster._engine.shown_names("")
        keys = (" & ".join(names[column] for column in columns) for columns in tuned.statistics)
        say(f"Target statistics: {quoted_list(keys)}")
    kept = counted(rounds, "round") + (f" of {models} averaged models" if models > 1 else "")
    say(f"Kept {kept}, after {seconds:.1f} s")
