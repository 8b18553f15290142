"""save_binary, and opening what it wrote."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import smallest_limit
from environments import pages_of
from samples import X, Y

import hornbeam as hb
from hornbeam.core import XGBoostError

FIXTURES = Path(__file__).parents[1] / "fixtures" / "matrices"
EVERY_FIXTURE = pytest.mark.parametrize("fixture", sorted(FIXTURES.iterdir()), ids=lambda f: f.stem)
KINDS = [hb.DMatrix, hb.QuantileDMatrix, hb.ExtMemQuantileDMatrix]
ROWS = np.arange(70)
FIELDS = {
    "label": ROWS % 3,
    "weight": 1 + ROWS[:7],
    "base_margin": ROWS / 64,
    "label_lower_bound": ROWS,
    "label_upper_bound": np.where(ROWS % 2, np.inf, ROWS),
    "qid": ROWS // 10,
}
# What the fixtures hold, so these never change.
SMALL = {
    "frame": pd.DataFrame(
        {
            "size": np.where(ROWS % 9, ROWS * 7 % 11, np.nan),
            "town": pd.Categorical(np.array(["Ås", "b", "a"])[ROWS % 3]),
            "floor": pd.Categorical((ROWS % 4 * 10).astype(np.int16)),
            "wide": pd.Categorical(ROWS * 4, categories=range(300)),
            "nothing": np.nan,
        }
    ),
    "gaps": pd.DataFrame(
        {f"x{number}": np.where(number == ROWS % 8, ROWS, np.nan) for number in range(8)}
    ).assign(town=pd.Categorical(np.array(["b", None, "a", None])[ROWS % 4])),
    "sparse": scipy.sparse.csr_matrix(
        np.column_stack([ROWS % 5, (ROWS[:, None] % 40 == np.arange(40)) * (1.0 + ROWS[:, None])])
    ),
}


def small(data, kind):
    return kind(SMALL[data], **FIELDS, feature_weights=1 + np.arange(SMALL[data].shape[1]))


def model_of(matrix, **params):
    return hb.train({"min_child_weight": 0, **params}, matrix, 3).save_raw()


def assert_same(opened, original):
    assert opened.feature_names == original.feature_names
    assert opened.feature_types == original.feature_types
    assert (opened.get_data() != original.get_data()).nnz == 0
    np.testing.assert_array_equal(opened.get_group(), original.get_group())
    for name in [*FIELDS.keys() - {"qid"}, "feature_weights"]:
        np.testing.assert_array_equal(opened.get_float_info(name), original.get_float_info(name))
    assert model_of(opened, objective="rank:ndcg") == model_of(original, objective="rank:ndcg")


@pytest.mark.parametrize("data", SMALL)
@pytest.mark.parametrize("saved", KINDS[:2])
@pytest.mark.parametrize("opened", KINDS)
def test_everything_comes_back(data, saved, opened, tmp_path):
    with pages_of(30):
        small(data, saved).save_binary(tmp_path / "matrix")
    raw = saved is opened is hb.DMatrix
    expected = small(data, hb.DMatrix if raw else hb.QuantileDMatrix)
    assert_same(opened(tmp_path / "matrix"), expected)
    with pages_of(11):
        cut_again = opened(str(tmp_path / "matrix"))
    cut_again.save_binary(tmp_path / "matrix")
    assert_same(opened(tmp_path / "matrix"), expected)
    assert os.listdir(tmp_path) == ["matrix"]


@EVERY_FIXTURE
def test_files_of_every_version_open(fixture):
    data, kind, _ = fixture.stem.split("-")
    assert_same(getattr(hb, kind)(fixture), small(data, getattr(hb, kind)))


@pytest.mark.parametrize("shape", [(0, 3), (5, 0), (5, 3)])
@pytest.mark.parametrize("kind", KINDS)
def test_matrices_with_no_values(shape, kind, tmp_path):
    kind(np.full(shape, np.nan)).save_binary(tmp_path / "matrix")
    opened = kind(tmp_path / "matrix")
    assert (opened.num_row(), opened.num_col(), opened.num_nonmissing()) == (*shape, 0)


def test_equal_matrices_give_equal_files(tmp_path):
    hb.QuantileDMatrix(X, Y).save_binary(tmp_path / "first")
    hb.ExtMemQuantileDMatrix(X, label=Y).save_binary(tmp_path / "second")
    assert (tmp_path / "first").read_bytes() == (tmp_path / "second").read_bytes()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_a_file_opens_under_a_smaller_limit_than_it_was_saved_with(kind, device, tmp_path):
    x, y = np.tile(X, (60, 1)), np.tile(Y, 60)
    kind(x, y).save_binary(tmp_path / "matrix")
    opened = hb.ExtMemQuantileDMatrix(tmp_path / "matrix", memory_limit=smallest_limit())
    assert str(tmp_path / "matrix") not in Path("/proc/self/maps").read_text()
    assert model_of(opened, device=device) == model_of(hb.DMatrix(x, y))
    with pytest.raises(XGBoostError, match=smallest_limit()):
        hb.ExtMemQuantileDMatrix(tmp_path / "matrix", memory_limit="1MB")


def test_arguments_given_with_a_file(tmp_path):
    raw, binned = tmp_path / "raw", tmp_path / "binned"
    hb.DMatrix(X, Y).save_binary(raw)
    fields = {"label": -Y, "weight": np.abs(X[:, 0])}
    matrix = hb.QuantileDMatrix(raw, max_bin=9, **fields)
    assert model_of(matrix, max_bin=9) == model_of(hb.DMatrix(X, **fields), max_bin=9)
    hb.QuantileDMatrix(raw, ref=matrix).save_binary(binned)
    cuts = hb.QuantileDMatrix(binned, ref=matrix).get_quantile_cut()[1]
    np.testing.assert_array_equal(cuts, matrix.get_quantile_cut()[1])
    with pytest.raises(XGBoostError, match="max_bin is 10, but .* 9"):
        hb.QuantileDMatrix(binned, max_bin=10)
    with pytest.raises(XGBoostError, match="other bins than ref"):
        hb.QuantileDMatrix(binned, ref=hb.QuantileDMatrix(X + 1, max_bin=9))


@EVERY_FIXTURE
def test_damage_is_refused_unless_it_lies_in_padding(fixture, tmp_path):
    content = fixture.read_bytes()
    hb.DMatrix(fixture).save_binary(tmp_path / "sound")
    path = tmp_path / "harmed"
    for length in [0, 15, 16, 24, *range(64, len(content), 251), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="harmed"):
            hb.DMatrix(path)
    for place in range(0, len(content), 53):
        path.write_bytes(content[:place] + bytes([content[place] ^ 0x41]) + content[place + 1 :])
        try:
            opened = hb.DMatrix(path)
        except ValueError as error:
            assert "harmed" in str(error)
        else:
            assert content[place] == 0
            opened.save_binary(tmp_path / "again")
            assert (tmp_path / "again").read_bytes() == (tmp_path / "sound").read_bytes()


def test_a_file_may_be_overwritten_while_in_use(tmp_path):
    path = tmp_path / "matrix"
    hb.QuantileDMatrix(X, Y).save_binary(path)
    opened = hb.DMatrix(path)
    path.write_bytes(b"gone")
    assert model_of(opened) == model_of(hb.DMatrix(X, Y))


def test_a_read_only_file_is_used_in_place(tmp_path):
    path = tmp_path / "matrix"
    hb.QuantileDMatrix(X, Y).save_binary(path)
    path.chmod(0o444)
    first = hb.DMatrix(path)
    assert str(path) in Path("/proc/self/maps").read_text()
    hb.QuantileDMatrix(-X, Y).save_binary(path)
    assert model_of(first) == model_of(hb.DMatrix(X, Y))
    path.chmod(0o444)
    second = hb.DMatrix(path)
    path.chmod(0o644)
    path.write_bytes(bytes(path.stat().st_size))
    with pytest.raises(OSError, match="matrix is damaged"):
        model_of(second)


@pytest.mark.parametrize("kind", KINDS)
def test_other_formats_are_refused_by_name(kind, tmp_path):
    xgboost = pytest.importorskip("xgboost")
    xgboost.DMatrix(X, Y).save_binary(tmp_path / "theirs.buffer")
    with pytest.raises(XGBoostError, match="theirs.buffer is one of XGBoost's"):
        kind(tmp_path / "theirs.buffer")
    (tmp_path / "later").write_bytes(b"HORNBEAM MATRIX\n\3" + bytes(999))
    with pytest.raises(XGBoostError, match="later has format version 3"):
        kind(tmp_path / "later")
