"""`hornbeam run`, the alias that it turns on, and the distribution that does the same."""

import os
import pickle
import signal
import subprocess
import sys

import numpy as np
import pytest
import xgboost
from manual import ROOT

import hornbeam as hb
from hornbeam.core import XGBoostError

RUN = [sys.executable, "-m", "hornbeam", "run"]
X = np.random.default_rng(0).normal(size=(90, 3))
y = np.arange(90) % 3
DATA = (
    "import numpy as np; X = np.random.default_rng(0).normal(size=(90, 3)); y = np.arange(90) % 3"
)


@pytest.fixture
def aliased(tmp_path, monkeypatch):
    """Runs a program under the alias in an empty folder, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def aliased(program):
        (tmp_path / "program.py").write_text(f"{DATA}\n{program}")
        return subprocess.check_output([*RUN, "program.py"], text=True)

    return aliased


@pytest.mark.parametrize("start", [["show.py"], ["-uW", "ignore::ImportWarning", "-m", "show"]])
def test_a_program_runs_as_under_python(start, tmp_path):
    (tmp_path / "show.py").write_text(
        "import sys; print(__name__, sys.argv, sys.path[0], input()); sys.exit(7)"
    )
    ours, plain = (
        subprocess.run(
            [*command, *start, "--help", "--", "-I", "a b", ""],
            cwd=tmp_path,
            input=b"line",
            capture_output=True,
        )
        for command in (RUN, [sys.executable])
    )
    assert (ours.returncode, ours.stdout, ours.stderr) == (7, plain.stdout, plain.stderr)


def test_signals_reach_the_program():
    program = "import os, time; print(os.getpid(), flush=True); time.sleep(60)"
    with subprocess.Popen([*RUN, "-c", program], stdout=subprocess.PIPE) as process:
        pid = int(process.stdout.readline())
        process.terminate()
        assert (pid, process.wait()) == (process.pid, -signal.SIGTERM)


@pytest.mark.parametrize(
    ("words", "message"),
    [("", "name a script"), ("-I a.py", "-I makes"), ("-X dev -uEm a", "-E makes")],
)
def test_a_command_that_would_miss_the_alias_is_refused(words, message, run):
    assert message in run(f"run {words}", status=2)


def test_hornbeam_alone_leaves_xgboost_alone():
    assert xgboost.Booster is not hb.Booster
    assert hb.Booster.__module__ == "hornbeam.core"


def test_the_alias_reaches_children_and_workers(aliased):
    program = """
import multiprocessing, subprocess, sys, joblib
def library(_=None):
    from xgboost.training import train
    return train.__module__
if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(library))
    print(*joblib.Parallel(2)(map(joblib.delayed(library), [0])), flush=True)
    subprocess.run([sys.executable, "-c", "import xgboost; print(xgboost.train.__module__)"])
"""
    assert aliased(program).split() == ["hornbeam.training"] * 3


def test_names_versions_and_copies(aliased):
    aliased("""
import copy, importlib.metadata, importlib.util, pickle, sys
import hornbeam
assert hornbeam.XGBRanker.__module__ == "xgboost.sklearn" and "xgboost.sklearn" in sys.modules
import xgboost.callback
from xgboost import *
from xgboost.core import Booster
assert Booster is hornbeam.Booster and xgboost.callback is hornbeam.callback
assert xgboost.__version__ == importlib.metadata.version("xgboost") != hornbeam.__version__
assert importlib.util.find_spec("xgboost.absent") is None and not hasattr(xgboost, "absent")

class Mine(XGBRegressor): ...
assert type(pickle.loads(pickle.dumps(Mine()))) is Mine

labels = np.array(list("abc"))[y]
model = XGBClassifier(n_estimators=2).fit(X, labels)
for same in copy.copy(model), copy.deepcopy(model), hornbeam.from_xgboost(model):
    assert same is not model and (same.predict(X) == model.predict(X)).all()
positions = model.to_xgboost(class_positions=True).predict(X)
assert (model.classes_[positions] == model.predict(X)).all()
booster = model.get_booster()
assert booster.to_xgboost().save_raw() == hornbeam.from_xgboost(booster).save_raw()
open("model.pickle", "wb").write(pickle.dumps(model))
""")
    with open("model.pickle", "rb") as file:
        stored = file.read()
    assert b"xgboost" not in stored.replace(b"xgboost_version", b"")
    expected = hb.XGBClassifier(n_estimators=2).fit(X, y).predict_proba(X)
    np.testing.assert_array_equal(pickle.loads(stored).predict_proba(X), expected)


def test_xgboosts_pickles_open(aliased):
    callbacks = [
        xgboost.callback.EarlyStopping(rounds=1),
        xgboost.callback.EvaluationMonitor(),
        xgboost.callback.TrainingCheckPoint(".", interval=1),
    ]
    classifier = xgboost.XGBClassifier(n_estimators=9, callbacks=callbacks, eta=0.9)
    models = [
        classifier.fit(X[:60], y[:60], eval_set=[(X[60:], y[60:])]),
        xgboost.XGBRegressor(n_estimators=2, missing=float(X[0, 0])).fit(X, y),
        xgboost.XGBRFRegressor(n_estimators=2).fit(X, y),
        xgboost.XGBRanker(n_estimators=2).fit(X, y, group=[45, 45]),
    ]
    booster = xgboost.train({"max_depth": 1}, xgboost.DMatrix(X, y), 2)
    booster.note = "kept"
    with open("models.pickle", "wb") as file:
        expected = [each.predict(X) for each in models], classifier.evals_result()
        pickle.dump([models, booster, xgboost.XGBRegressor(max_depth=1), *expected], file)
    aliased("""
import pickle
models, booster, unfitted, predictions, scores = pickle.load(open("models.pickle", "rb"))
import hornbeam
for model, expected in zip(models, predictions):
    assert isinstance(model, hornbeam.XGBModel)
    np.testing.assert_allclose(model.predict(X), expected, atol=1e-5)
assert models[0].evals_result() == scores and models[0].get_params()["eta"] == 0.9
models[0].fit(X[:60], y[:60], eval_set=[(X[60:], y[60:])])
booster.update(hornbeam.DMatrix(X, y), 2)
assert booster.note == "kept" and booster.get_dump()[2].count("leaf") == 2
assert unfitted.fit(X, y).get_booster().get_dump()[0].count("leaf") == 2
""")


def test_a_pickle_that_cannot_be_read_is_refused_with_the_way_out():
    whole = xgboost.train({}, xgboost.DMatrix(X, y), 1).__getstate__()["handle"]
    nested = whole[:16] + b"[#i\x01" * 10_000
    cuts = [whole[:length] for length in range(0, len(whole) - 1, 37)]
    for handle in None, b"CONFIG-offset:", nested, *cuts:
        with pytest.raises(XGBoostError, match="save_model"):
            hb.Booster.__new__(hb.Booster).__setstate__({"handle": handle})


def test_mlflow_requirements_name_what_can_serve_the_model(aliased, mlflow_store):
    pytest.importorskip("mlflow")
    aliased("""
import pathlib, warnings
import xgboost, mlflow.xgboost, mlflow.utils.environment
# Inferring takes a child process and many seconds. scripts/test-tools runs the real thing.
found = ["hornbeam==0.1.0", "scikit-learn==1.6.0", "xgboost-cpu==3.4.1"]
mlflow.utils.environment._infer_requirements = lambda *_, **__: found
record = pathlib.Path("hornbeam-0.1.0.dist-info")
record.mkdir()
(record / "direct_url.json").write_text('{"url": "file:///source"}')

def saved(name, labels, **options):
    model = xgboost.XGBClassifier(n_estimators=1).fit(X, labels)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        mlflow.xgboost.save_model(model, name, **options)
    lines = pathlib.Path(name, "requirements.txt").read_text().splitlines()
    told = any("hornbeam run" in str(each.message) for each in caught)
    return [line for line in lines if "xgboost" in line or "hornbeam" in line], told

pinned = f"xgboost=={xgboost.__version__}"
assert saved("plain", y) == ([pinned], False)
assert saved("labelled", y + 5) == (["hornbeam @ file:///source", pinned], True)
assert saved("given", y, pip_requirements=["xgboost"]) == (["xgboost"], False)
assert saved("given and labelled", y + 5, pip_requirements=["xgboost"]) == (["xgboost"], True)
""")


def test_autolog_without_the_alias_is_warned_of(monkeypatch):
    autologging = pytest.importorskip("mlflow.utils.autologging_utils")
    monkeypatch.setitem(autologging.AUTOLOGGING_INTEGRATIONS, "xgboost", {"disable": False})
    with pytest.warns(UserWarning, match="autolog does not record"):
        hb.XGBRegressor(n_estimators=1).fit(X, y)


def test_the_distributions_files_turn_the_alias_on():
    start = f"import site; site.addsitedir({str(ROOT / 'alias')!r}); import xgboost; "
    command = [sys.executable, "-B", "-c", start + "print(xgboost.train.__module__)"]
    assert subprocess.check_output(command, text=True) == "hornbeam.training\n"
    bare = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    alone = subprocess.run([sys.executable, "-BSc", start], env=bare, capture_output=True)
    assert b"pip uninstall hornbeam-xgboost" in alone.stderr
