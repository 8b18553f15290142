"""Matrices that keep their rows on the disk. test_same_bytes.py trains every feature on them."""

import functools
import itertools
import os
import resource
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import Batches, cut, limit_named_by, smallest_limit
from environments import pages_of
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import X, Y

import hornbeam as hb
from hornbeam._base.sizes import parse_size
from hornbeam.core import XGBoostError

PAGED = pytest.mark.parametrize("kind", [hb.ExtMemQuantileDMatrix, hb.DMatrix])
ITERATED = pytest.mark.parametrize(
    "kind", [hb.ExtMemQuantileDMatrix, hb.DMatrix, hb.QuantileDMatrix]
)
SPARSE = scipy.sparse.random(len(X), 200, 0.03, format="csr", random_state=1, dtype=np.float32)
GAPS = np.where(SPARSE.toarray() > 0, SPARSE.toarray(), np.nan)


def model_of(matrix, rounds=3, **params):
    return hb.train(params, matrix, rounds).save_raw()


def caches_in(folder):
    """The process's open files there, as names that can be opened."""
    links = [Path("/proc/self/fd", number) for number in os.listdir("/proc/self/fd")]
    return [link for link in links if os.path.realpath(link).startswith(f"{folder}/")]


def assert_nothing_left(folder):
    assert not os.listdir(folder)
    assert not caches_in(folder)
    assert f"{folder}/" not in Path("/proc/self/maps").read_text()


def run_script(script, *arguments):
    command = [sys.executable, "-c", textwrap.dedent(script), *map(str, arguments)]
    path = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    environment = {**os.environ, "PYTHONPATH": path}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("2GB", 2 * 10**9),
        ("512MiB", 2**29),
        ("1.5 k", 1500),
        ("77", 77),
        (77, 77),
        (2e9, 2 * 10**9),
    ],
)
def test_sizes(text, size):
    assert parse_size(text) == size


@pytest.mark.parametrize("size", ["", "GB", "-1GB", "2 parsecs", "0", 0, True, np.nan, 2**70, [1]])
def test_bad_sizes_name_their_keyword(size):
    with pytest.raises(XGBoostError, match="device_memory_limit must be"):
        hb.ExtMemQuantileDMatrix(X, device_memory_limit=size)


@PAGED
@settings(max_examples=12, deadline=None, derandomize=True)
@given(
    cuts=st.lists(st.integers(0, 400), max_size=6),
    page_rows=st.integers(7, 500),
    sparse=st.booleans(),
)
def test_any_batches_and_pages_give_the_same_rows_and_model(kind, cuts, page_rows, sparse):
    x, y = (SPARSE if sparse else X)[:400], Y[:400]
    bounds = [0, *sorted(cuts), 400]
    parts = [{"data": x[a:b], "label": y[a:b]} for a, b in itertools.pairwise(bounds)]
    in_memory = (hb.DMatrix if kind is hb.DMatrix else hb.QuantileDMatrix)(x, y)
    with pages_of(page_rows):
        matrix = kind(Batches(parts))
        assert model_of(matrix) == model_of(in_memory)
    assert (matrix.get_data() != in_memory.get_data()).nnz == 0
    assert matrix.num_nonmissing() == (x.nnz if sparse else x.size)
    np.testing.assert_array_equal(matrix.get_label(), y)


@PAGED
def test_batches_of_one_row_and_no_rows_at_all(kind):
    fields = {"label": np.column_stack([Y, -Y])[:300], "weight": np.abs(Y[:300])}
    matrix = kind(cut(1, data=X[:300], **fields))
    assert model_of(matrix) == model_of(hb.DMatrix(X[:300], **fields))
    empty = kind(Batches([{"data": X[:0]}]))
    assert hb.train({}, hb.DMatrix(X, Y), 1).predict(empty).shape == (0,)


@PAGED
def test_dictionaries_that_differ_between_batches(kind):
    towns = np.array(["z", "m", "a", "q", "b", "c"])[np.sort(np.arange(len(Y)) % 6)]
    frame = pd.DataFrame({"x": X[:, 0], "town": towns})
    label = Y + np.isin(towns, ["m", "b"])
    matrix = kind(cut(700, data=frame, label=label))
    assert model_of(matrix) == model_of(hb.DMatrix(frame, label))


@PAGED
def test_sparse_rows_of_very_uneven_length(kind, device):
    random = np.random.default_rng(0)
    short = scipy.sparse.random(60_000, 1500, 1e-3, format="csr", random_state=random)
    x = scipy.sparse.vstack([short, random.integers(1, 4, (1000, 1500)), short], format="csr")
    y = random.standard_normal(x.shape[0])
    bins = {"max_bin": 8} if kind is hb.ExtMemQuantileDMatrix else {}
    matrix = kind(Batches([{"data": x, "label": y}]), memory_limit=smallest_limit(), **bins)
    params = {"max_bin": 8, "max_depth": 3, "rounds": 1}
    assert model_of(matrix, device=device, **params) == model_of(hb.DMatrix(x, y), **params)


@functools.cache
def many_rows():
    random = np.random.default_rng(3)
    x = random.standard_normal((1_200_000, 3), dtype=np.float32)
    y = x[:, 0] * x[:, 1] + random.standard_normal(len(x), dtype=np.float32) > 0
    return {"data": x, "label": y.astype(np.float32), "qid": np.arange(len(x)) // 6}


@pytest.mark.parametrize(
    ("rows", "params"),
    [
        (900_000, {"objective": "binary:logistic", "eval_metric": "auc", "eta": 3, "max_depth": 3}),
        (300_000, {"objective": "rank:ndcg", "grow_policy": "lossguide", "max_leaves": 6}),
    ],
    ids=["auc", "ranking"],
)
def test_what_is_kept_per_row_pages_too(rows, params, device, tmp_path):
    arrays = {n: a for n, a in many_rows().items() if n != "qid" or "rank" in params["objective"]}
    first = {name: values[:rows] for name, values in arrays.items()}
    rest = {name: values[-rows // 3 :] for name, values in arrays.items()}
    spilled = []

    class Watch(hb.callback.TrainingCallback):
        def after_iteration(self, model, epoch, evals_log):
            maps = Path("/proc/self/maps").read_text().splitlines()
            spilled.extend(line for line in maps if "rw-s" in line and str(tmp_path) in line)

    def fit(training, held_out, **more):
        history = {}
        model = hb.train(
            params | more,
            training,
            3,
            evals=[(held_out, "held out")],
            early_stopping_rounds=1,
            callbacks=[Watch()],
            evals_result=history,
            verbose_eval=False,
        )
        return model.save_raw(), history, model.predict(held_out).tobytes()

    limits = {"memory_limit": smallest_limit()}
    if device == "cuda":
        limits = {"memory_limit": "1GB", "device_memory_limit": "64MiB"}
    training = hb.ExtMemQuantileDMatrix(cut(100_001, **first), cache_dir=tmp_path, **limits)
    held_out = hb.ExtMemQuantileDMatrix(cut(70_000, **rest), ref=training)
    assert fit(training, held_out, device=device) == fit(hb.DMatrix(**first), hb.DMatrix(**rest))
    assert spilled or device == "cuda"
    del training, held_out
    assert_nothing_left(tmp_path)


@pytest.mark.gpu
@pytest.mark.parametrize("host_limit", ["300MiB", "2GB"], ids=["partly pinned", "all pinned"])
def test_pages_stream_to_a_gpu_that_has_no_room_for_them(host_limit):
    x = np.random.default_rng(0).standard_normal((1_000_000, 120), dtype=np.float32)
    x[:, 80:][x[:, 80:] < 1.5] = np.nan
    y = x[:, 0] * x[:, 50] + np.isnan(x[:, 100])
    limits = {"memory_limit": host_limit, "device_memory_limit": "64MiB"}
    paged = hb.ExtMemQuantileDMatrix(cut(300_000, data=x, label=y), **limits)
    for share in (0.05, 1):
        params = {"device": "cuda", "colsample_bytree": share, "subsample": 0.9}
        assert model_of(paged, 3, **params) == model_of(hb.QuantileDMatrix(x, y), 3, **params)


@pytest.mark.parametrize(
    ("kind", "case"),
    [
        ("DMatrix", "plain"),
        ("DMatrix", "gaps"),
        *(
            ("ExtMemQuantileDMatrix", case)
            for case in ("plain", "huge pages", "classes", "vector leaves", "wide", "ranking")
        ),
    ],
)
def test_peak_memory_stays_inside_the_limit(kind, case, tmp_path):
    script = """
        import re, sys
        import numpy as np, hornbeam as hb
        from batches import Batches

        def status(name):
            return int(re.search(name + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024

        kind, case, limit, folder = sys.argv[1:]
        shapes = {"plain": (50_000, 30), "huge pages": (120_000, 8), "wide": (1000, 900)}
        shape = shapes.get(case, (4000, 8) if case == "classes" else (15_000, 30))
        x = np.random.default_rng(0).standard_normal(shape, dtype=np.float32)
        batch = {"data": x, "label": x[:, 0] > x[:, 1], "weight": np.abs(x[:, 2])}
        params = {"objective": "binary:logistic", "max_depth": 2}
        if case == "vector leaves":
            batch["label"] = x[:, :12] > 0
            params |= {"multi_strategy": "multi_output_tree", "subsample": 0.5}
        if case == "classes":
            batch["label"] = np.arange(len(x)) % 70
            params = {"objective": "multi:softprob", "num_class": 70, "max_depth": 1}
        if case == "gaps":
            x[:, 3:][x[:, 3:] < 0.2] = np.nan
        if case == "ranking":
            batch |= {"weight": None, "group": np.full(len(x) // 20, 20)}
            params["objective"] = "rank:ndcg"
        open("/proc/self/clear_refs", "w").write("5")
        before = status("VmRSS")
        matrix = getattr(hb, kind)(Batches([batch] * 60), memory_limit=limit, cache_dir=folder)
        hb.train(params, matrix, 1, evals=[(matrix, "all")], verbose_eval=False)
        print(status("VmHWM") - before)
    """
    if not os.path.exists("/proc/self/clear_refs"):
        pytest.skip("this system does not report peak memory")
    limit = parse_size(smallest_limit()) + (case in ("huge pages", "classes")) * 32 * 2**20
    result = run_script(script, kind, case, limit, tmp_path)
    assert result.returncode == 0, result.stderr
    assert 0 < int(result.stdout) < limit


@pytest.mark.parametrize("data", ["dense", "sparse", "categorical"])
def test_the_smallest_limit_that_a_refusal_names_works(data):
    random = np.random.default_rng(0)
    batch = {"data": random.standard_normal((300, 1500)), "label": Y[:300]}
    if data == "sparse":
        batch["data"] = scipy.sparse.csr_matrix(batch["data"])
    if data == "categorical":
        batch |= {"data": random.integers(0, 200_000, (300, 2)), "feature_types": ["c", "c"]}
    batches = Batches([batch])
    limit = limit_named_by(lambda: hb.ExtMemQuantileDMatrix(batches, memory_limit="1MB"))
    assert batches.passes == 1
    assert parse_size(limit) > parse_size(smallest_limit())
    matrix = hb.ExtMemQuantileDMatrix(batches, memory_limit=limit)
    assert model_of(matrix, 1, max_depth=2) == model_of(hb.DMatrix(**batch), 1, max_depth=2)
    with pytest.raises(XGBoostError, match=limit):
        hb.ExtMemQuantileDMatrix(batches, memory_limit=parse_size(limit) - 2**20)


def test_what_an_iterator_reserves_is_part_of_the_limit():
    batches = cut(1000, data=X)
    batches._reserved_bytes = 10 * 2**20
    limit = limit_named_by(lambda: hb.ExtMemQuantileDMatrix(batches, memory_limit=1))
    assert parse_size(limit) == parse_size(smallest_limit()) + 10 * 2**20


def test_the_number_of_passes():
    training, held_out, raw = (cut(1000, data=X, label=Y) for _ in range(3))
    hb.ExtMemQuantileDMatrix(held_out, ref=hb.ExtMemQuantileDMatrix(training))
    model_of(hb.DMatrix(raw))
    assert (training.passes, held_out.passes, raw.passes) == (2, 2, 2)


@pytest.mark.parametrize("case", ["plain", "weights", "zero weights", "frame", "sparse", "wide"])
def test_rows_that_the_first_pass_keeps_give_the_same_bins(case):
    random = np.random.default_rng(0)
    shape = (20_000, 200) if case == "wide" else (150_000, 3)
    batch = {"data": random.standard_normal(shape, dtype=np.float32)}
    if "weights" in case:
        batch["weight"] = random.integers(case == "weights", 9, shape[0])
    if case == "frame":
        towns = np.where(batch["data"][:, 0] > 1, None, np.repeat(list("qzamb"), 30_000))
        batch["data"] = pd.DataFrame(batch["data"]).assign(town=towns)
    if case == "sparse":
        batch["data"] = scipy.sparse.csr_matrix(np.maximum(batch["data"], 0))
    batches = cut(7001, **batch)
    paged = hb.ExtMemQuantileDMatrix(batches, memory_limit=smallest_limit())
    np.testing.assert_equal(
        paged.get_quantile_cut(), hb.QuantileDMatrix(**batch).get_quantile_cut()
    )
    assert batches.passes == (3 if case == "zero weights" else 2)


@pytest.mark.parametrize("x", [X, SPARSE, GAPS], ids=["dense", "sparse", "gaps"])
def test_raw_pages_are_binned_again_predicted_on_and_sliced(x, device):
    in_memory = hb.DMatrix(x, Y)
    with pages_of(450):
        matrix = hb.DMatrix(cut(700, data=x, label=Y))
    for max_bin in (16, 300):
        assert model_of(matrix, max_bin=max_bin, device=device) == model_of(
            in_memory, max_bin=max_bin
        )
    model = hb.train({"device": device}, in_memory, 3)
    for options in ({}, {"pred_leaf": True}):
        expected = model.predict(in_memory, **options)
        np.testing.assert_array_equal(model.predict(matrix, **options), expected)
    rows = np.random.default_rng(0).integers(0, len(Y), 500)
    assert model_of(matrix.slice(rows)) == model_of(in_memory.slice(rows))


def test_missing_values_take_no_room_in_raw_pages(tmp_path):
    frame = pd.DataFrame(GAPS).add_prefix("x").assign(town=np.resize(["b", None, "a"], len(Y)))
    frame.iloc[:500, :200] = np.tile(X[:500], 40)
    with pages_of(500):
        matrix = hb.DMatrix(cut(700, data=frame, label=Y), cache_dir=tmp_path)
    (cache,) = caches_in(tmp_path)
    present = frame[500:].count().sum()
    assert cache.stat().st_size < 4 * frame[:500].size + 8 * (present + len(Y)) + 4096
    reordered = frame[frame.columns[::-1]].assign(town=np.resize(["c", "b", "a", None], len(Y)))
    model = hb.train({}, hb.DMatrix(reordered, Y + (reordered["town"] == "b")), 3)
    np.testing.assert_array_equal(model.predict(matrix), model.predict(hb.DMatrix(frame)))


@PAGED
def test_paged_and_other_matrices_mix(kind, tmp_path):
    paged = kind(cut(700, data=X, label=Y), cache_dir=tmp_path)
    paged.set_info(base_margin=X[:, 0])
    in_memory = hb.DMatrix(X, Y, base_margin=X[:, 0])
    binned = hb.QuantileDMatrix(X, Y, base_margin=X[:, 0], ref=paged)
    for training in (paged, in_memory):
        history = {}
        evals = [(paged, "paged"), (in_memory, "raw"), (binned, "binned")]
        model = hb.train({}, training, 3, evals=evals, evals_result=history, verbose_eval=False)
        assert history["paged"] == history["raw"] == history["binned"]
    predicted = model.predict(paged)
    del paged, evals
    assert_nothing_left(tmp_path)
    np.testing.assert_array_equal(predicted, model.predict(in_memory))


@pytest.mark.parametrize("suffix", ["parquet", "csv"])
def test_files_need_no_iterator(suffix, tmp_path):
    frame = pd.DataFrame(np.round(X * 8), columns=list("abcde")).assign(y=np.round(Y * 8))
    for number, part in enumerate([frame[:1000], frame[1000:]]):
        getattr(part, f"to_{suffix}")(tmp_path / f"{number}.{suffix}", index=False)
    pattern = str(tmp_path / f"*.{suffix}")
    limit = limit_named_by(lambda: hb.ExtMemQuantileDMatrix(pattern, label="y", memory_limit=1))
    matrix = hb.ExtMemQuantileDMatrix(pattern, label="y", memory_limit=limit)
    held_out = hb.ExtMemQuantileDMatrix([tmp_path / f"0.{suffix}"], label="y", ref=matrix)
    features = frame.drop(columns="y")
    expected = hb.train({}, hb.DMatrix(features, frame["y"]), 3).inplace_predict(features[:1000])
    np.testing.assert_array_equal(hb.train({}, matrix, 3).predict(held_out), expected)


def test_where_the_cache_goes(tmp_path, monkeypatch):
    given, prefixed, temporary = (tmp_path / name for name in "abc")
    for folder in (given, prefixed, temporary):
        folder.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    with_prefix = Batches([{"data": X}], cache_prefix=str(prefixed / "cache"))
    kept = [
        hb.ExtMemQuantileDMatrix(with_prefix, cache_dir=given),
        hb.ExtMemQuantileDMatrix(with_prefix),
        hb.ExtMemQuantileDMatrix(X),
    ]
    kept.append(hb.ExtMemQuantileDMatrix(X, ref=kept[0]))
    assert [len(caches_in(folder)) for folder in (given, prefixed, temporary)] == [2, 1, 1]
    assert caches_in(given)[0].stat().st_mode & 0o077 == 0
    assert not os.listdir(given)
    with pytest.raises(OSError, match="absent"):
        hb.ExtMemQuantileDMatrix(X, cache_dir=tmp_path / "absent")


@contextmanager
def files_no_larger_than(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@PAGED
def test_a_full_disk(kind, tmp_path):
    with pytest.raises(OSError, match=f"cache in '{tmp_path}'"), files_no_larger_than(10_000):
        kind(cut(700, data=X, label=Y), cache_dir=tmp_path)
    assert_nothing_left(tmp_path)


def test_a_disk_that_fills_during_training_or_saving(tmp_path):
    batches = cut(100_000, data=many_rows()["data"], label=many_rows()["label"])
    matrix = hb.ExtMemQuantileDMatrix(batches, memory_limit=smallest_limit(), cache_dir=tmp_path)
    with pytest.raises(OSError, match="cache"), files_no_larger_than(10_000):
        model_of(matrix, 1, max_depth=1)
    (tmp_path / "old").write_text("kept")
    with pytest.raises(OSError, match="old"), files_no_larger_than(10_000):
        matrix.save_binary(tmp_path / "old")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["kept"]
    assert hb.train({"max_depth": 1}, matrix, 1).get_score()


@PAGED
@pytest.mark.parametrize("x", [X, SPARSE], ids=["dense", "sparse"])
@pytest.mark.parametrize("harm", ["cut short", "checksum"])
def test_a_cache_that_is_harmed_between_uses(kind, x, harm, device, tmp_path):
    matrix = kind(cut(700, data=x, label=Y), cache_dir=tmp_path)
    (cache,) = caches_in(tmp_path)
    model = hb.train({"device": device}, matrix, 2)
    with cache.open("r+b") as file:
        if harm == "cut short":
            file.truncate(100)
        else:
            file.seek(1000)
            file.write(b"\xff" * 3)
    uses = [lambda: model.predict(matrix), matrix.get_data]
    uses += [lambda: model_of(matrix, device=device, max_bin=9 if kind is hb.DMatrix else 256)]
    for use in uses:
        with pytest.raises(OSError, match=f"cache in .* is damaged: .*{harm}"):
            use()


@PAGED
@pytest.mark.parametrize("failing_pass", [1, 2])
@pytest.mark.parametrize("failure", [ZeroDivisionError, KeyboardInterrupt])
def test_an_iterator_that_raises_or_is_interrupted(kind, failing_pass, failure, tmp_path, request):
    # A process that a shell starts in the background ignores SIGINT.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))

    def one_pass():
        yield {"data": X, "label": Y}
        if batches.passes == failing_pass:
            signal.raise_signal(signal.SIGINT) if failure is KeyboardInterrupt else 1 / 0

    batches = Batches(one_pass)
    with pytest.raises(failure), pages_of(500):
        kind(batches, cache_dir=tmp_path)
    assert_nothing_left(tmp_path)


def test_ctrl_c_during_training(tmp_path):
    matrix = hb.ExtMemQuantileDMatrix(X, label=Y, cache_dir=tmp_path)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.1)
            hb.train({"num_parallel_tree": 1000}, matrix, 10**6)
    finally:
        signal.signal(signal.SIGVTALRM, before)
    assert model_of(matrix) == model_of(hb.DMatrix(X, Y))
    del matrix
    assert_nothing_left(tmp_path)


def with_cell(values, place, value):
    changed = values.copy()
    changed[place] = value
    return changed


def in_towns(names):
    return pd.DataFrame({"x": X[:, 0], "town": np.resize(names, len(X))})


CHANGES = {
    "one cell": (X, with_cell(X, (2999, 4), np.nextafter(X[2999, 4], 9))),
    "a cell goes missing": (X, with_cell(X, (0, 0), np.nan)),
    "two rows swap": (X, with_cell(X, [5, 6], X[[6, 5]])),
    "two columns swap": (X, X[:, [1, 0, 2, 3, 4]]),
    "column-major": (np.asfortranarray(X), np.asfortranarray(with_cell(X, (77, 3), 0))),
    "strided": (X[:, :3], with_cell(X, (77, 2), 0)[:, :3]),
    "a sparse value": (SPARSE, with_cell(SPARSE, (9, SPARSE[9].indices[0]), 5)),
    "a category's name": (in_towns(["a", "b"]), in_towns(["a", "c"])),
    "fewer rows": (X, X[1:]),
}


@ITERATED
@pytest.mark.parametrize("change", CHANGES)
def test_an_iterator_that_gives_other_data_later(kind, change):
    batches = Batches(lambda: [{"data": CHANGES[change][batches.passes > 1]}])
    with pytest.raises(XGBoostError, match="different data on a later pass"):
        kind(batches)


def test_a_change_in_the_last_pass_or_in_a_field(device):
    move = pytest.importorskip("cupy").asarray if device == "cuda" else np.asarray
    last = 3 if device == "cuda" else 2
    batches = Batches(lambda: [{"data": move(CHANGES["one cell"][batches.passes == last])}])
    with pytest.raises(XGBoostError, match="different data"):
        hb.ExtMemQuantileDMatrix(batches)
    batches = Batches(lambda: [{"data": move(X), "label": move(with_cell(Y, 7, batches.passes))}])
    with pytest.raises(XGBoostError, match="different label"):
        hb.ExtMemQuantileDMatrix(batches)


@pytest.mark.parametrize("x", [X, in_towns(np.repeat(list("qzam"), 750))], ids=["array", "frame"])
def test_the_same_rows_may_be_cut_and_laid_out_differently_in_each_pass(x):
    def one_pass():
        laid_out = np.asfortranarray(X, np.float64) if x is X and batches.passes == 2 else x
        return cut(400 * batches.passes, data=laid_out, label=Y).batches

    batches = Batches(one_pass)
    assert model_of(hb.ExtMemQuantileDMatrix(batches)) == model_of(hb.DMatrix(x, Y))


def test_a_killed_run_leaves_nothing_and_resumes_to_the_same_bytes(tmp_path):
    script = """
        import os, signal, sys
        import hornbeam as hb
        from batches import cut
        from samples import X, Y

        class Kill(hb.callback.TrainingCallback):
            def after_iteration(self, model, epoch, evals_log):
                if epoch == 5:
                    os.kill(os.getpid(), signal.SIGKILL)

        matrix = hb.ExtMemQuantileDMatrix(cut(700, data=X, label=Y), cache_dir=sys.argv[1])
        checkpoints = hb.callback.TrainingCheckPoint(sys.argv[1], interval=4)
        hb.train({"subsample": 0.5}, matrix, 9, callbacks=[checkpoints, Kill()])
    """
    assert run_script(script, tmp_path).returncode == -signal.SIGKILL
    assert os.listdir(tmp_path) == ["model_4.ubj"]
    matrix = hb.ExtMemQuantileDMatrix(cut(999, data=X, label=Y), cache_dir=tmp_path)
    resumed = hb.train({"subsample": 0.5}, matrix, 4, xgb_model=tmp_path / "model_4.ubj")
    assert resumed.save_raw() == model_of(hb.DMatrix(X, Y), 9, subsample=0.5)
