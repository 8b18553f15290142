"""Models for Treelite, and so for the compilers and servers that build on it."""

import json
import math
from typing import Any

from .._base.optional import require
from .._model.booster import BoosterBase
from .._model.learner import forest_in, marker_for, objective_of, require_portable
from .._native import Link, Task, XGBoostError
from .xgboost import refuse_several_quantiles


def to_treelite(
    booster: BoosterBase, iteration_range: tuple[int, int], missing: float | None = None
) -> Any:
    require_portable(booster, "to_treelite")
    if not math.isnan(marker := marker_for(booster, missing)):
        raise XGBoostError(
            f"Treelite would read the missing marker {marker:g} as a number: export from an "
            "estimator after set_params(missing=np.nan), and give Treelite NaN in its place"
        )
    frontend = require("treelite.frontend", "to_treelite")
    objective = objective_of(booster)
    if booster._engine.info().is_linear:
        raise XGBoostError("Treelite takes only trees, but this model is linear: use to_onnx")
    if objective.link in (Link.STACKED, Link.LOG1P):
        raise XGBoostError(f"Treelite cannot express {objective.name}")
    refuse_several_quantiles(booster, "Treelite", "use to_onnx")
    first, end = iteration_range
    document = json.loads((booster[first:end] if first or end else booster).save_raw("json"))
    # Treelite refuses a file that lists the values of categories. The trees need only their codes.
    del forest_in(document)["cats"]
    if objective.task == Task.REGRESSION and objective.link in (Link.IDENTITY, Link.SORTED):
        # Treelite knows only some of the objectives that predict the margin as it is.
        document["learner"]["objective"] = {"name": "reg:squarederror"}
    return frontend.from_xgboost_json(json.dumps(document))
