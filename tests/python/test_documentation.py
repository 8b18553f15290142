"""Runs the Python examples of the README and the manual, each page's in order."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# With the optional libraries that each needs.
PAGES = {
    "README.md": [],
    "docs/python.md": ["graphviz"],
    "docs/serving.md": [],
    "docs/large-data.md": [],
    "docs/explanations.md": [],
    "docs/distributed.md": ["distributed", "zmq"],
    "docs/integrations.md": ["mlflow", "onnx", "onnxruntime", "optuna", "shap", "treelite"],
}


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch, request):
    for library in PAGES[page]:
        pytest.importorskip(library)
    if "mlflow" in PAGES[page]:
        request.getfixturevalue("mlflow_store")
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    text = (ROOT / page).read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", text, flags=re.DOTALL | re.MULTILINE)
    assert examples
    names = {}
    for number, example in enumerate(examples, 1):
        exec(compile(example, f"{page}, example {number}", "exec"), names)
