"""Lets the package be imported under a second name: as `xgboost` under the alias (see `_alias`), or
after `sys.modules[name] = hornbeam`.

Python would run each submodule again for the new name, and put the copies in place of the first
ones. There would then be two `Booster` classes, and two of every global setting.
"""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from typing import Any

_PACKAGE = __name__.rsplit(".", 2)[0]

# The folder to search for the package named `xgboost`. `hornbeam-xgboost` knows this place too.
_IN_PACKAGE = os.path.join("_alias", "path")
ALIAS_FOLDER = os.path.join(os.path.dirname(os.path.dirname(__file__)), _IN_PACKAGE)

# Stored pickles of a `CVResult` or a `PartialDependence` may name the modules on the left.
_IN_OLDER_PICKLES = {"_folds": "training", "_explanations": "interpret"}


def is_aliased() -> bool:
    """Whether `import xgboost` gives Hornbeam. Imports nothing."""
    loaded = sys.modules.get("xgboost")
    if loaded is not None and loaded is sys.modules.get(_PACKAGE):
        return True
    spec = find_spec("xgboost") if loaded is None else getattr(loaded, "__spec__", None)
    origin = getattr(spec, "origin", None)
    return str(origin).endswith(os.path.join(_IN_PACKAGE, "xgboost", "__init__.py"))


class _AliasImporter:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        alias, _, submodule = name.partition(".")
        package = sys.modules.get(_PACKAGE)
        if package is None or not submodule:
            return None
        if not (is_aliased() if alias == "xgboost" else sys.modules.get(alias) is package):
            return None
        real_name = f"{_PACKAGE}.{_IN_OLDER_PICKLES.get(submodule, submodule)}"
        # `find_spec` raises where the parent is absent, as for a subpackage that someone else adds.
        if name == real_name or real_name.rpartition(".")[0] not in sys.modules:
            return None
        if not find_spec(real_name):
            return None
        return ModuleSpec(name, self, loader_state=real_name)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        sys.modules[module.__name__] = importlib.import_module(module.__spec__.loader_state)


_IMPORTER = _AliasImporter()


def install() -> None:
    if _IMPORTER not in sys.meta_path:
        sys.meta_path.insert(0, _IMPORTER)
