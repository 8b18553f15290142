"""Models from LightGBM, through its text file."""

from typing import Any, TypeVar

from .._inputs.libraries import is_instance
from .._model.booster import BoosterBase
from .._native import XGBoostError

_Booster = TypeVar("_Booster", bound=BoosterBase)

# LightGBM's estimators and ours, subclasses before their base.
_ESTIMATORS = {
    "LGBMClassifier": "XGBClassifier",
    "LGBMRegressor": "XGBRegressor",
    "LGBMRanker": "XGBRanker",
    "LGBMModel": "XGBModel",
}


def estimator_for_lightgbm(model: Any) -> str | None:
    """The name of our estimator that stands for `model`, if that is an estimator."""
    names = (ours for theirs, ours in _ESTIMATORS.items() if is_instance(model, "lightgbm", theirs))
    return next(names, None)


def booster_from_lightgbm(kind: type[_Booster], model: Any, data: Any) -> _Booster:
    theirs = model.booster_ if estimator_for_lightgbm(model) else model
    if not is_instance(theirs, "lightgbm", "Booster"):
        raise TypeError(
            f"from_lightgbm takes a Booster or an estimator of LightGBM's, not {type(model)}"
        )
    names, category_columns = [], None
    if data is not None:
        if not is_instance(data, "pandas", "DataFrame"):
            raise TypeError(f"data must be a pandas frame, as in training, not {type(data)}")
        names = [str(name) for name in data.columns]
        category_columns = [at for at, dtype in enumerate(data.dtypes) if dtype.name == "category"]
    booster = kind()
    try:
        # Like LightGBM's predictions, the text stops at the best iteration.
        booster._engine.load_lightgbm(theirs.model_to_string(), names, category_columns)
    except XGBoostError as error:
        raise XGBoostError(f"from_lightgbm cannot take this model: {error}") from None
    if theirs.best_iteration > 0:
        booster.set_attr(best_iteration=str(booster.num_boosted_rounds() - 1))
    return booster
