"""Runs the manual's Python and shell examples, and follows its links. See `manual` for the rule."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from manual import PAGES, ROOT, blocks_of, examples_of, prose_of, text_of

from hornbeam.cli import main

OPTIONAL_LIBRARIES = {
    "docs/from-catboost.md": ["catboost"],
    "docs/from-lightgbm.md": ["lightgbm"],
    "docs/python.md": ["graphviz"],
    "docs/distributed.md": ["distributed", "zmq"],
    "docs/integrations.md": ["mlflow", "onnx", "onnxruntime", "optuna", "shap", "treelite"],
}
# test_c_and_cpp.py runs these.
COMPILED = {"docs/c-and-cpp.md": ["c", "cpp"]}
NOT_PROGRAMS = ["", "text", "json", "cmake"]


@pytest.fixture(scope="module")
def examples_folder(tmp_path_factory):
    """Has a tenth of the diamonds, which makes the examples quick."""
    folder = tmp_path_factory.mktemp("examples")
    table = pd.read_parquet(ROOT / "examples/diamonds.parquet")
    table[::10].reset_index(drop=True).to_parquet(folder / "diamonds.parquet")
    return folder


def check_benchmark(script, *arguments):
    """Measuring takes minutes, so this checks only that the script and the options exist."""
    assert (ROOT / script).exists()
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("benchmarks/*.py"))
    for option in re.findall(r"--[\w-]+", " ".join(arguments)):
        assert f'"{option}"' in sources, f"{script} has no {option}"


def run_commands(block):
    for line in block.code.replace("\\\n", "").splitlines():
        match shlex.split(line, comments=True):
            case ["hornbeam", *arguments] if not set(arguments) & {"|", ">", "&&"}:
                assert main(arguments) == 0, f"{block.place}: {line}"
            case ["python", script, *arguments] if script.startswith("benchmarks/"):
                check_benchmark(script, *arguments)
            case _:
                path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
                subprocess.run(line, shell=True, check=True, env={**os.environ, "PATH": path})


@pytest.mark.parametrize("page", [page for page in PAGES if examples_of(page, "python", "sh")])
def test_examples_run(page, examples_folder, tmp_path, monkeypatch, mlflow_store):
    for library in OPTIONAL_LIBRARIES.get(page, []):
        pytest.importorskip(library)
    monkeypatch.setenv("MPLBACKEND", "agg")
    (tmp_path / "examples").symlink_to(examples_folder)
    names = {}
    for block in examples_of(page, "python", "sh"):
        if block.language == "sh":
            run_commands(block)
        else:
            exec(compile(block.code, block.place, "exec"), names)


@pytest.mark.parametrize("page", PAGES)
def test_every_example_is_run_or_says_why_not(page):
    for block in blocks_of(page):
        if block.reason is None:
            known = ["python", "sh", *COMPILED.get(page, []), *NOT_PROGRAMS]
            assert block.language in known, f"{block.place}: nothing runs {block.language}"
        elif block.language == "python":
            compile(block.code, block.place, "exec")


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\(([^):#]*)(?:#([^)]*))?\)", prose_of(page)):
        target = Path(page).parent / name if name else page
        assert (ROOT / target).exists(), f"there is no {name}"
        assert not anchor or anchor in anchors_of(target), f"{target} has no #{anchor}"


def test_the_readme_lists_every_page():
    listed = re.findall(r"\]\((docs/[\w-]+\.md)\)", text_of("README.md"))
    assert set(listed) == {page for page in PAGES if page.startswith("docs/")}
