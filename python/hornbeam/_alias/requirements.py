"""The pip requirements of models that MLflow logs under the alias.

MLflow loads the model in a child process and pins each package that was imported. Left alone, it
would ask a package index for `hornbeam`, and list an installed XGBoost that played no part.
"""

import functools
import os
import re
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from types import ModuleType
from typing import Any

from .._base.origin import own_requirement, requirement_for
from .._base.warnings import warn
from .._model.classes import are_positions, stored_classes
from .._model.learner import require_portable
from .._native import XGBoostError
from ..core import Booster

_BEHIND_THE_NAME = re.compile(r"(hornbeam([-_]xgboost)?|xgboost([-_]c[a-z0-9]+)?)==")
_NEEDS_ALIAS = (
    "this MLflow model needs Hornbeam under the name xgboost, which its requirements do not "
    "provide: load it under `hornbeam run`, or name the wheels of hornbeam and hornbeam-xgboost "
    "in its pip_requirements"
)


def watch_requirements(models: ModuleType) -> None:
    """Wraps the two functions of `mlflow.models` that every flavor calls as it saves a model."""
    _correct_inferred(models)
    _check_given(models)


def _check_given(models: ModuleType) -> None:
    """Requirements that the program gives are kept, but they were written for XGBoost."""
    save = models.Model.save

    @functools.wraps(save)
    def checked(model: Any, path: str) -> None:
        save(model, path)
        # The caller is the flavor's `save_model`, and MLflow shows its arguments nowhere else.
        arguments = sys._getframe(1).f_locals
        given = arguments.get("pip_requirements") or arguments.get("conda_env")
        is_file = isinstance(given, str) and os.path.isfile(given)
        text = Path(given).read_text(errors="replace") if given and is_file else str(given)
        if "xgboost" not in text or "hornbeam" in text:
            return
        if "xgboost" not in model.flavors or not _xgboost_can_serve(Path(path).parent, models):
            warn(_NEEDS_ALIAS)

    models.Model.save = checked


def _correct_inferred(models: ModuleType) -> None:
    infer: Callable[..., list[str]] = models.infer_pip_requirements

    @functools.wraps(infer)
    def corrected(model_uri: Any, flavor: str, *args: Any, **kwargs: Any) -> list[str]:
        inferred = infer(model_uri, flavor, *args, **kwargs)
        others = [each for each in inferred if not _BEHIND_THE_NAME.match(each)]
        if flavor == "xgboost":
            if _xgboost_can_serve(Path(model_uri), models):
                return [*others, f"xgboost=={metadata.version('xgboost')}"]
        elif others == inferred:
            return inferred
        alias = requirement_for("hornbeam-xgboost")
        if alias is None:
            warn(_NEEDS_ALIAS)
        return [*others, *own_requirement(), *([alias] if alias else [])]

    vars(models)["infer_pip_requirements"] = corrected


def _xgboost_can_serve(folder: Path, models: ModuleType) -> bool:
    """Whether XGBoost would load the saved model, and predict from it what Hornbeam does."""
    flavor = models.Model.load(folder).flavors["xgboost"]
    if flavor["model_class"].startswith("hornbeam."):
        return False
    booster = Booster(model_file=folder / flavor["data"])
    try:
        require_portable(booster, "MLflow")
    except XGBoostError:
        return False
    classes = stored_classes(booster)
    has_labels = classes is not None and not are_positions(classes)
    return not has_labels and booster._engine.info().missing is None
