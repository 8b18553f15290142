"""Training and prediction on a Dask cluster, under the names of `xgboost.dask`."""

# ruff: noqa: E402 (the checks must come before the modules that import Dask)
from importlib.util import find_spec as _find_spec

from .._base.optional import require as _require

_require("distributed", "hornbeam.dask")
_require("zmq", "hornbeam.dask")

from .._group import WorkerFailure, WorkerLost
from ._matrix import DaskDMatrix, DaskQuantileDMatrix
from ._predict import inplace_predict, predict
from ._train import train

__all__ = [
    "DaskDMatrix",
    "DaskQuantileDMatrix",
    "WorkerFailure",
    "WorkerLost",
    "inplace_predict",
    "predict",
    "train",
]

if _find_spec("sklearn") is not None:
    from ._estimators import (
        DaskScikitLearnBase,
        DaskXGBClassifier,
        DaskXGBRanker,
        DaskXGBRegressor,
        DaskXGBRFClassifier,
        DaskXGBRFRegressor,
    )
    from ._tuned import DaskHornbeamClassifier, DaskHornbeamRegressor

    _ESTIMATORS = [
        DaskHornbeamClassifier,
        DaskHornbeamRegressor,
        DaskScikitLearnBase,
        DaskXGBClassifier,
        DaskXGBRFClassifier,
        DaskXGBRFRegressor,
        DaskXGBRanker,
        DaskXGBRegressor,
    ]
    # Pickles record a class's module, so it must be the public one, which never moves.
    for _estimator in _ESTIMATORS:
        _estimator.__module__ = __name__
        __all__ += [_estimator.__name__]
