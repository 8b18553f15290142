"""`hornbeam train` and `hornbeam predict`, from file to file."""

import json
import os
import pty
import re
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from hornbeam._native import StreamSplitter

ROOT = Path(__file__).parents[2]
RANDOM = np.random.default_rng(5)
ROWS = 400
TABLE = pd.DataFrame(
    {
        "size": RANDOM.integers(0, 40, ROWS) / 4,
        "town": RANDOM.choice(["Oslo", "東京", "007", "12"], ROWS),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(RANDOM.integers(0, 50, ROWS), "D"),
    }
)
GROUP = np.where(TABLE["town"] == "007", 2, TABLE["size"] > 5)
AMOUNT = TABLE["size"] + 10 * (TABLE["town"] == "007") + 3 * (TABLE["day"] > "2024-01-20")


def fit(run, label, *options):
    TABLE.assign(y=label).to_csv("data.csv", index=False)
    return run("train data.csv --label y --model m.ubj --rounds 30", *options)


def predict(run, data="data.csv", *options, model="m.ubj", **reading):
    run(f"predict {model} {data} --output out.csv", *options)
    return pd.read_csv("out.csv", keep_default_na=False, **reading)


def write_libsvm(path, labels, prefix=lambda row: ""):
    rows = enumerate(zip(labels, TABLE["size"]))
    Path(path).write_text("".join(f"{y} {prefix(row)}1:{x} 3:1\n" for row, (y, x) in rows))


def test_the_example_table(run, device):
    data = ROOT / "examples" / "diamonds.parquet"
    printed = run(f"train --label price --model m.json --rounds 30 --device {device}", data)
    assert "Regression" in printed and "43,152 rows of 9 features" in printed
    assert float(re.search(r"Validation score: rmse (\S+)", printed)[1]) < 650
    assert re.search(r"Top features.*\n(carat|y) ", printed)
    run(f"predict --device {device} --output out.parquet m.json", data)
    expected = hb.Booster(model_file="m.json").inplace_predict(pd.read_parquet(data))
    assert_array_equal(pd.read_parquet("out.parquet")["prediction"], expected)


@pytest.mark.parametrize(
    "classes",
    [
        ["no", "yes"],
        ["-1", "1"],
        ["-1.5", "2.0"],
        ["FALSE", "TRUE"],
        ["01", "02", "10"],
        ["-3", "4", "90"],
        ["+", "-"],
        ["[bold]", 'a,"b"', "東京"],
    ],
    ids=str,
)
def test_classes_come_back_as_they_were_written(run, classes):
    labels = np.array(classes)[GROUP % len(classes)]
    printed = fit(run, labels)
    assert "accuracy 100.00%" in printed and all(name in printed for name in classes)
    output = predict(run, dtype={"prediction": str})
    assert list(output) == ["prediction", *(f"probability_{name}" for name in classes)]
    assert_array_equal(output["prediction"], labels)
    assert_allclose(output.iloc[:, 1:].sum(axis=1), 1, rtol=1e-5)


def test_parquet_keeps_the_labels_type(run):
    TABLE.assign(y=GROUP == 1).set_axis(RANDOM.permutation(ROWS)).to_parquet("data")
    assert "3 features" in run("train data --label y --model m.ubj --rounds 10")
    run("predict m.ubj data --output out.parquet")
    output = pd.read_parquet("out.parquet")["prediction"]
    assert output.dtype == bool and (output == (GROUP == 1)).all()


def test_labels_do_not_become_formulas_or_control_codes(run):
    printed = fit(run, np.array(["=1+1", "@SUM(A1)\x1b[2J", "-2+3"])[GROUP])
    assert "\x1b" not in printed
    assert set(predict(run)["prediction"]) == {"'=1+1", "'@SUM(A1)\x1b[2J", "'-2+3"}


def test_task_and_parameters_can_be_set(run):
    assert "Regression" in fit(run, GROUP, "--task", "regression")
    assert "poisson" in fit(run, GROUP, "--set", "objective=count:poisson", "max_depth=1")
    assert hb.Booster(model_file="m.ubj").get_dump()[0].count("leaf") == 2
    fit(run, GROUP, "--set", "objective=multi:softmax")
    assert_array_equal(predict(run).iloc[:, 1:].to_numpy().argmax(axis=1), GROUP)
    assert "max_depth" in fit(run, GROUP, "--set", "max_dept=1")


def test_early_stopping_keeps_the_best_rounds(run):
    noise = RANDOM.normal(size=ROWS)
    fit(run, noise, "--patience", 3)
    assert hb.Booster(model_file="m.ubj").num_boosted_rounds() < 10
    assert "Validation" not in fit(run, noise, "--holdout", 0)
    assert hb.Booster(model_file="m.ubj").num_boosted_rounds() == 30


def test_a_validation_file_is_scored(run):
    valid = TABLE.assign(y=AMOUNT + 1).iloc[:50, ::-1]
    valid.to_parquet("valid.parquet")
    printed = fit(run, AMOUNT, "--valid", "valid.parquet")
    error = np.sqrt(np.mean((predict(run, "valid.parquet")["prediction"] - valid["y"]) ** 2))
    assert "400 rows" in printed
    assert float(re.search(r"rmse (\S+)", printed)[1]) == pytest.approx(error, rel=1e-4)


def test_rare_classes_and_tiny_files_train(run):
    fit(run, ["rare", *["a", "b", "c"] * 133])
    assert "probability_rare" in predict(run)
    Path("tiny.csv").write_text("x,y\n1,a\n2,b\n")
    assert "too few rows" in run("train tiny.csv --label y --model m.ubj --rounds 2")


def test_weights_and_ignored_columns(run):
    data = TABLE.assign(y=np.where(GROUP == 0, 2.5, AMOUNT), w=(GROUP == 0) * 1)
    data.to_csv("data.csv", index=False)
    run("train data.csv --label y --model m.ubj --rounds 5 --weight w --ignore day")
    assert hb.Booster(model_file="m.ubj").feature_names == ["size", "town"]
    assert_allclose(predict(run)["prediction"], 2.5)


def test_a_new_file_is_read_as_training_read_the_first(run):
    fit(run, AMOUNT, "--missing", "-999", "--holdout", 0)
    expected = predict(run)["prediction"]
    assert_allclose(expected, AMOUNT, atol=1)

    rows = TABLE["town"].isin(["007", "12"])
    other = TABLE[rows].assign(extra="x", day=TABLE["day"].dt.strftime("%d.%m.%Y")).iloc[:, ::-1]
    other.rename(columns=str.upper).to_csv("new.txt", index=False, sep=";", decimal=",")
    assert_array_equal(predict(run, "new.txt")["prediction"], expected[rows])
    other.astype({"town": int}).to_parquet("new.parquet")
    assert_array_equal(predict(run, "new.parquet")["prediction"], expected[rows])

    Path("odd.csv").write_text(
        "size,town,day\n1,Oslo,\n1,OSLO,\n,,2024-01-02\n-999,Agra,2024-01-02"
    )
    assert "'Agra'" in run("predict m.ubj odd.csv --output out.csv")
    scores = predict(run, "odd.csv")["prediction"]
    assert scores[0] == scores[1] and scores[2] == scores[3]


def test_a_category_that_is_spelt_like_a_missing_value_survives_in_csv(run):
    data = pd.DataFrame({"region": ["NA", "EU", None] * 20, "y": [1.5, 2.5, 9] * 20})
    data.to_parquet("data.parquet")
    data.to_csv("data.csv")
    run("train data.parquet --label y --model m.ubj --rounds 40")
    assert_allclose(predict(run)["prediction"], data["y"], atol=0.01)


def test_other_outputs(run):
    fit(run, GROUP)
    expected = predict(run)
    run("predict m.ubj data.csv --output out.tsv.gz")
    pd.testing.assert_frame_equal(pd.read_csv("out.tsv.gz", sep="\t"), expected)
    assert run("predict m.ubj data.csv --output -") == Path("out.csv").read_text()
    Path("none.csv").write_text("size,town,day\n")
    assert predict(run, "none.csv").shape == (0, 4)


def test_libsvm(run):
    labels = np.where(TABLE["size"] > 5, "+1", "-1")
    write_libsvm("data.txt", labels)
    run("train data.txt --model m.ubj --rounds 10")
    assert_array_equal(predict(run, "data.txt")["prediction"], labels.astype(int))
    Path("other.csv").write_text("0 1:9\n0 1:2 50:1\n")
    assert list(predict(run, "other.csv", "--format", "libsvm")["prediction"]) == [1, -1]


def test_queries_are_held_out_whole(run):
    write_libsvm("data.svm", TABLE["size"] // 4, lambda row: f"qid:{row // 40} ")
    assert "Regression" in run("train data.svm --model m.ubj --rounds 3")
    printed = run("train data.svm --model m.ubj --rounds 3 --set objective=rank:ndcg")
    assert "Ranking" in printed and "validating on 80" in printed and "ndcg" in printed


def write_parts(labels, suffix):
    """The same rows as whole<suffix>, and as part0<suffix>, part1<suffix> ..."""
    frame = TABLE.assign(y=labels, w=1 + GROUP)
    parts = {"whole": frame, "part0": frame[:7], "part1": frame[7:250], "part2": frame[250:]}
    for name, part in parts.items():
        (part.to_csv if suffix == ".csv" else part.to_parquet)(name + suffix, index=False)


@pytest.mark.parametrize(
    ("labels", "suffix", "flags"),
    [
        (AMOUNT, ".parquet", "--weight w --set max_bin=16 subsample=0.7"),
        (AMOUNT, ".csv", "--valid part1.csv --valid part0.* --set tree_method=exact"),
        (np.array(["low", "high", "odd"])[GROUP], ".csv", "--holdout 0.3"),
        (np.sort(GROUP) * 2.0, ".parquet", "--set booster=dart"),
        (None, ".svm", "--set objective=rank:ndcg"),
    ],
    ids=["weights", "validation files", "text classes", "late classes", "ranking"],
)
def test_a_memory_limit_and_several_files_change_nothing(
    run, request, device, labels, suffix, flags
):
    if labels is None:
        write_libsvm("whole.svm", TABLE["size"] // 4, lambda row: f"qid:{row // 40} ")
        lines = Path("whole.svm").read_text().splitlines(keepends=True)
        Path("part0.svm").write_text("".join(lines[:70]))
        Path("part1.svm").write_text("".join(lines[70:]))
    else:
        write_parts(labels, suffix)
        flags += " --label y"
    in_memory = run(f"train whole{suffix} --model whole.ubj --rounds 5 {flags}")
    run(f"predict whole.ubj whole{suffix} --output whole.out")
    request.getfixturevalue("tiny_blocks")
    os.mkdir("cache")
    limits = f"--memory-limit 300MB --cache-dir cache --device {device}"
    streamed = run(f"train part*{suffix} --model parts.ubj --rounds 5 {limits} {flags}")
    assert Path("parts.ubj").read_bytes() == Path("whole.ubj").read_bytes()
    assert re.search("Validation score.*", streamed)[0] in in_memory
    assert os.listdir("cache") == []
    run(f"predict parts.ubj part*{suffix} --output parts.out")
    assert Path("parts.out").read_bytes() == Path("whole.out").read_bytes()


def test_each_class_gives_its_share_even_if_rows_come_in_cycles():
    strata = np.repeat([0, 1, 2, 1], [1, 4000, 33, 1000])
    splitter, no_keys = StreamSplitter(np.bincount(strata).tolist(), 0.2), np.empty(0, np.uint64)
    held = splitter.copy().mark(strata, no_keys).astype(bool)
    parts = np.split(strata, [3, 2500, 4020])
    assert_array_equal(held, np.concatenate([splitter.mark(part, no_keys) for part in parts]))
    assert np.bincount(strata[held]).tolist() == [0, 1000, 7]
    assert_allclose(np.bincount(np.flatnonzero(held) % 5), 200, atol=40)


@pytest.mark.usefixtures("tiny_blocks")
@pytest.mark.parametrize("output", ["out.parquet", "out.csv.zip", "out.csv.xz"])
def test_a_late_fault_leaves_the_old_predictions(run, output, monkeypatch):
    monkeypatch.setattr("hornbeam.cli._scoring._RESULTS_AT_ONCE", 20)
    fit(run, GROUP, "--rounds", 5)
    run(f"predict m.ubj data.csv --output {output}")
    written = (pd.read_parquet if "parquet" in output else pd.read_csv)(output)
    assert_array_equal(written["prediction"], GROUP)
    TABLE.to_parquet("a.parquet")
    Path("b.parquet").write_bytes(b"PAR1" + bytes(99) + Path("a.parquet").read_bytes()[103:])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert "b.parquet" in run(f"predict m.ubj a.parquet b.parquet --output {output}", status=1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_models_from_xgboost(run):
    xgboost = pytest.importorskip("xgboost")
    towns = TABLE["town"]
    if xgboost.__version__ < "3.4":  # which stored other letters damaged
        towns = towns.map(ascii)
    frame = (
        TABLE[["size"]]
        .assign(town=towns, code=GROUP * 7)
        .astype({"town": "category", "code": "category"})
    )
    frame.to_csv("data.csv", index=False)
    model = xgboost.XGBClassifier(n_estimators=3, enable_categorical=True).fit(frame, GROUP)
    model.save_model("m.ubj")
    assert_allclose(predict(run).iloc[:, 1:], model.predict_proba(frame), rtol=1e-5)

    array = np.column_stack([TABLE["size"], GROUP])
    model = xgboost.XGBRegressor(n_estimators=3).fit(array, np.column_stack([AMOUNT, -AMOUNT]))
    model.save_model("m.ubj")
    np.savetxt("bare.csv", array, delimiter=",")
    output = predict(run, "bare.csv")
    assert list(output) == ["prediction_0", "prediction_1"]
    assert_allclose(output, model.predict(array), rtol=1e-5)
    assert "exactly its 2 columns" in run("predict m.ubj data.csv --output o.csv", status=1)


def test_models_pass_between_the_command_and_the_estimators(run):
    labels = np.array(["low", "high", "odd"])[GROUP]
    fit(run, labels)
    model = hb.XGBClassifier()
    model.load_model("m.ubj")
    assert_array_equal(model.predict(TABLE), labels)
    hb.XGBClassifier(n_estimators=10).fit(TABLE, labels).save_model("python.json")
    assert_array_equal(predict(run, model="python.json")["prediction"], labels)


def test_a_stored_reading_that_cannot_be_used_is_named(run):
    fit(run, AMOUNT, "--rounds", 1)
    model = hb.Booster(model_file="m.ubj")
    record = json.loads(model.attr("hornbeam_reading"))
    for change, message in (
        ({"version": 3}, "later release"),
        ({"columns": 5}, "unreadable"),
        ({"columns": {"3": {}}}, "does not describe"),
        ({"columns": {"0": {"order": "dmy"}}}, "no way to read"),
    ):
        model.set_attr(hornbeam_reading=json.dumps(record | change))
        model.save_model("m.ubj")
        assert message in run("predict m.ubj data.csv --output out.csv", status=1)


def test_rows_of_units_and_sums_get_no_training_and_no_prediction(run):
    fit(run, AMOUNT)
    model, expected = Path("m.ubj").read_bytes(), predict(run)
    header, rows = Path("data.csv").read_text().split("\n", 1)
    for units, name in (("m2,,,EUR", "Total"), ("-,,,EUR", "")):
        sums = f"{TABLE['size'].sum()},{name},,{AMOUNT.sum()}"
        Path("sheet.csv").write_text(f"{header}\n{units}\n{rows}{sums}\n")
        pd.testing.assert_frame_equal(predict(run, "sheet.csv"), expected)
        printed = run("train sheet.csv --label y --model m.ubj --rounds 30")
        assert "line 2 gives units" in printed and "the last row sums" in printed
        assert Path("m.ubj").read_bytes() == model


def test_a_first_row_of_categories_is_not_taken_for_units(run):
    Path("data.csv").write_text("code,y\n" + "A1,1.5\n10,2\n20,3\n" * 9)
    run("train data.csv --label y --model m.ubj --rounds 1")
    Path("new.csv").write_text("code\nA1\n10\n20\n")
    assert len(predict(run, "new.csv")) == 3


def test_classes_that_differ_in_case_are_one_class(run):
    labels = np.where(GROUP > 0, np.resize(["yes", "Yes", "yes", "YES "], ROWS), "no")
    assert "into 'no', 'yes'\n" in fit(run, labels, "--valid", "data.csv")
    assert "into 'YES', 'Yes', 'no', 'yes'" in fit(run, labels, "--categorical", "y")


@pytest.mark.parametrize("labels", [AMOUNT, pd.Series(GROUP).map("abc".__getitem__)])
def test_rows_without_a_label_can_be_skipped(run, labels):
    TABLE.assign(y=labels)[9:].to_csv("whole.csv", index=False)
    run("train whole.csv --label y --model whole.ubj --rounds 30")
    assert "skipped (9 of them)" in fit(run, labels.where(labels.index > 8), "--skip-unlabelled")
    assert Path("m.ubj").read_bytes() == Path("whole.ubj").read_bytes()
    assert "--skip-unlabelled" in run("train data.csv --label y --model m.ubj", status=1)


def test_libsvm_lines_without_labels(run):
    write_libsvm("data.svm", TABLE["size"])
    run("train data.svm --model m.ubj --rounds 10")
    Path("a.svm").write_text("0 1:9 3:1\n0\n0 1:2.5 3:1\n")
    expected = predict(run, "a.svm")
    Path("a.svm").write_text("# a note\n1:9 3:1\r\n\r\n1:2.5 3:1\n")
    assert "--first-item" in run("predict m.ubj a.svm --output out.csv", status=1)
    assert predict(run, "a.svm", "--first-item", "feature").equals(expected)
    for text in ("qid:1 1:9 3:1\nqid:1\nqid:2 1:2.5 3:1", "1:2 1:9 3:1\n0:2\n0:1 1:2.5 3:1"):
        Path("a.svm").write_text(text)
        assert predict(run, "a.svm").equals(expected)


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("train absent.csv --label y --model new", 1, "absent.csv: No such file"),
        ("train data.csv --model new", 1, "--label"),
        ("train data.csv --label price --model new", 1, "no column 'price'.*'size', 'town'"),
        ("train data.csv --label day --model new", 1, "'day' holds dates"),
        ("train data.csv --label town --task regression --model new", 1, "line .*not a number"),
        ("train data.csv --label y --model absent/new", 1, "folder does not exist"),
        ("train data.csv --label y --model data.csv", 1, "also an input"),
        ("train data.csv --label y --model new --set max_depth=deep", 1, "max_depth"),
        ("train data.csv --label y --model new --device cuda:99", 1, "GPU|cuda"),
        ("train data.csv --label y --model new --format parquet", 1, "data.csv: .*[Pp]arquet"),
        ("train data.csv --label y --model new --valid gaps.csv", 1, "gaps.csv: there is no col"),
        ("train gaps.csv --label y --model new", 1, "gaps.csv: line 3: the label 'y' is missing"),
        ("train gaps.csv --label x --model new", 1, "only one class"),
        ("train data.csv --label y --model new --set max_depth", 2, "NAME=VALUE"),
        ("train data.csv --label y --model new --rounds -1", 2, "--rounds"),
        ("train data.csv --label y --model new --memory-limit lots", 2, "not a size"),
        ("train data.csv --label y --model new --memory-limit 1MB", 1, "at least"),
        ("train data.csv --label y --model new --cache-dir absent", 2, "not a folder"),
        ("train *.tsv --label y --model new", 1, "No file matches"),
        ("predict data.csv gaps.csv --output new", 1, "data.csv"),
        ("predict m.ubj gaps.csv --output new", 1, "gaps.csv: there is no column 'size', 'town'"),
        ("", 2, "required"),
    ],
)
def test_errors_are_one_line_and_write_nothing(run, command, status, message):
    fit(run, GROUP, "--rounds", 1)
    Path("gaps.csv").write_text("x,y\na,1\na,\n")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    errors = [line for line in run(command, status=status).splitlines() if "hornbeam:" in line]
    assert len(errors) == 1 and re.match(f"hornbeam: error: .*({message})", errors[0])
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_terminal_shows_progress_and_ctrl_c_leaves_the_old_model(run):
    fit(run, AMOUNT)
    before = Path("m.ubj").read_bytes()
    screen, terminal = pty.openpty()
    command = "train data.csv --label y --model m.ubj --rounds 1000000 --patience 0"
    environment = {**os.environ, "TERM": "xterm", "PYTHONPATH": str(Path(hb.__file__).parents[1])}
    with subprocess.Popen(
        [sys.executable, "-m", "hornbeam", *command.split()],
        stderr=terminal,
        stdout=subprocess.DEVNULL,
        env=environment,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        os.close(terminal)
        shown = b""
        while b"rmse" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        while b"hornbeam: interrupted" not in shown:
            shown += os.read(screen, 4096)
    os.close(screen)
    assert process.returncode == 130 and b"Traceback" not in shown
    assert Path("m.ubj").read_bytes() == before
