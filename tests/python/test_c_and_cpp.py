"""Builds programs against the installed C and C++ library, and holds them to Python's results."""

import ctypes
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from manual import examples_of
from scipy import sparse
from statistic_models import document_of, load, table_of, widened

import hornbeam as hb

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests/installed"
STRICT = ["-Wall", "-Wextra", "-pedantic-errors", "-Werror"]

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4)).astype(np.float32)
X[:, 3] = RANDOM.integers(0, 4, len(X))
LABELS = X[:, 0] + X[:, 3] % 2 + RANDOM.normal(size=len(X))
CLASSES = np.digitize(LABELS, [0, 1]).astype(np.uint8)
WEIGHTS = RANDOM.uniform(0.5, 2, len(X)).astype(np.float32)
SPARSE = sparse.csr_matrix(np.maximum(X, 0))
X[::7, 1] = np.nan


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix():
    if "HORNBEAM_PREFIX" not in os.environ:
        pytest.skip("HORNBEAM_PREFIX names no installed library; scripts/test sets it")
    return Path(os.environ["HORNBEAM_PREFIX"])


@pytest.fixture(scope="module")
def library(prefix):
    return next(prefix.rglob("libhornbeam.so"))


@pytest.fixture(scope="module")
def build_and_run(prefix, library):
    def build_and_run(compiler, standard, source, folder):
        flags = [f"-std={standard}", *STRICT, f"-I{prefix}/include", f"-Wl,-rpath,{library.parent}"]
        run(compiler, source, library, *flags, "-o", folder / "program")
        return run(folder / "program", cwd=folder)

    return build_and_run


def test_the_library_exports_what_the_header_declares_and_no_more(prefix, library):
    header = (prefix / "include/hornbeam/hornbeam.h").read_text(encoding="utf-8")
    declared = re.findall(r"^HORNBEAM_API [^(]*?(\w+)\(", header, re.MULTILINE)
    exported = run("nm", "--dynamic", "--defined-only", "--just-symbols", library).split()
    assert "hornbeam_train" in declared
    assert sorted(exported) == sorted(declared)


def test_the_library_has_its_soname_and_needs_neither_python_nor_cuda(library):
    entries = run("objdump", "--private-headers", library).splitlines()
    assert any(line.split() == ["SONAME", "libhornbeam.so.1"] for line in entries)
    assert not [line for line in entries if re.search("NEEDED.*(python|cuda)", line)]


def test_another_language_can_load_the_library(library):
    version = ctypes.CDLL(str(library)).hornbeam_version
    version.restype = ctypes.c_char_p
    assert version().decode() == hb._native.version


def test_no_structure_has_padding_that_a_later_member_could_land_in(prefix):
    header = prefix / "include/hornbeam/hornbeam.h"
    run("cc", "-std=c99", "-fsyntax-only", "-Wpadded", "-Wstrict-prototypes", *STRICT, header)


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="no pkg-config")
def test_pkg_config_finds_the_library(prefix, library):
    flags = run(
        "pkg-config", "--cflags", "--libs", library.parent / "pkgconfig/hornbeam.pc"
    ).split()
    assert [Path(flag[2:]).resolve() for flag in flags[:2]] == [
        (prefix / "include").resolve(),
        library.parent.resolve(),
    ]
    assert flags[2:] == ["-lhornbeam"]


def test_the_c_api_refuses_bad_arguments(build_and_run, tmp_path):
    assert build_and_run("cc", "c99", PROGRAMS / "arguments.c", tmp_path) == ""


def test_the_manuals_examples_run(build_and_run, tmp_path):
    def run_examples(language, compiler, standard, *headers):
        blocks = [block.code for block in examples_of("docs/c-and-cpp.md", language)]
        lines = [*(f"#include <{header}>" for header in headers), "int main(void) {", *blocks, "}"]
        source = tmp_path / f"manual.{language}"
        source.write_text("\n".join(lines), encoding="utf-8")
        return build_and_run(compiler, standard, source, tmp_path)

    run_examples("cpp", "c++", "c++20", "hornbeam/hornbeam.hpp", "iostream")
    model = hb.Booster(model_file=tmp_path / "prices.ubj")
    assert model.best_iteration > 0
    printed = run_examples("c", "cc", "c99", "hornbeam/hornbeam.h", "math.h", "stdio.h")
    assert printed == f"{model.inplace_predict(np.array([[64, 2]]))[0]:g}\n"


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_the_example_finds_the_package_and_trains_as_python_does(language, prefix, tmp_path):
    source = ROOT / "examples" / language
    run("cmake", "-G", "Ninja", "-S", source, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    printed = run(tmp_path / "rents", cwd=tmp_path)

    flat = np.arange(2000)
    area = np.float32(30 + flat * 37 % 101)
    district = pd.Categorical.from_codes(flat % 3, ["docks", "hill", "park"])
    frame = pd.DataFrame({"area": area, "district": district})
    rent = area * (9 + 4 * (flat % 3)) + flat * flat % 199
    model = hb.train(
        {"max_depth": 4, "learning_rate": 0.2},
        hb.DMatrix(frame[:1500], rent[:1500]),
        500,
        evals=[(hb.DMatrix(frame[1500:], rent[1500:]), "validation")],
        callbacks=[hb.callback.EarlyStopping(rounds=5, save_best=True)],
        verbose_eval=False,
    )
    assert (tmp_path / "rents.ubj").read_bytes() == model.save_raw()
    row = hb.DMatrix(frame[2:3].assign(area=80.0))
    assert (
        printed
        == "{} rounds, rmse {:g}\nrent {:g}\narea {:g}, district {:g}, bias {:g}\n".format(
            model.num_boosted_rounds(),
            model.best_score,
            *model.predict(row),
            *model.predict(row, pred_contribs=True)[0],
        )
    )


@pytest.fixture(scope="module")
def cases(build_and_run, tmp_path_factory):
    """The folder in which tests/installed/cases.cpp has run."""
    folder = tmp_path_factory.mktemp("cases")
    arrays = {
        "features": X,
        "labels": LABELS,
        "classes": CLASSES,
        "weights": WEIGHTS,
        "row_starts": SPARSE.indptr.astype(np.int64),
        "column_numbers": SPARSE.indices,
        "entries": SPARSE.data,
    }
    for name, values in arrays.items():
        values.tofile(folder / name)
    hb.DMatrix(X, LABELS).save_binary(folder / "python.matrix")
    tables, types = [table_of([(3, None), (0, [-1.0, 0.0, 1.0])], X, LABELS)], ["q", "q", "q", "c"]
    twin = hb.train({}, hb.DMatrix(widened(X, tables, types), LABELS), 3)
    load(document_of(twin, tables, types)).save_model(folder / "statistics.model")
    printed = build_and_run("c++", "c++20", PROGRAMS / "cases.cpp", folder)
    (folder / "printed").write_text(printed, encoding="utf-8")
    return folder


def models_of_each_kind_of_data(folder):
    sampled = {"subsample": 0.7, "max_bin": 32, "seed": 3}
    dense = hb.train(sampled, hb.DMatrix(X, LABELS), 5)
    yield from dict.fromkeys(
        ["view", "stored", "binned", "batches", "paged", "opened"], dense
    ).items()
    yield "paged", hb.train(sampled, hb.QuantileDMatrix(folder / "paged.matrix", max_bin=32), 5)
    yield "sparse", hb.train(sampled, hb.DMatrix(SPARSE, LABELS), 5)
    described = {"feature_names": ["a", "b", "c", "größe"], "feature_types": list("qqqc")}
    coded = hb.DMatrix(X, LABELS, weight=WEIGHTS, missing=0, **described)
    yield "coded", hb.train({"monotone_constraints": [1, 0, 0, 0]}, coded, 5)
    columns = {
        "a": X[:, 0],
        "class": CLASSES,
        "colour": pd.Categorical.from_codes(X[:, 3].astype(int), ["red", "green", "blue", "ochre"]),
        "code": pd.Categorical.from_codes(CLASSES, [30, 10, 20]),
    }
    yield "frame", hb.train({}, hb.DMatrix(pd.DataFrame(columns), LABELS), 5)
    yield (
        "ranking",
        hb.train({"objective": "rank:ndcg"}, hb.DMatrix(X, CLASSES, group=[20] * 20), 5),
    )


def models_with_each_option(folder):
    first, second = hb.DMatrix(X[:200], LABELS[:200]), hb.DMatrix(X[200:], LABELS[200:])
    metrics = {"eval_metric": ["mae", "rmse"]}

    def train(params, *callbacks, **options):
        evals = [(first, "first"), (second, "second")]
        model = hb.train(params, first, 99, evals=evals, callbacks=callbacks, **options)
        assert model.best_iteration < 90
        return model

    stopped = train(metrics, early_stopping_rounds=3)
    yield "stopped", stopped
    watched = {"data_name": "first", "metric_name": "mae", "min_delta": 0.05}
    yield "best", train(metrics, hb.callback.EarlyStopping(rounds=2, save_best=True, **watched))
    yield "continued", hb.train({}, second, 3, xgb_model=stopped)
    yield "untrained", hb.train({}, first, 0)

    def objective(margins, data):
        return (margins - data.get_label()) * WEIGHTS[:200], WEIGHTS[:200]

    def near_rows(margins, data):
        return "near", np.sum(abs(margins - (LABELS[:200] if data is first else LABELS[200:])) < 1)

    slowing = hb.callback.LearningRateScheduler(lambda epoch: 1 / (epoch + 3) if epoch else 0.3)
    options = {"obj": objective, "custom_metric": near_rows, "maximize": True}
    yield "custom", train({}, slowing, early_stopping_rounds=2, **options)


@pytest.mark.parametrize("models", [models_of_each_kind_of_data, models_with_each_option])
def test_cpp_trains_the_same_bytes(cases, models):
    saved = {path.stem: path.read_bytes() for path in cases.glob("*.ubj")}
    assert [name for name, model in models(cases) if saved[name] != model.save_raw()] == []


def test_cpp_predicts_and_explains_the_same_bits(cases):
    model = hb.train({"objective": "multi:softprob", "num_class": 3}, hb.DMatrix(X, CLASSES), 4)
    assert (cases / "classes.ubj").read_bytes() == model.save_raw()
    few = hb.DMatrix(X[:9])
    offset = hb.DMatrix(X[:9], base_margin=WEIGHTS[:27].reshape(9, 3))
    with_statistics = hb.Booster(model_file=cases / "statistics.model")
    gains = model.get_score(importance_type="total_gain")
    expected = {
        "values": model.predict(few),
        "margins": model.predict(few, output_margin=True, iteration_range=(1, 3)),
        "leaves": model.predict(few, pred_leaf=True),
        "shap": model.predict(few, pred_contribs=True),
        "approximate": model.predict(few, pred_contribs=True, approx_contribs=True),
        "interactions": model.predict(few, pred_interactions=True),
        "interventional": model.shap_values(few, background=X[9:29]),
        "dependence": model.partial_dependence(few, 0, grid=[-1, 0, 1]).values,
        "importance": [gains.get(f"f{column}", 0) for column in range(4)],
        "offset_values": model.predict(offset),
        "offset_shap": model.predict(offset, pred_contribs=True),
        "statistics_values": with_statistics.predict(few, strict_shape=True),
        "statistics_shap": with_statistics.shap_values(few, strict_shape=True),
    }
    for name, values in expected.items():
        shape, content = (cases / f"{name}.array").read_bytes().split(b"\n", 1)
        found = np.frombuffer(content, np.float32).reshape([int(size) for size in shape.split()])
        np.testing.assert_array_equal(found, np.float32(values), name, strict=True)
    assert (cases / "dump.txt").read_text() == model[1:2].get_dump(with_stats=True)[0]
    assert "[mean(f3, f0)<" in (cases / "statistics_dump.txt").read_text()


def test_cpp_reads_names_and_categories(cases):
    assert (cases / "printed").read_text(encoding="utf-8").splitlines()[:3] == [
        "a:",
        "colour: red green blue ochre",
        "code: 30 10 20",
    ]


def test_single_rows_are_scored_without_allocating(cases):
    assert (cases / "printed").read_text(encoding="utf-8").endswith("allocations: 0\n")


@settings(derandomize=True, deadline=None)
@given(st.floats(allow_nan=False))
@example(1e-4)
@example(math.nextafter(1e-4, 0))
@example(1e16)
@example(math.nextafter(1e16, 0))
@example(-0.0)
def test_the_best_score_is_written_as_python_writes_it(score):
    watched = hb._native.Score("data", "rmse", score)
    *_, attributes = hb._native.StoppingRule(1, None, 0).after(None, 0, watched, 4)
    assert attributes == {"best_iteration": "4", "best_score": str(score)}


SHOP = RANDOM.integers(0, 60, 600)
SALES = pd.DataFrame(
    {"size": RANDOM.integers(0, 400, 600) / 8, "shop": [f"shop {100 + at}" for at in SHOP]}
)
AMOUNT = (SALES["size"] / 20 + RANDOM.normal(size=60)[SHOP] + RANDOM.normal(size=600) / 3).round(3)
GRADE, SOLD = np.digitize(AMOUNT, [0.5, 2]), np.digitize(AMOUNT, [1])
TARGETS = {
    "amount": AMOUNT.to_numpy(),
    "grade": np.array(["fair", "good", "très bien"])[GRADE],
    "sold": 2 * SOLD - 1,
}


@pytest.fixture(scope="module")
def fitted(build_and_run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    columns = {"size": SALES["size"], "shop": SHOP, "amount": AMOUNT, "grade": GRADE, "sold": SOLD}
    for name, values in columns.items():
        np.asarray(values).tofile(folder / name)
    printed = build_and_run("c++", "c++20", PROGRAMS / "fit.cpp", folder)
    assert printed == "fair good très bien -1 1 "
    return folder


def without_front_ends_records(booster):
    """How text columns were read, and the command line's curves and names of columns."""
    booster.set_attr(hornbeam_reading=None, hornbeam_curves=None, hornbeam_roles=None)
    return booster.save_raw()


@pytest.mark.parametrize("target", TARGETS)
def test_python_c_and_the_command_tune_the_same_model(fitted, target):
    kind = hb.HornbeamRegressor if target == "amount" else hb.HornbeamClassifier
    estimator = kind().fit(SALES, TARGETS[target])
    SALES.assign(y=TARGETS[target]).to_csv(fitted / "sales.csv", index=False)
    command = [sys.executable, "-m", "hornbeam"]
    run(*command, "train", "sales.csv", "--label", "y", "--model", "command.ubj", cwd=fitted)

    from_c = (fitted / f"{target}.ubj").read_bytes()
    assert without_front_ends_records(estimator.get_booster().copy()) == from_c
    assert without_front_ends_records(hb.Booster(model_file=fitted / "command.ubj")) == from_c
    chosen = dict(map(str.split, (fitted / f"{target}_chosen.txt").read_text().splitlines()))
    assert {name: float(text) for name, text in chosen.items()} == pytest.approx(
        {name: value for name, value in estimator.chosen_params_.items() if name != "plan"}
    )
    assert np.loadtxt(fitted / f"{target}_curve.txt")[-1] == estimator.validation_score_
    if target == "amount":
        return
    probabilities = estimator.predict_proba(SALES)
    assert np.array_equal(np.loadtxt(fitted / f"{target}_probabilities.txt"), probabilities.ravel())
    positions = np.loadtxt(fitted / f"{target}_classes.txt", dtype=int)
    assert np.array_equal(estimator.classes_[positions], estimator.predict(SALES))
    run(*command, "predict", "command.ubj", "sales.csv", "--output", "out.parquet", cwd=fitted)
    assert np.array_equal(pd.read_parquet(fitted / "out.parquet").iloc[:, 1:], probabilities)


@pytest.mark.parametrize(
    ("target", "labels", "params", "options"),
    [
        (
            "amount",
            AMOUNT,
            {"subsample": 0.8, "eta": 0.9},
            {"nfold": 4, "seed": 7, "early_stopping_rounds": 3},
        ),
        ("grade", GRADE, {"objective": "multi:softprob", "num_class": 3}, {"stratified": True}),
    ],
)
def test_c_cross_validates_as_python_does(fitted, target, labels, params, options):
    data = hb.DMatrix(SALES.astype({"shop": "category"}), labels)
    result = hb.cv(params, data, 40, return_folds=True, **options)
    assert (len(result.scores) < 40) == ("early_stopping_rounds" in options)
    for name, scores in result.scores.items():
        assert np.array_equal(np.loadtxt(fitted / f"{target}_{name}.txt"), scores), name
    predictions = np.loadtxt(fitted / f"{target}_predictions.txt")
    assert np.array_equal(predictions, result.predictions.ravel())
