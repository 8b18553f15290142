"""`hornbeam inspect`."""

import argparse
from collections.abc import Iterator

import numpy as np

from .._inputs.text.spelling import quoted_list
from .._io.sources import naming
from .._model.classes import stored_classes
from .._native import Task
from ..core import Booster
from ._curves import VALIDATION, Curve, stored_curves
from ._output import check_destinations
from ._pictures import check_picture, draw_curves, draw_importance
from ._terminal import counted, say, show_facts, show_table


def inspect(options: argparse.Namespace) -> None:
    pictures = [options.plot_importance, options.plot_curve]
    for path in pictures:
        check_picture(path)
    check_destinations(pictures, [options.model])
    model = Booster(model_file=options.model)
    shares = shares_of_gain(model)
    with naming(options.model):
        curves = stored_curves(model)
        facts = list(_facts(model, curves))
        if options.plot_importance is not None and not shares:
            raise ValueError("it has no importances to draw, because no split has any gain")
        if options.plot_curve is not None and not curves:
            raise ValueError("it holds no learning curve; a model from 'hornbeam train' does")
    show_facts(facts)
    _show_features(model, shares, options.top)
    if options.plot_importance is not None:
        draw_importance(options.plot_importance, shares, options.top)
    if options.plot_curve is not None:
        draw_curves(options.plot_curve, curves, model.num_boosted_rounds())
    for path in filter(None, pictures):
        say(f"Saved {path}")


def shares_of_gain(model: Booster) -> dict[str, float]:
    """Of each column that some split reads, the largest first. Empty if nothing was gained."""
    if model._engine.info().is_linear:
        return {}
    gains = model.get_score(importance_type="total_gain")
    total = sum(gains.values())
    order = sorted(gains, key=gains.__getitem__, reverse=True)
    return {name: gains[name] / total for name in order} if total > 0 else {}


def _facts(model: Booster, curves: list[Curve]) -> Iterator[tuple[str, str]]:
    info, rounds = model._engine.info(), model.num_boosted_rounds()
    yield "Objective", info.objective.name
    is_multiclass = info.objective.task == Task.MULTICLASS
    if (classes := stored_classes(model)) is not None:
        yield "Classes", quoted_list(classes.tolist())
    elif is_multiclass:
        yield "Classes", str(info.classes)
    if info.outputs > 1 and not is_multiclass:
        yield "Outputs", str(info.outputs)
    best = model.attr("best_iteration")
    is_cut = not info.is_linear and best is not None and int(best) + 1 < rounds
    yield "Rounds", f"{rounds:,}" + (f", best after {model.best_iteration + 1:,}" if is_cut else "")
    trees, leaves, depth = model._engine.forest_size()
    shape = f", with {counted(leaves, 'leaf', 'leaves')} and a depth of up to {depth:,}"
    yield (
        "Trees",
        "none: the model is linear" if info.is_linear else f"{trees:,}{shape}" if trees else "0",
    )
    categorical = list(model.feature_types or ()).count("c")
    used = sum(map(np.any, model.get_score().values()))
    yield "Features", f"{model.num_features():,}: {categorical:,} categorical, {used:,} in use"
    if keys := model._engine.statistic_keys():
        tables, entries = counted(len(keys), "table"), counted(sum(keys), "entry", "entries")
        yield "Statistics", f"{tables} with {entries}, which only Hornbeam reads"
    if ranked := info.ranked_columns:
        names = model._engine.shown_names("")
        yield "Ranked", f"{quoted_list([names[at] for at in ranked])}, which only Hornbeam reads"
    # The last of the curves that reach the model's last round are validation's, if there was any.
    scored = [(curve, score) for curve in curves if (score := curve.at(rounds)) is not None]
    validated = [pair for pair in scored if pair[0].data == VALIDATION]
    if shown := validated or scored:
        scores = ", ".join(f"{curve.metric} {score:.6g}" for curve, score in shown)
        yield f"{shown[0][0].data.capitalize()} score", scores
    elif best is not None and (score_text := model.attr("best_score")) is not None:
        yield "Best score", f"{float(score_text):.6g}"


def _show_features(model: Booster, shares: dict[str, float], top: int) -> None:
    splits = model.get_score()
    if model._engine.info().is_linear:
        largest = sorted(splits, key=lambda name: -np.abs(splits[name]).max())
        weights = [(name, " ".join(f"{w:.6g}" for w in np.ravel(splits[name]))) for name in largest]
        say("")
        show_table(("Feature", "Weight"), weights, top)
        return
    names = model._engine.shown_names("")
    types = dict(zip(names, model.feature_types or ()))
    dictionaries = dict(zip(names, model._engine.info().categories))

    def kind_of(name: str) -> str:
        if types.get(name) != "c":
            return "number"
        values = dictionaries.get(name)
        return (
            "category codes" if values is None else counted(len(values), "category", "categories")
        )

    order = shares or sorted(splits, key=splits.__getitem__, reverse=True)
    lines = [
        (name, kind_of(name), f"{splits[name]:,.0f}", f"{shares[name]:.1%}" if shares else "")
        for name in order
    ]
    if lines:
        say("")
        show_table(("Feature", "Type", "Splits", "Share of gain"), lines, top)
