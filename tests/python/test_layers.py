"""The checks that keep the source in its layers, and what it generates up to date."""

import ast
import re
import runpy
import subprocess
import sys

import pytest
from manual import ROOT

faults = runpy.run_path(str(ROOT / "scripts/check_layers.py"))["faults"]
LAYERS = ["base", "backend/cpu", "backend/cuda", "train", "devices"]


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("train/a.h", '"base/b.h"', None),
        ("devices/a.h", '"backend/cpu/b.h"', None),
        ("base/a.h", '"train/b.h"', "train/b.h is not in base/"),
        ("base/a.h", "<train/b.h>", "train/b.h is not in base/"),
        ("base/a.h", '"base/../train/b.h"', "is not in base/"),
        ("train/a.h", '"backend/cpu/b.h"', "only backend/cpu/ and devices/"),
        ("backend/cuda/a.cu", '"backend/cpu/b.h"', "only backend/cpu/ and devices/"),
        ("train/a.h", "<immintrin.h>", "only backend/cpu/"),
        ("base/a.h", "<unistd.h>", "only base/os/"),
        ("a.h", "<vector>", "is in no layer"),
    ],
)
def test_includes_against_the_layers_are_found(tmp_path, file, header, fault):
    for folder in ["docs", *(f"src/{layer}" for layer in LAYERS)]:
        (tmp_path / folder).mkdir(parents=True)
    table = "".join(f"| `src/{layer}` | Its job |\n" for layer in LAYERS)
    (tmp_path / "docs/architecture.md").write_text(table)
    (tmp_path / "src" / file).write_text(f"#include {header}\n")
    assert [fault in line for line in faults(tmp_path)] == ([True] if fault else [])


def declarations_in(stub):
    """Without their types, which each release of nanobind may spell differently."""
    return {
        (getattr(scope, "name", ""), node.name, len(node.args.posonlyargs + node.args.args))
        for scope in ast.walk(ast.parse(stub.read_text()))
        for node in ast.iter_child_nodes(scope)
        if isinstance(node, ast.FunctionDef)
    }


def test_the_stub_follows_the_extension(tmp_path):
    pytest.importorskip("nanobind")
    subprocess.run([sys.executable, ROOT / "scripts/stubs.py", tmp_path / "new.pyi"], check=True)
    committed = declarations_in(ROOT / "python/hornbeam/_native.pyi")
    assert ("Booster", "info", 1) in committed
    assert declarations_in(tmp_path / "new.pyi") == committed, "run scripts/stubs.py"


def test_no_code_tells_objectives_apart_by_their_names():
    test_of_name = re.compile(
        r'(==|!=|\bin \(|starts_?with\()\s*"(reg|binary|multi|rank|count|survival):'
    )
    found = [
        f"{path.name}: {line.strip()}"
        for pattern in ("src/**/*.[ch]*", "python/**/*.py", "python/**/*.cpp")
        for path in ROOT.glob(pattern)
        for line in path.read_text(encoding="utf-8").splitlines()
        if test_of_name.search(line) and "reg:linear" not in line  # an old spelling
    ]
    assert found == []
