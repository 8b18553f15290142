"""Models for Treelite, and so for the compilers and servers that build on it."""

import json
from typing import Any

from ._learner import forest_in, objective_of, require_no_statistics
from ._optional import require
from ._xgboost import warn_of_unsorted_quantiles
from .core import Booster, XGBoostError


def to_treelite(booster: Booster, iteration_range: tuple[int, int]) -> Any:
    require_no_statistics(booster, "to_treelite")
    frontend = require("treelite.frontend", "to_treelite")
    objective = objective_of(booster)
    if objective == "reg:expectileerror":
        raise XGBoostError(f"Treelite cannot express {objective}")
    first, end = iteration_range
    document = json.loads((booster[first:end] if first or end else booster).save_raw("json"))
    # Treelite refuses a file that lists the values of categories. The trees need only their codes.
    del forest_in(document)["cats"]
    warn_of_unsorted_quantiles(booster, "Treelite")
    return frontend.from_xgboost_json(json.dumps(document))
