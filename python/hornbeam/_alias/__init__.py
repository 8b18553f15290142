"""The alias: a package named `xgboost` whose modules and classes are Hornbeam's own.

The package lies in `path/`, where Python finds it only if `hornbeam run` or the distribution
`hornbeam-xgboost` says so. It is a module apart from `hornbeam` because it has XGBoost's version.
"""

import copyreg
import importlib
import sys
from importlib import metadata
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import core
from .._base.aliases import ALIAS_FOLDER
from .._interop.xgboost import ESTIMATORS
from .hooks import when_imported
from .requirements import watch_requirements

# The release whose interface Hornbeam has. Tools compare it with those that they support.
XGBOOST_VERSION = "3.5.0"

_MODULES = ("callback", "collective", "config", "core", "interpret", "plotting", "training")


def fill(namespace: dict[str, Any]) -> None:
    """Turns the empty package with this namespace into the alias."""
    hornbeam = sys.modules["hornbeam"]

    def attribute(name: str) -> Any:
        if name not in (*hornbeam.__all__, "sklearn"):
            raise AttributeError(f"module 'xgboost' (Hornbeam's alias) has no attribute {name!r}")
        return getattr(hornbeam, name)

    namespace.update(
        __version__=XGBOOST_VERSION,
        __all__=hornbeam.__all__,
        __getattr__=attribute,
        __dir__=lambda: sorted({*namespace, *hornbeam.__all__}),
    )
    # Tools patch these names, and expect to find them in the module's dictionary.
    namespace.update({n: v for n, v in vars(hornbeam).items() if n in hornbeam.__all__})
    for name in _MODULES:
        namespace[name] = importlib.import_module(f"xgboost.{name}")
    # onnxmltools takes this function of XGBoost's C library as the sign of a recent release.
    vars(core)["_LIB"] = SimpleNamespace(XGBoosterDumpModelEx=None)
    _rename(core.Booster, "core")
    when_imported("hornbeam.sklearn", _publish_estimators)
    when_imported("mlflow.models", watch_requirements)
    if _Release not in sys.meta_path:
        sys.meta_path.insert(0, _Release)


def _publish_estimators(module: ModuleType) -> None:
    sys.modules["xgboost.sklearn"] = module  # where shap looks for the classes
    for name in ESTIMATORS:
        _rename(getattr(module, name), "sklearn")


def _rename(kind: type, module: str) -> None:
    """skforecast, dtreeviz and MLflow tell a model's library by the module of its class.

    Its instances are still pickled under Hornbeam's name, since XGBoost cannot read their state.
    """
    kind.__module__ = f"xgboost.{module}"
    name = f"hornbeam.{module}", kind.__name__
    copyreg.pickle(kind, lambda model: (core._new_instance, name, model.__getstate__()))


class _Release(metadata.Distribution):
    """Makes `importlib.metadata.version("xgboost")` agree with `xgboost.__version__`.

    It answers only when asked by name, so installers, which list everything, never see it.
    """

    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> None:
        return None

    @classmethod
    def find_distributions(cls, context: Any = None) -> list["_Release"]:
        return [cls()] if getattr(context, "name", None) == "xgboost" else []

    def read_text(self, filename: str) -> str | None:
        text = f"Metadata-Version: 2.1\nName: xgboost\nVersion: {XGBOOST_VERSION}\n"
        return text if filename == "METADATA" else None

    def locate_file(self, path: Any) -> Any:
        return Path(ALIAS_FOLDER, path)
