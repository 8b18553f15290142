"""Looks into a Booster's configuration, attributes and trees."""

import json
import math
from typing import Any, NamedTuple

import numpy as np

from .._native import XGBoostError
from .booster import BoosterBase

_BINS_OF_EXACT = 65536


def learner_config(booster: BoosterBase) -> dict[str, Any]:
    return json.loads(booster.save_config())["learner"]


def objective_of(booster: BoosterBase) -> str:
    return learner_config(booster)["objective"]["name"]


def max_bin_of(booster: BoosterBase) -> int:
    """The `max_bin` that a matrix must be made with to train `booster`."""
    settled = json.loads(booster.save_config())["learner"]["gradient_booster"]
    settled = settled.get("gbtree", settled)
    if settled["gbtree_train_param"]["tree_method"] == "exact":
        return _BINS_OF_EXACT
    return int(settled["tree_train_param"]["max_bin"])


def forest_in(document: dict[str, Any]) -> dict[str, Any]:
    """The part of a model file that holds the trees, which lies one level deeper under DART."""
    ensemble = document["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["model"]


def why_not_portable(booster: BoosterBase) -> str | None:
    """Why only Hornbeam can read the model, if that is so."""
    engine = booster._engine
    if engine.statistic_keys():
        return "it has target statistics"
    if ranked := engine.ranked_columns():
        name = engine.shown_names("")[ranked[0]]
        return f"it tells apart values of column {name!r} that float32 merges"
    return None


def require_portable(booster: BoosterBase, tool: str) -> None:
    if reason := why_not_portable(booster):
        raise XGBoostError(
            f"{tool} cannot take this model, because {reason}: fit one with target_statistics=False"
        )


def marker_for(booster: BoosterBase, missing: float | None) -> float:
    """What counts as missing in data given with `missing`: that, or else the model's marker."""
    if missing is not None and not math.isnan(missing):
        return missing
    own = booster._engine.missing()
    return math.nan if own is None else own


def best_rounds(booster: BoosterBase) -> int:
    """The rounds up to the best one, or 0 (which stands for all) without early stopping."""
    best = booster.attr("best_iteration")
    return 0 if best is None else min(int(best) + 1, booster.num_boosted_rounds())


class ForestSize(NamedTuple):
    trees: int
    leaves: int
    depth: int  # of the deepest tree


def forest_size(booster: BoosterBase) -> ForestSize:
    nodes = booster._engine.nodes()
    trees = int(nodes["tree"].max(initial=-1)) + 1
    is_split = nodes["column"] >= 0
    # Walks down all the trees at once. A node's key is its tree, then its number.
    stride = int(nodes["node"].max(initial=0)) + 1
    first_keys = nodes["tree"][is_split].astype(np.int64) * stride
    keys = first_keys + nodes["node"][is_split]
    children = first_keys + np.stack([nodes["yes"][is_split], nodes["no"][is_split]])
    level, depth = np.arange(trees) * stride, 0
    while len(keys) > 0:
        found = np.searchsorted(keys, level).clip(max=len(keys) - 1)
        if len(splits := found[keys[found] == level]) == 0:
            break
        level, depth = children[:, splits].ravel(), depth + 1
    return ForestSize(trees, trees + len(keys), depth)
