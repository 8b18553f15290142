"""Each program uses XGBoost with a tool. It must report the same under `hornbeam run`."""

import os
import pickle
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

PROGRAMS = Path(__file__).parent / "programs"


def results_of(folder, *arguments):
    folder.mkdir()
    settings = {
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "MLFLOW_TRACKING_URI": (folder / "runs").as_uri(),
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MPLBACKEND": "agg",
        "OMP_NUM_THREADS": "1",
        "ORT_DISABLE_TELEMETRY": "1",
    }
    subprocess.run([sys.executable, *arguments], cwd=folder, env=os.environ | settings, check=True)
    return pickle.loads((folder / "results.pickle").read_bytes())


def assert_same(ours, theirs, place="results"):
    if isinstance(theirs, dict):
        assert set(ours) == set(theirs), place
        for key in theirs:
            assert_same(ours[key], theirs[key], f"{place}[{key!r}]")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), f"{place}: {ours} for {theirs}"
        for position, pair in enumerate(zip(ours, theirs)):
            assert_same(*pair, f"{place}[{position}]")
    elif isinstance(theirs, str):
        assert ours == theirs, place
    else:
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5, err_msg=place)


@pytest.mark.parametrize("program", sorted(PROGRAMS.glob("with_*.py")), ids=lambda path: path.stem)
def test_a_tool_gives_what_it_gives_on_xgboost(program, tmp_path):
    theirs = results_of(tmp_path / "theirs", program)
    assert_same(results_of(tmp_path / "ours", "-m", "hornbeam", "run", program), theirs)


def test_optunas_callback_needs_no_alias(monkeypatch):
    monkeypatch.syspath_prepend(PROGRAMS)
    import xgboost
    from with_optuna import studies

    import hornbeam

    assert_same(dict(studies(hornbeam)), dict(studies(xgboost)))


def test_the_distribution_and_xgboost_leave_each_other_whole(tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path], check=True)
    [packages] = tmp_path.glob("lib/*/site-packages")
    library = sysconfig.get_path("stdlib")
    (packages / "outer.pth").write_text("\n".join(p for p in sys.path if not p.startswith(library)))
    python = tmp_path / "bin/python"

    def behind_the_name():
        script = "import sys, xgboost; print(xgboost.train.__module__)"
        return subprocess.check_output([python, "-I", "-c", script], text=True).strip()

    pip = [python, "-m", "pip", "--quiet"]
    subprocess.run([*pip, "install", PROGRAMS.parents[2] / "alias"], check=True)
    assert not list(packages.glob("xgboost*"))
    assert behind_the_name() == "hornbeam.training"
    subprocess.run([*pip, "uninstall", "--yes", "hornbeam-xgboost"], check=True)
    assert behind_the_name() == "xgboost.training"
