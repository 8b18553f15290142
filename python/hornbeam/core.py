"""The data containers and the booster, under the names that `xgboost.core` gives them."""

from typing import Any

from . import _native
from ._data.iterator import DataIter
from ._data.matrix import DMatrix
from ._data.quantile_matrix import ExtMemQuantileDMatrix, QuantileDMatrix
from ._inputs.categories import Categories
from ._model.booster import Booster
from ._native import XGBoostError

__all__ = [
    "Booster",
    "Categories",
    "DMatrix",
    "DataIter",
    "ExtMemQuantileDMatrix",
    "QuantileDMatrix",
    "XGBoostError",
    "build_info",
]

# Pickles name a class by its module, and this is the one that will always have it.
Booster.__module__ = Categories.__module__ = __name__
_FileError = _native._FileError


def build_info() -> dict[str, Any]:
    """Describe this build. `SIMD` is the instruction set that CPU kernels use on this machine."""
    return {
        "USE_CUDA": _native.is_built_with_cuda(),
        "USE_NCCL": False,
        "USE_OPENMP": False,
        "USE_RMM": False,
        "USE_FEDERATED": False,
        "SIMD": _native.simd_in_use(),
        "VERSION": _native.version,
    }
