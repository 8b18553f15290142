"""The check of the direction of includes, which scripts/lint runs on the real tree."""

import runpy

import pytest
from manual import ROOT

faults = runpy.run_path(str(ROOT / "scripts/check_layers.py"))["faults"]
LAYERS = ["base", "backend/cpu", "backend/cuda", "train", "api"]


@pytest.mark.parametrize(
    ("file", "header", "fault"),
    [
        ("train/a.h", '"base/b.h"', None),
        ("api/a.h", '"backend/cpu/b.h"', None),
        ("base/a.h", '"train/b.h"', "train/b.h is not in base/"),
        ("base/a.h", "<train/b.h>", "train/b.h is not in base/"),
        ("base/a.h", '"base/../train/b.h"', "is not in base/"),
        ("train/a.h", '"backend/cpu/b.h"', "only backend/cpu/ and api/"),
        ("backend/cuda/a.cu", '"backend/cpu/b.h"', "only backend/cpu/ and api/"),
        ("train/a.h", "<immintrin.h>", "only backend/cpu/"),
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
