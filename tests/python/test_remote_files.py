"""Data and models at URLs, on a server that the tests start on loopback."""

import gzip
import os
import pickle
import re
import shutil
import tempfile
import traceback
from pathlib import Path

import numpy as np
import object_store
import pandas as pd
import pytest
from clusters import model_bytes, slow, table
from object_store import KEY, SECRET
from sklearn.base import clone

import hornbeam as hb
from hornbeam._base.files import write_atomically
from hornbeam._base.urls import Url, located
from hornbeam._cluster.recovery import Recovery, checkpoint_in
from hornbeam._io.files import find_files

PLAIN = "--label y --rounds 3"


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    """Works in a folder whose subfolder `bucket` is served."""
    monkeypatch.chdir(tmp_path)
    for name in ("bucket/parts", "scratch"):
        Path(name).mkdir(parents=True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "scratch"))
    frame, y = table(600)
    frame = frame.assign(y=y, half=np.arange(600) // 300)
    frame.to_csv("bucket/all rows #1.csv", index=False)
    frame.to_csv("bucket/all.csv.zip", index=False)
    frame.to_parquet("bucket/by", partition_cols="half")
    for part in range(3):
        frame[part::3].to_parquet(f"bucket/parts/{part}.parquet", index=False, row_group_size=70)
    Path("bucket/0.parquet.gz").write_bytes(gzip.compress(content("bucket/parts/0.parquet")))
    with object_store.serving(tmp_path) as served:
        yield served


def content(path):
    return Path(path).read_bytes()


def small_model(rounds=2):
    return hb.train({}, hb.DMatrix(np.eye(3), [0, 1, 2]), rounds)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("parts/*.parquet", ""),
        ("parts/*.parquet", "--memory-limit 400MB"),
        ("by/", ""),
        ("all rows #1.csv", ""),
        ("all.csv.zip", ""),
        ("0.parquet.gz", ""),
    ],
)
def test_remote_files_give_the_model_of_local_ones(run, name, options):
    run(f"train {PLAIN} {options} --model local.json", f"bucket/{name}")
    run(f"train {PLAIN} {options} --model s3://bucket/models/m.json", f"s3://bucket/{name}")
    assert content("bucket/models/m.json") == content("local.json")
    assert os.listdir("scratch") == []


def test_a_file_is_fetched_once_however_many_passes_read_it(run, store):
    run(f"train s3://bucket/parts/*.parquet {PLAIN} --memory-limit 400MB --model m.ubj")
    assert store.bytes_sent == sum(path.stat().st_size for path in Path("bucket/parts").iterdir())


def test_the_other_commands_read_and_write_urls(run):
    run(f"train bucket/parts {PLAIN} --model bucket/m.ubj")
    run("predict bucket/m.ubj bucket/parts --output local.csv")
    run("predict s3://bucket/m.ubj s3://bucket/parts --output s3://bucket/p.csv.gz")
    assert gzip.decompress(content("bucket/p.csv.gz")) == content("local.csv")
    run("explain s3://bucket/m.ubj s3://bucket/parts --output s3://bucket/shap.parquet")
    assert len(pd.read_parquet("bucket/shap.parquet")) == 600
    for command in ("evaluate {0}bucket/m.ubj {0}bucket/parts", "inspect {0}bucket/m.ubj"):
        assert run(command.format("s3://")) == run(command.format(""))


def test_python_reads_and_writes_urls():
    def trained(matrix):
        return model_bytes(hb.train({}, matrix, 2))

    local, remote = (
        hb.ExtMemQuantileDMatrix(f"{start}bucket/parts/?.parquet", label="y")
        for start in ("", "s3://")
    )
    assert trained(remote) == trained(local)
    remote.save_binary("s3://bucket/saved.matrix")
    assert trained(hb.ExtMemQuantileDMatrix("s3://bucket/saved.matrix")) == trained(local)
    Path("bucket/rows.txt").write_text("1 0:0.5 3:2\n0 1:1.5\n")
    assert trained(hb.DMatrix("s3://bucket/rows.txt?format=libsvm")) == trained(
        hb.DMatrix("bucket/rows.txt?format=libsvm")
    )
    model = hb.XGBClassifier(n_estimators=2).fit(np.eye(4), list("abab"))
    model.save_model("s3://bucket/m.hbm")
    model.save_model("m.hbm")
    assert content("bucket/m.hbm") == content("m.hbm")
    loaded = hb.XGBClassifier()
    loaded.load_model("s3://bucket/m.hbm")
    assert list(loaded.classes_) == ["a", "b"]
    loaded.get_booster().dump_model("s3://bucket/dump.txt")
    assert content("bucket/dump.txt").startswith(b"booster[0]")
    assert os.listdir("scratch") == []


def test_other_kinds_of_url(store, tmp_path):
    expected = small_model()
    expected.save_model("bucket/m.ubj")
    for url in (
        f"gs://anonymous@bucket/m.ubj?endpoint_override={store.address}&scheme=http",
        f"{store.endpoint}/web/bucket/m.ubj?signature=a%2Fb",
        (tmp_path / "bucket/m.ubj").as_uri(),
    ):
        assert model_bytes(hb.Booster(model_file=url)) == model_bytes(expected)


def test_fsspec_serves_the_remaining_kinds(run):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    memory.put("bucket/parts", "/hornbeam/parts", recursive=True)
    run(f"train memory://hornbeam/parts/*.parquet {PLAIN} --model memory://hornbeam/m.ubj")
    run(f"train bucket/parts {PLAIN} --model m.ubj")
    assert memory.cat("/hornbeam/m.ubj") == content("m.ubj")
    assert sorted(memory.ls("/hornbeam", detail=False)) == ["/hornbeam/m.ubj", "/hornbeam/parts"]
    memory.rm("/hornbeam", recursive=True)


@pytest.mark.parametrize(
    "pattern", ["*", "**/*.parquet", "by/half=?/*", "*/[01].*", "b*/**", "*/", "by/**"]
)
def test_patterns_match_as_they_do_locally(pattern):
    shutil.copy("bucket/parts/0.parquet", "bucket/parts/.hidden.parquet")
    local = sorted(f"s3://{Path(path).as_posix()}" for path in find_files([f"bucket/{pattern}"]))
    assert find_files([f"s3://bucket/{pattern}"]) == local


@pytest.mark.parametrize(
    ("data", "model", "message"),
    [
        ("s3://bucket/absent.csv", "m", "s3://bucket/absent.csv: No such file"),
        ("s3://bucket/*.absent", "m", "s3://bucket/*.absent: No file matches"),
        ("{web}/absent.csv", "m", "absent.csv: HTTP Error 404"),
        ("nowhere://bucket/a.csv", "m", "nowhere"),
        ("bucket/parts", "s3://absent/m", "there is no bucket 'absent'"),
        ("bucket/parts", "s3://bucket/parts", "it is a folder"),
        ("bucket/parts", "{web}/m", "can only be downloaded"),
        ("s3://bucket/parts/*", "s3://bucket/parts/1.parquet", "also an input"),
        ("s3://bucket/parts/", "s3://bucket/parts/1.parquet", "also an input"),
        ("bucket/parts", "bucket/parts/1.parquet", "also an input"),
        ("s3://bucket/all.csv.zip", "s3://bucket/all.csv.zip/", "it is a folder"),
        ("bucket/parts", "s3://bucket/models/", "it is a folder"),
    ],
)
def test_bad_urls_are_refused_before_training(run, store, data, model, message):
    command = f"train {data} {PLAIN} --model {model}".format(web=f"{store.endpoint}/web/bucket")
    printed = run(command, status=1)
    assert message in printed and "Training" not in printed


@pytest.mark.parametrize(
    ("start", "is_retried"),
    [("s3://", False), ("{}/web/", False), pytest.param("s3://", True, marks=slow)],
)
def test_a_broken_download_is_an_error(run, store, start, is_retried):
    url = start.format(store.endpoint) + "bucket/all rows #1.csv"
    Path("m.ubj").write_text("earlier")
    store.breaks = lambda request: True
    store.refuses = lambda request: store.bytes_sent > 0 and not is_retried
    assert f"cannot read {url}" in run(f"train {PLAIN} --model m.ubj", url, status=1)
    assert content("m.ubj") == b"earlier" and os.listdir("scratch") == []


def test_a_download_that_breaks_once_is_repeated(store):
    small_model().save_model("bucket/m.ubj")
    faults = [True]
    store.breaks = lambda request: faults and faults.pop()
    assert hb.Booster(model_file="s3://bucket/m.ubj").num_boosted_rounds() == 2 and not faults


def test_a_file_that_is_replaced_during_its_download_is_an_error(run, store):
    store.breaks = lambda request: os.utime("bucket/all.csv.zip", (0, 0))
    assert "it changed" in run(f"train s3://bucket/all.csv.zip {PLAIN} --model m", status=1)


def test_a_broken_upload_keeps_the_old_file_and_the_new_one(run, store):
    run(f"train bucket/parts {PLAIN} --model expected.ubj")
    Path("bucket/m.ubj").write_text("earlier")
    store.refuses = lambda request: request.command == "PUT"
    printed = run(f"train bucket/parts {PLAIN} --model s3://bucket/m.ubj", status=1)
    kept = re.search("cannot write s3://bucket/m.ubj: .*kept as (.*)", printed)[1]
    assert content("bucket/m.ubj") == b"earlier" and content(kept) == content("expected.ubj")


@pytest.mark.parametrize("broken_part", ["2", "3"])
def test_an_upload_in_parts_is_whole_or_absent(store, broken_part):
    large = np.random.default_rng(0).bytes(25 << 20)
    store.refuses = lambda request: request.query.get("partNumber") == broken_part
    with pytest.raises(OSError, match="cannot write s3://bucket/large"):
        write_atomically("s3://bucket/large", large)
    assert not Path("bucket/large").exists()
    store.refuses = lambda request: False
    write_atomically("s3://bucket/large", large)
    assert content("bucket/large") == large


def test_credentials_reach_no_message_and_no_model(run, store, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "NOTTHEKEY")
    good, bad = f"s3://{KEY}:{SECRET}@bucket", f"s3://{KEY}X:{SECRET}@bucket"
    signed = f"http://{KEY}:{SECRET}@{store.address}/web/bucket/absent?signature={SECRET}"
    Path("bucket/damaged.ubj").write_text("no model")
    shown = run(f"train {good}/parts/* {PLAIN} --model {good}/m.json")
    assert "Saved s3://bucket/m.json" in shown
    shown += Path("bucket/m.json").read_text()
    for command, status in [
        (f"train {bad}/parts {PLAIN} --model m", 1),
        (f"train {good}/parts --label absent --model m", 1),
        (f"train {good}/parts?secret={SECRET} {PLAIN} --model m", 1),
        (f"train {signed} {PLAIN} --model m", 1),
        (f"predict {good}/m.json {good}/parts --output {bad}/p.csv", 1),
        (f"inspect {good}/m.json {good}/m.json", 2),
    ]:
        shown += run(command, status=status)
    shown += run("inspect m", signed.replace("absent", "my file"), status=2)
    for fails in (hb.DMatrix, hb.ExtMemQuantileDMatrix, hb.Booster().load_model):
        for url in (f"{good}/damaged.ubj", f"{bad}/m.json", signed):
            with pytest.raises((OSError, ValueError), match="bucket/") as failure:
                fails(url)
            shown += "".join(traceback.format_exception(failure.value))
    assert KEY not in shown and SECRET not in shown


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("s3://key:a/b+c@bucket/a.csv?region=r", "s3://bucket/a.csv"),
        ("s3://key:12/c@bucket/a.csv", "s3://bucket/a.csv"),
        ("S3://key:12/c@d@bucket/a@b.csv", "s3://bucket/a@b.csv"),
        ("http://me:p@ss@host/a.csv", "http://host/a.csv"),
        ("https://token@host:8/a@b.csv?x", "https://host:8/a@b.csv"),
        ("http://host:8/a@b.csv", "http://host:8/a@b.csv"),
        ("s3://bucket/day=?/me@x:1.csv", "s3://bucket/day=?/me@x:1.csv"),
    ],
)
def test_a_url_shows_only_its_place(text, shown):
    url = located(text)
    copy = pickle.loads(pickle.dumps(url))
    assert isinstance(copy, Url) and url == copy == shown and vars(copy) == vars(url)


def test_a_clusters_checkpoint_may_be_remote():
    checkpoint = checkpoint_in("s3://bucket/jobs/", 1)
    assert checkpoint.read() is None
    checkpoint.write(small_model(), [])
    assert checkpoint.read().num_boosted_rounds() == 2 and len(os.listdir("bucket/jobs")) == 1
    checkpoint.remove()
    checkpoint.remove()
    assert os.listdir("bucket/jobs") == []


def test_a_refused_checkpoint_ends_a_job_only_if_it_is_the_first(store):
    data, checkpoint = hb.DMatrix(np.eye(3), [0, 1, 2]), checkpoint_in("s3://bucket/jobs/", 2)
    store.refuses = lambda request: (
        request.command in ("PUT", "POST") and Path("bucket/jobs").exists()
    )
    with pytest.warns(UserWarning, match="the earlier checkpoint stays"):
        model = hb.train({}, data, 5, callbacks=[Recovery(checkpoint, lambda: False)])
    assert model_bytes(model) == model_bytes(small_model(5))
    recovery = Recovery(checkpoint_in("s3://bucket/others/", 2), lambda: False)
    with pytest.raises(OSError, match="cannot write s3://bucket/others"):
        hb.train({}, data, 5, callbacks=[recovery])
    store.refuses = lambda request: False
    assert checkpoint.read().num_boosted_rounds() == 2


@pytest.mark.parametrize("start", ["", "s3://"])
@pytest.mark.parametrize(("pattern", "rows"), [("**", 600), ("**/*", 600), ("*/", 200)])
def test_a_pattern_gives_each_row_once(start, pattern, rows):
    Path("bucket/parts/more").mkdir()
    shutil.move("bucket/parts/2.parquet", "bucket/parts/more")
    assert hb.ExtMemQuantileDMatrix(f"{start}bucket/parts/{pattern}", label="y").num_row() == rows


def test_a_url_keeps_its_own_query_before_the_format():
    Path("bucket/rows.txt").write_text("1 1:2\n0 2:1\n")
    url = "s3://bucket/rows.txt?region=us-east-1&format=libsvm"
    assert hb.DMatrix(f"{url}&indexing_mode=1").num_col() == 2
    with pytest.raises(ValueError, match="not one of indexing_mode"):
        hb.DMatrix(f"{url}&indexing=1")


def test_a_part_that_was_not_asked_for_is_an_error(store, monkeypatch):
    start = object_store.Handler.start
    monkeypatch.setattr(
        object_store.Handler, "start", lambda self, _, *rest: start(self, 206, *rest)
    )
    with pytest.raises(OSError, match="only a part"):
        hb.ExtMemQuantileDMatrix(f"{store.endpoint}/web/bucket/parts/0.parquet", label="y")


@pytest.mark.parametrize(
    "call",
    [
        hb.callback.TrainingCheckPoint,
        lambda url: small_model().get_dump(fmap=url),
        lambda url: small_model().save_model(Path(url)),
        lambda url: hb.ExtMemQuantileDMatrix(Path(url), label="y"),
        lambda url: hb.ExtMemQuantileDMatrix("bucket/parts", label="y", cache_dir=url),
    ],
)
def test_a_url_is_never_taken_for_a_local_path(call):
    with pytest.raises(ValueError, match=r"local path|as a string") as failure:
        call(f"s3://{KEY}:{SECRET}@bucket/place")
    assert SECRET not in str(failure.value) and sorted(os.listdir()) == ["bucket", "scratch"]


def test_a_dask_estimator_shows_and_stores_no_credentials():
    estimators = pytest.importorskip("hornbeam.dask")
    given = estimators.DaskXGBRegressor(checkpoint_dir=f"s3://{KEY}:{SECRET}@bucket/jobs")
    model = clone(given)
    assert model.checkpoint_dir.user == f"{KEY}:{SECRET}"
    model.load_model(small_model().save_raw())
    assert SECRET not in repr(given) and SECRET.encode() not in pickle.dumps(model)
