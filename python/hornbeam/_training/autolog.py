"""MLflow's autologging patches XGBoost's functions, so it sees Hornbeam only under the alias."""

import sys

from .._base.aliases import is_aliased
from .._base.warnings import warn


def warn_if_autolog_is_blind() -> None:
    autologging = sys.modules.get("mlflow.utils.autologging_utils")
    settings = getattr(autologging, "AUTOLOGGING_INTEGRATIONS", {})
    # `mlflow.xgboost.autolog()` overrides `mlflow.autolog()`.
    chosen = settings.get("xgboost") or settings.get("mlflow")
    if not chosen or chosen.get("disable") or chosen.get("silent"):
        return
    if "xgboost" not in (chosen.get("exclude_flavors") or ()) and not is_aliased():
        warn(
            "MLflow's autolog does not record this training, because it watches only xgboost: "
            "start the program with `hornbeam run`, or call hornbeam.mlflow.log_model"
        )
