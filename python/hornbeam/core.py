"""The data containers and the booster, under the names that `xgboost.core` gives them."""

import importlib
import math
import os
from typing import Any, TypeVar

from . import _native
from ._data.iterator import DataIter
from ._data.matrix import DMatrix
from ._data.quantile_matrix import ExtMemQuantileDMatrix, QuantileDMatrix
from ._inputs.categories import Categories
from ._interop.onnx import to_onnx
from ._interop.shap import explanation
from ._interop.treelite import to_treelite
from ._interop.xgboost import booster_from_xgboost, booster_to_xgboost
from ._model.booster import BoosterBase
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

_Self = TypeVar("_Self", bound="Booster")


class Booster(BoosterBase):
    """A model, with the parameters that train it and choose its device.

    Any number of threads may share one. A call that fails or is interrupted leaves the model as it
    was.

    Parameters
    ----------
    params
        As for `set_param`.
    cache
        The first matrix gives a new model its columns, so that constraints can name them.
    model_file
        A model to start from: a path, the bytes of a model file, or a Booster to copy.
    """

    def to_xgboost(self) -> Any:
        """A copy as an `xgboost.Booster`, with the same trees, attributes and parameters."""
        return booster_to_xgboost(self)

    @classmethod
    def from_xgboost(cls: type[_Self], model: Any) -> _Self:
        """A copy of an `xgboost.Booster`, or of the one inside an estimator of XGBoost's."""
        return booster_from_xgboost(cls, model)

    def to_treelite(self, *, iteration_range: tuple[int, int] = (0, 0)) -> Any:
        """A `treelite.Model`, which takes categories as their codes in `get_categories`."""
        return to_treelite(self, iteration_range)

    def explain(
        self,
        data: Any,
        *,
        background: Any = None,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
        validate_features: bool = True,
    ) -> Any:
        """`shap_values` as a `shap.Explanation`, which shap's plots take.

        Its values are shaped (rows, features), or (rows, features, outputs), and add up with its
        base values to the margins.
        """
        return explanation(
            self,
            data,
            background=background,
            iteration_range=iteration_range,
            missing=missing,
            validate_features=validate_features,
        )

    def to_onnx(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        by_name: bool = False,
        output_margin: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        missing: float = math.nan,
    ) -> Any:
        """An `onnx.ModelProto` whose output "prediction" is what `predict` gives.

        Parameters
        ----------
        path
            A file to save it in as well.
        by_name
            Take one input for each column, under its name, with categories as their values. The
            default is one float32 matrix "X", with categories as their codes. Ranked columns make
            it float64, and word features need `by_name`.
        output_margin
            Give "margin" in place of "prediction".
        iteration_range, missing
            As for `inplace_predict`.
        """
        return to_onnx(
            self,
            path,
            by_name=by_name,
            output_margin=output_margin,
            iteration_range=iteration_range,
            missing=missing,
        )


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


def _new_instance(module: str, name: str) -> Any:
    """Pickles made under the alias call this by name, in place of naming a renamed class."""
    kind = getattr(importlib.import_module(module), name)
    return kind.__new__(kind)


# Pickles record a class's module, so it must be the public one, which never moves.
for _class in Categories, DataIter, DMatrix, ExtMemQuantileDMatrix, QuantileDMatrix:
    _class.__module__ = __name__
_FileError = _native._FileError
