"""Models from CatBoost, through its JSON file."""

import sys
import tempfile
from pathlib import Path
from typing import Any, TypeVar

from .._inputs.libraries import is_instance
from .._model.booster import BoosterBase
from .._native import XGBoostError

_Booster = TypeVar("_Booster", bound=BoosterBase)

_ESTIMATORS = {
    "CatBoostClassifier": "XGBClassifier",
    "CatBoostRegressor": "XGBRegressor",
    "CatBoostRanker": "XGBRanker",
}


def estimator_for_catboost(model: Any) -> str | None:
    """The name of our estimator that stands for `model`, if that is an estimator."""
    names = (ours for theirs, ours in _ESTIMATORS.items() if is_instance(model, "catboost", theirs))
    return next(names, None)


def booster_from_catboost(kind: type[_Booster], model: Any, data: Any) -> _Booster:
    if not is_instance(model, "catboost", "CatBoost"):
        raise TypeError(f"from_catboost takes a model of CatBoost's, not {type(model)}")
    if not model.is_fitted():
        raise XGBoostError("from_catboost cannot take this model: it has not been fitted")
    booster = kind()
    try:
        booster._engine.load_catboost(_as_json(model, data))
    except XGBoostError as error:
        raise XGBoostError(f"from_catboost cannot take this model: {error}") from None
    return booster


def _as_json(model: Any, data: Any) -> bytes:
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise XGBoostError("it has text or embedding features, which cannot be converted")
    # The model has only hashes of categories. CatBoost writes their text if it is given rows.
    pool_class = sys.modules["catboost"].Pool
    if data is not None and not isinstance(data, pool_class):
        data = pool_class(data, cat_features=model.get_cat_feature_indices())
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.json")
        model.save_model(str(path), format="json", pool=data)
        return path.read_bytes()
