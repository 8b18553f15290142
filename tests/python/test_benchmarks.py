"""The runner of the training benchmarks."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

RUN = Path(__file__).parents[2] / "benchmarks" / "run.py"
BROKEN_PEER = """
import os
__version__ = "0"
def {entry}(*args, **kwargs):
    {fault}
"""


def test_a_peers_failure_is_recorded_and_the_run_goes_on(tmp_path):
    pytest.importorskip("matplotlib")
    raising = BROKEN_PEER.format(entry="Dataset", fault="raise ValueError('no rows')")
    (tmp_path / "lightgbm.py").write_text(raising)
    (tmp_path / "catboost.py").write_text(BROKEN_PEER.format(entry="CatBoost", fault="os._exit(9)"))
    path = os.pathsep.join([str(tmp_path), *map(os.path.abspath, sys.path)])
    options = "small --parts shapes --scale 0.1 --rounds 2 --libraries lightgbm,catboost,hornbeam"
    subprocess.run(
        [sys.executable, RUN, *options.split()],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        check=True,
        timeout=120,
    )
    raised, died, ours = json.loads((tmp_path / "results.json").read_text())
    assert raised["failure"] == "ValueError: no rows"
    assert died["failure"].startswith("BrokenProcessPool")
    assert ours["seconds"] > 0
    assert "| failed | failed |" in (tmp_path / "results.md").read_text()
