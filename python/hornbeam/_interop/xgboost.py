"""Models to and from XGBoost, through the model file and the configuration that both read."""

import json
import re
from typing import Any, TypeVar

from .._base.optional import require
from .._inputs.libraries import is_instance
from .._model.booster import BoosterBase
from .._model.learner import forest_in, require_portable
from .._native import Link, XGBoostError

_Booster = TypeVar("_Booster", bound=BoosterBase)

# Subclasses before their bases.
ESTIMATORS = (
    "XGBRFClassifier",
    "XGBRFRegressor",
    "XGBClassifier",
    "XGBRegressor",
    "XGBRanker",
    "XGBModel",
)


def estimator_name(model: Any, module: str, names: tuple[str, ...] = ESTIMATORS) -> str | None:
    """Which of the module's estimators `model` is, or derives from."""
    return next((name for name in names if is_instance(model, module, name)), None)


def booster_from_xgboost(kind: type[_Booster], model: Any) -> _Booster:
    theirs = model.get_booster() if estimator_name(model, "xgboost.sklearn") else model
    if not is_instance(theirs, "xgboost", "Booster"):
        raise TypeError(
            f"from_xgboost takes a Booster or an estimator of XGBoost's, not {type(model)}"
        )
    booster = kind(model_file=theirs.save_raw("ubj"))
    booster.load_config(theirs.save_config())
    return booster


def booster_to_xgboost(booster: BoosterBase) -> Any:
    require_portable(booster, "to_xgboost")
    xgboost = require("xgboost", "to_xgboost")
    version = [int(number) for number in re.findall(r"\d+", xgboost.__version__)[:3]]
    if version < [3, 4]:
        _check_for_older_release(booster, version)
    written = booster.copy()
    written.set_param("xgboost_version", "3.4" if version < [3, 5] else "3.5")
    theirs = xgboost.Booster(model_file=written.save_raw())
    # XGBoost ignores a configuration that names any version but its own.
    config = json.loads(booster.save_config()) | {"version": version}
    without_symmetry(config["learner"]["gradient_booster"].get("tree_train_param", {}))
    if version < [3, 3]:
        _lay_out_as_in(theirs, config["learner"])
    theirs.load_config(json.dumps(config))
    return theirs


def without_symmetry(params: dict[str, Any]) -> None:
    """XGBoost scores symmetric trees, but cannot grow more of them."""
    if params.get("grow_policy") == "symmetric":
        params["grow_policy"] = "depthwise"


def _lay_out_as_in(theirs: Any, learner: dict[str, Any]) -> None:
    """Before 3.3, DART is a booster of its own, whose settings wrap those of the trees."""
    name = json.loads(theirs.save_config())["learner"]["gradient_booster"]["name"]
    learner["learner_train_param"]["booster"] = name
    trees = learner["gradient_booster"]
    if name == "dart":
        dropout = trees.pop("dart_train_param")
        learner["gradient_booster"] = {"name": name, "gbtree": trees, "dart_train_param": dropout}


def _check_for_older_release(booster: BoosterBase, version: list[int]) -> None:
    release, advice = f"XGBoost {version[0]}.{version[1]}", "install XGBoost 3.4 or later"
    for name, values in zip(booster._engine.shown_names(""), booster._engine.info().categories):
        if isinstance(values, list) and not all(value.isascii() for value in values):
            raise XGBoostError(
                f"column {name!r} has categories outside ASCII, which {release} confuses: {advice}"
            )
    if version < [3, 3] and not booster._engine.info().is_linear:
        trees = forest_in(json.loads(booster.save_raw("json")))["trees"]
        if any("leaf_weights" in tree and tree["categories"] for tree in trees):
            raise XGBoostError(
                f"{release} loses the categorical splits of trees with vector leaves: {advice}"
            )
    refuse_several_quantiles(booster, release, advice)


def refuse_several_quantiles(booster: BoosterBase, tool: str, advice: str) -> None:
    info = booster._engine.info()
    if info.objective.link == Link.SORTED and info.outputs > 1:
        raise XGBoostError(
            f"{tool} does not sort each row's quantiles, as predict does where they cross: "
            f"{advice}, or export the unsorted margins from a copy of the booster that has "
            "set_param('objective', 'reg:squarederror')"
        )
