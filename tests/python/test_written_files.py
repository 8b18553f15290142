"""Every writer keeps a file's permissions and the links to it."""

import os
import stat
import struct
import tempfile
from pathlib import Path

import pytest
from samples import X, Y

import hornbeam as hb
from hornbeam._base.files import replacing
from hornbeam._cluster.recovery import Checkpoint

ACCESS_LIST, DEFAULT_LIST = "system.posix_acl_access", "system.posix_acl_default"
NOBODY = 65534


def small_model():
    return hb.train({}, hb.DMatrix(X[:50], Y[:50]), 1)


def checkpoint(as_pickle):
    saver = hb.callback.TrainingCheckPoint(".", name="out", as_pickle=as_pickle, interval=1)
    hb.train({}, hb.DMatrix(X[:50], Y[:50]), 2, callbacks=[saver])


def command(line):
    def write(name, run):
        Path("rows.csv").write_text("x\n1\n2\n")
        hb.train({}, hb.DMatrix(X[:50, :1], Y[:50], feature_names=["x"]), 2).save_model(
            "given.json"
        )
        run(line, name)

    return write


WRITERS = {
    "out.json": lambda name, run: small_model().save_model(name),
    "out.txt": lambda name, run: small_model().dump_model(name),
    "out.onnx": lambda name, run: small_model().to_onnx(name),
    "out.bin": lambda name, run: hb.DMatrix(X[:50]).save_binary(name),
    "out_1.ubj": lambda name, run: checkpoint(as_pickle=False),
    "out_1.pkl": lambda name, run: checkpoint(as_pickle=True),
    "out.csv": command("predict given.json rows.csv --output"),
    "out.csv.gz": command("predict given.json rows.csv --output"),
    "out.parquet": command("explain given.json rows.csv --output"),
    "out.svg": command("inspect given.json --plot-importance"),
}


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def replace(path):
    with replacing(path) as file:
        file.write(b"new")


@pytest.mark.parametrize("name", WRITERS)
def test_a_private_file_behind_a_link_stays_private(name, run):
    kept = Path("kept")
    kept.touch(0o600)
    os.symlink(kept, name)
    WRITERS[name](name, run)
    assert os.path.islink(name) and kept.stat().st_size > 0 and mode_of(kept) == 0o600


@pytest.mark.parametrize("name", ["out.json", "out.txt"])
def test_a_link_to_a_new_file_is_followed(name, run):
    os.mkdir("releases")
    os.symlink("next", "releases/latest")
    os.symlink("releases/latest", name)
    WRITERS[name](name, run)
    assert os.path.islink(name) and mode_of("releases/next") == 0o644


def test_a_loop_of_links_is_an_error():
    os.symlink("loop", "loop")
    with pytest.raises(OSError, match="cannot write loop"):
        replace("loop")


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o666])
def test_new_content_is_private_until_it_takes_the_files_place(mode):
    Path("out").touch()
    os.chmod("out", mode)
    with replacing("out") as file:
        assert mode_of(file.fileno()) == 0o600
    assert mode_of("out") == mode


def test_a_failure_leaves_only_the_old_file():
    Path("out").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing("out") as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert os.listdir() == ["out"] and Path("out").read_text() == "old"


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_and_the_group_are_kept():
    Path("out").touch(0o640)
    os.chown("out", NOBODY, NOBODY)
    replace("out")
    assert (os.stat("out").st_uid, os.stat("out").st_gid, mode_of("out")) == (NOBODY, NOBODY, 0o640)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_a_group_that_cannot_be_kept_hands_no_rights_to_another():
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders admit no other user
        os.chmod(folder, 0o777)
        path = Path(folder, "out")
        path.touch(0o640)
        os.chown(path, NOBODY, NOBODY)
        os.seteuid(NOBODY)
        try:
            replace(path)
        finally:
            os.seteuid(0)
        assert path.stat().st_gid != NOBODY and mode_of(path) == 0o600


def admit_one_reader(path, attribute):
    """Linux's encoding of: user::rw-, user:nobody:r--, group::---, mask::r--, other::---."""
    entries = [(1, 6, -1), (2, 4, NOBODY), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(path, attribute, packed)
    except OSError:
        pytest.skip("the file system has no access control lists")
    return packed


def test_an_access_control_list_is_kept_and_none_is_gained():
    Path("listed").touch()
    Path("plain").touch(0o640)
    listed = admit_one_reader("listed", ACCESS_LIST)
    replace("listed")
    assert os.getxattr("listed", ACCESS_LIST) == listed
    admit_one_reader(".", DEFAULT_LIST)
    replace("plain")
    assert ACCESS_LIST not in os.listxattr("plain") and mode_of("plain") == 0o640


def test_a_clusters_checkpoint_is_private():
    saved = Checkpoint(Path("shared/job.ubj"), 1)
    saved.write(small_model(), [])
    assert mode_of(saved.path) == 0o600 and saved.read().num_boosted_rounds() == 1
