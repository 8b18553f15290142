"""Importing the libraries that only some features need."""

import importlib
from importlib.util import find_spec
from typing import Any

# For each module: the extra of ours that installs it, and its own package.
_PROVIDERS = {
    "dask": ("dask", "dask"),
    "distributed": ("dask", "distributed"),
    "fsspec": ("remote", "fsspec"),
    "graphviz": ("plotting", "graphviz"),
    "matplotlib": ("plotting", "matplotlib"),
    "mlflow": ("mlflow", "mlflow-skinny"),
    "mpi4py": ("mpi", "mpi4py"),
    "onnx": ("onnx", "onnx"),
    "optuna": ("optuna", "optuna"),
    "pyspark": ("spark", "pyspark"),
    "shap": ("shap", "shap"),
    "sklearn": ("scikit-learn", "scikit-learn"),
    "treelite": ("treelite", "treelite"),
    "xgboost": ("xgboost", "xgboost"),
    "zmq": ("dask", "pyzmq"),
}


def require(module: str, feature: str) -> Any:
    """The module, or an ImportError that says what `feature` needs and how to get it."""
    library = module.partition(".")[0]
    if find_spec(library) is None:
        extra, package = _PROVIDERS[library]
        raise ModuleNotFoundError(
            f"{feature} needs {package}: pip install {package}, or Hornbeam's extra [{extra}]",
            name=library,
        )
    return importlib.import_module(module)
