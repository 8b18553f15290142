"""DMatrix from `path?format=...`."""

import bz2
import gzip
import lzma

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from table_views import cells

import hornbeam as hb

NAN = np.nan
LIBSVM = b"2 qid:1 1:0.5 3:0 # first\n0 qid:1 2:7\n1 qid:4\n"


@pytest.mark.parametrize(
    ("suffix", "pack"),
    [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)],
)
def test_libsvm(tmp_path, suffix, pack):
    path = tmp_path / f"what?.txt{suffix}"
    path.write_bytes(pack(LIBSVM))
    matrix = hb.DMatrix(f"{path}?format=libsvm&indexing_mode=1")
    assert_array_equal(cells(matrix), [[0.5, NAN, 0], [NAN, 7, NAN], [NAN, NAN, NAN]])
    assert_array_equal(matrix.get_label(), [2, 0, 1])
    assert_array_equal(matrix.get_group(), [2, 1])

    path.write_bytes(pack(LIBSVM)[:-9] + (b"" if suffix else b"x"))
    with pytest.raises(ValueError, match=r"what\?"):
        hb.DMatrix(f"{path}?format=libsvm")


@pytest.mark.filterwarnings("ignore:.*[Tt]ext file input")
@pytest.mark.parametrize(
    ("text", "query"),
    [
        ("1:2 1:2.5 3:4\n0:0.5 0:1\n", "format=libsvm"),
        ("1,2,3\n0,,5.5\n", "format=csv"),
        ("1,2,3\n0,,5.5\n", "format=csv&label_column=0"),
        ("1;2;3;4\n0;;5.5;1\n", "format=csv&label_column=0&weight_column=2&delimiter=;"),
    ],
)
def test_files_are_read_as_xgboost_reads_them(tmp_path, text, query):
    xgboost = pytest.importorskip("xgboost")
    (tmp_path / "data").write_text(text)
    ours, theirs = (library.DMatrix(f"{tmp_path}/data?{query}") for library in (hb, xgboost))
    assert_array_equal(cells(ours), cells(theirs))
    assert_array_equal(ours.get_label(), theirs.get_label())
    assert_array_equal(ours.get_weight(), theirs.get_weight())


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("", r"\?format=libsvm"),
        ("?format=libsvm", "data: line 1: the label 'y,x'"),
        ("?format=csv", "column 0 holds text"),
        ("?format=csv&label=0", "option 'label'"),
    ],
)
def test_faults_are_named(tmp_path, query, message):
    (tmp_path / "data").write_text("y,x\n1,2\n")
    with pytest.raises(ValueError, match=message):
        hb.DMatrix(f"{tmp_path}/data{query}")
