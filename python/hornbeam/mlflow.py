"""Logs models to MLflow and loads them again, with no pickle and no XGBoost.

A logged model is one of MLflow's `python_function` models, whose data is a folder with the files
"model.ubj" and "hornbeam.json": {"version": 1, "class": ..., "arguments": {...}}.
"""

import json
import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ._base.optional import require
from ._base.origin import own_requirement
from ._base.warnings import warn
from ._interop.xgboost import ESTIMATORS, estimator_name
from .core import Booster

__all__ = ["load_model", "log_model", "save_model"]

_mlflow = require("mlflow", "hornbeam.mlflow")

_VERSION = 1
_MODEL_FILE, _RECORD_FILE = "model.ubj", "hornbeam.json"
_ESTIMATORS = ("HornbeamClassifier", "HornbeamRanker", "HornbeamRegressor", *ESTIMATORS)
# They belong to the machine that trained the model, not to the one that will serve it.
_LOCAL_ARGUMENTS = ("device", "n_jobs")


def log_model(model: Any, name: str = "model", **options: Any) -> Any:
    """Log a Booster or a fitted estimator to the current run, and return MLflow's `ModelInfo`.

    `options` go to `mlflow.pyfunc.log_model`: `signature`, `input_example`,
    `registered_model_name` and so on.
    """
    return _store(_mlflow.pyfunc.log_model, model, name=name, **options)


def save_model(model: Any, path: str | os.PathLike[str], **options: Any) -> None:
    """Write what `log_model` would log to a new folder."""
    _store(_mlflow.pyfunc.save_model, model, path=os.fspath(path), **options)


def load_model(model_uri: str | os.PathLike[str], dst_path: str | None = None) -> Any:
    """Return the Booster or the estimator that `log_model` or `save_model` stored."""
    folder = _mlflow.artifacts.download_artifacts(os.fspath(model_uri), dst_path=dst_path)
    flavor = _mlflow.models.Model.load(folder).flavors.get("python_function", {})
    if flavor.get("loader_module") != __name__:
        raise ValueError(f"{model_uri} was not stored by hornbeam.mlflow")
    return _read(Path(folder, flavor["data"]))


def _store(store: Callable[..., Any], model: Any, **options: Any) -> Any:
    kind = (
        "Booster"
        if isinstance(model, Booster)
        else estimator_name(model, "hornbeam.sklearn", _ESTIMATORS)
    )
    if kind is None:
        raise TypeError(f"model must be a Booster or a fitted estimator, not {type(model)}")
    if options.get("conda_env") is None and options.get("pip_requirements") is None:
        added = options.pop("extra_pip_requirements", None) or []
        added = [f"-r {added}"] if isinstance(added, str) else added
        extras = "" if kind == "Booster" else "[scikit-learn]"
        options["pip_requirements"] = [*own_requirement(extras), *added]
    if options.get("signature") is None and (example := options.get("input_example")) is not None:
        predictions = _Predictor(model).predict(example)
        options["signature"] = _mlflow.models.infer_signature(example, predictions)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "hornbeam")
        folder.mkdir()
        model.save_model(folder / _MODEL_FILE)
        arguments = {} if kind == "Booster" else _plain_arguments(model)
        record = {"version": _VERSION, "class": kind, "arguments": arguments}
        (folder / _RECORD_FILE).write_text(json.dumps(record))
        return store(loader_module=__name__, data_path=str(folder), **options)


def _plain_arguments(estimator: Any) -> dict[str, Any]:
    """Those that JSON can hold, which include all that change a prediction."""
    arguments = {}
    for name, value in estimator.get_params(deep=False).items():
        if value is None or name in _LOCAL_ARGUMENTS:
            continue
        try:
            arguments[name] = _through_json(value)
        except (AttributeError, TypeError):
            warn(f"the argument {name} is not stored; the model predicts the same without it")
    return arguments


def _through_json(value: Any) -> Any:
    if isinstance(value, dict) and not all(isinstance(key, str) for key in value):
        raise TypeError("JSON would turn the keys into text")
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))


def _read(folder: Path) -> Any:
    record = json.loads((folder / _RECORD_FILE).read_bytes())
    if record["version"] != _VERSION or record["class"] not in ("Booster", *_ESTIMATORS):
        raise ValueError(f"{folder} was stored by a later release of Hornbeam")
    if record["class"] == "Booster":
        return Booster(model_file=folder / _MODEL_FILE)
    from . import sklearn

    estimator = getattr(sklearn, record["class"])(**record["arguments"])
    estimator.load_model(folder / _MODEL_FILE)
    return estimator


class _Predictor:
    """What `mlflow.pyfunc.load_model` wraps."""

    def __init__(self, model: Any) -> None:
        self._model = model

    def get_raw_model(self) -> Any:
        return self._model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> Any:
        model = self._model
        predict = model.inplace_predict if isinstance(model, Booster) else model.predict
        return predict(data, **(params or {}))


def _load_pyfunc(path: str) -> _Predictor:
    """MLflow calls this by name."""
    return _Predictor(_read(Path(path)))
