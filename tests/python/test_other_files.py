"""Loading a file that is not a model says what it is."""

import bz2
import gzip
import json
import lzma
import shutil

import pytest
from samples import X, Y

import hornbeam as hb


@pytest.fixture(scope="module")
def model():
    return hb.train({"max_depth": 2}, hb.DMatrix(X[:50], Y[:50]), 2)


def assert_named(path, kind):
    for source in (path, path.read_bytes()):
        with pytest.raises(ValueError, match=f"it is {kind}"):
            hb.Booster(model_file=source)


@pytest.mark.parametrize("dump_format", ["text", "json", "dot"])
def test_dumps(model, dump_format, tmp_path):
    path = tmp_path / "model.json"
    model.dump_model(path, dump_format=dump_format)
    assert_named(path, "a dump of trees.*save_model")
    trees = model.get_dump(dump_format=dump_format)
    for text in (trees[0], json.dumps(trees)):
        path.write_text(text)
        assert_named(path, "a dump of trees")


def test_our_other_files(model, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(model.save_config())
    assert_named(path, "a configuration.*load_config")
    hb.DMatrix(X[:50]).save_binary(path)
    assert_named(path, "a saved matrix")
    model.to_onnx(path)
    assert_named(path, "an ONNX graph")


def test_packed_models(model, tmp_path):
    path, content = tmp_path / "model.json", bytes(model.save_raw("json"))
    for name, library in {"gzip": gzip, "bzip2": bz2, "xz": lzma}.items():
        path.write_bytes(library.compress(content))
        assert_named(path, f"compressed with {name}")
    path.write_text(content.decode(), "utf-16")
    assert_named(path, "text in UTF-16")
    shutil.move(shutil.make_archive(tmp_path / "model", "zip", tmp_path, path.name), path)
    assert_named(path, "a zip archive")


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b'{"name": "tree", "tree_info": [{"tree_index": 0}]}', "a dump of a LightGBM model"),
        (b"CBM1\x10\0\0\0", "in CatBoost's binary format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
        (b"\n<!DOCTYPE html>", "HTML or XML"),
        (b"[1, 2]", "a list"),
    ],
)
def test_other_programs_files(content, kind, tmp_path):
    (tmp_path / "model").write_bytes(content)
    assert_named(tmp_path / "model", kind)
