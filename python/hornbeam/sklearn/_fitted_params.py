"""How `set_params` reaches the booster of a fitted estimator."""

import copy
import math
from collections.abc import Mapping
from typing import Any

from .._base.parameters import COMBINATIONS
from ..core import Booster
from ._parameters import EstimatorParameters

# These define what the trees' outputs mean, or describe the next fit's data. Applied to trees that
# were grown under other values, they would change the predictions or fail.
_FOR_THE_NEXT_FIT = frozenset(
    {
        *COMBINATIONS,
        "base_score",
        "boost_from_average",
        "booster",
        "expectile_alpha",
        "interaction_constraints",
        "mc",
        "monotone_constraint",
        "monotone_constraints",
        "multi_strategy",
        "num_class",
        "num_classes",
        "num_parallel_tree",
        "num_target",
        "objective",
        "process_type",
        "quantile_alpha",
        "updater",
    }
)


def pass_to_booster(
    booster: Booster, estimator: EstimatorParameters, arguments: Mapping[str, Any]
) -> None:
    """Give the booster the training parameters among `arguments`: all of them, or none."""
    changed = EstimatorParameters.set_params(copy.copy(estimator), **arguments)
    # Asking for the parameters draws a seed, which must not move the user's generator.
    changed.random_state = copy.deepcopy(changed.random_state)
    params = {
        name: value
        for name, value in changed.get_xgb_params().items()
        if name in arguments and name not in _FOR_THE_NEXT_FIT
    }
    booster._set_params(params, replaces_metrics="eval_metric" in arguments)
    if "missing" in arguments and _marker_of(changed) != _marker_of(estimator):
        booster._engine.set_missing(math.nan if changed.missing is None else changed.missing)


def _marker_of(estimator: EstimatorParameters) -> float | None:
    return None if estimator.missing is None or math.isnan(estimator.missing) else estimator.missing
