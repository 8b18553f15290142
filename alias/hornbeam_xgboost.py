"""Makes `import xgboost` find the alias inside Hornbeam. The .pth file imports this at start-up.

This distribution has no file named `xgboost`, so it and XGBoost can be installed and removed in any
order. Every Python process of the environment runs this module, so it imports next to nothing.
"""

import os
import sys


class _Finder:
    @staticmethod
    def find_spec(name: str, path: object = None, target: object = None) -> object:
        if name != "xgboost":
            return None
        from importlib.machinery import PathFinder
        from importlib.util import find_spec

        packages = getattr(find_spec("hornbeam"), "submodule_search_locations", None) or ()
        spec = PathFinder.find_spec(name, [os.path.join(p, "_alias", "path") for p in packages])
        if spec is None:
            raise ModuleNotFoundError(
                "hornbeam-xgboost makes `import xgboost` give Hornbeam, which is absent or too "
                "old: install Hornbeam, or run `pip uninstall hornbeam-xgboost`",
                name=name,
            )
        return spec


sys.meta_path.insert(0, _Finder)
