"""The package under a second name, reloaded, and imported again; and its names in pickles."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pytest

import hornbeam as hb

START = """
import importlib, importlib.util, pickle, shutil, sys
import hornbeam
model = hornbeam.train({}, hornbeam.DMatrix([[0], [1]] * 9, [0, 1] * 9), 1)
"""

FORGET = """
for name in [name for name in sys.modules if name.startswith("hornbeam")]:
    del sys.modules[name]
"""

WORKS = """
trained = again.train({}, again.DMatrix([[0], [1]] * 9, [0, 1] * 9), 1)
assert trained.save_raw() == model.save_raw()
try:
    again.Booster({"max_depth": -1})
except again.core.XGBoostError:
    print("done")
"""

SCRIPTS = {
    "alias": """
sys.modules["xgboost"] = hornbeam
import xgboost as again, xgboost.config, xgboost._inputs.arrays
from xgboost.core import Booster
assert Booster is type(model) and xgboost.config is sys.modules["hornbeam.config"]
assert hornbeam.core.__spec__.name == "hornbeam.core"
assert importlib.util.find_spec("xgboost.absent") is None
""",
    "reload": "importlib.reload(hornbeam._native); again = importlib.reload(hornbeam)",
    "forgotten": FORGET + "import hornbeam as again",
    "second name": """
spec = importlib.util.spec_from_file_location("again", hornbeam.__file__)
again = sys.modules["again"] = importlib.util.module_from_spec(spec)
spec.loader.exec_module(again)
""",
}


def printed_by(script, folder):
    command = [sys.executable, "-W", "error::RuntimeWarning", "-c", START + script]
    return subprocess.check_output(command, cwd=folder, text=True)


@pytest.mark.parametrize("way", SCRIPTS)
def test_a_second_import_works(way, tmp_path):
    assert printed_by(SCRIPTS[way] + WORKS, tmp_path) == "done\n"


def test_a_second_copy_of_the_engine_is_an_import_error(tmp_path):
    script = """
shutil.copytree(hornbeam.__path__[0], "copied")
importlib.invalidate_caches()
try:
    import copied
except ImportError as error:
    print(error, model.num_boosted_rounds())
"""
    assert "another copy of Hornbeam is already loaded" in printed_by(script, tmp_path)


def test_pickles_name_only_public_modules():
    X, y = np.arange(60.0).reshape(30, 2), np.arange(30) % 2
    data = hb.DMatrix(X, y)
    booster = hb.train({}, data, 1)
    stopping = hb.callback.EarlyStopping(rounds=2)
    stored = [
        booster,
        booster[:1],
        booster.get_categories(),
        booster.partial_dependence(X, 0),
        hb.cv({}, data, 1, as_pandas=False, return_folds=True),
        hb.XGBClassifier(n_estimators=2, callbacks=[stopping]).fit(X, y, eval_set=[(X, y)]),
        hb.HornbeamRegressor(n_estimators=2).fit(X, y),
        hb.collective.Config(),
        hb.DataIter,
    ]
    modules = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(stored))).load()
    public = ["callback", "collective", "core", "interpret", "sklearn", "training"]
    assert {each for each in modules if "hornbeam" in each} == {f"hornbeam.{n}" for n in public}


def test_pickles_that_name_a_private_module_still_open():
    assert pickle.loads(b"chornbeam._folds\nCVResult\n.") is hb.training.CVResult
    stored = b"chornbeam._explanations\nPartialDependence\n."
    assert pickle.loads(stored) is hb.interpret.PartialDependence
