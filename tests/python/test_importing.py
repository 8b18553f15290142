"""The package under a second name, reloaded, and imported again."""

import subprocess
import sys

import pytest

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
