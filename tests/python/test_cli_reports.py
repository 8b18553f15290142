"""`hornbeam explain` and `hornbeam inspect`, with their pictures."""

import json
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from model_kinds import FRAME as WITH_NUMBERED_SHOPS
from model_kinds import GRADE, ROWS, SIGNAL, model_of
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb
from hornbeam.cli._curves import stored_curves
from hornbeam.cli._sample import RowSample

# Files do not tell such categories from numbers.
FRAME = WITH_NUMBERED_SHOPS.astype({"shop": float})
ODD = {
    "size": "=1+$x^$",
    "town": "[bold]<i>&\x1b[2J",
    "count": "long " * 30 + "end",
    "side": "東京",
}
CLASSES = np.array(["=A1", "b,c", "$d$"])[GRADE]
FIXTURES = Path(__file__).parents[1] / "fixtures"


def fit(run, labels, *options, frame=FRAME):
    frame.assign(y=labels).to_parquet("data.parquet")
    run("train data.parquet --label y --model m.ubj --rounds 6", *options)
    return hb.Booster(model_file="m.ubj")


def texts_in(path):
    pytest.importorskip("matplotlib")
    return [text.text for text in ElementTree.parse(path).iterfind(".//{*}text")]


def test_explain_writes_each_rows_values(run, monkeypatch, device):
    monkeypatch.setattr("hornbeam._io.options.ReadingOptions.text_block_bytes", 5000)
    FRAME.assign(y=SIGNAL).to_csv("data.csv", index=False)
    run("train data.csv --label y --model m.ubj --rounds 6")
    FRAME.iloc[:, ::-1].to_csv("other.csv", index=False)
    printed = run(f"explain m.ubj other.csv --output out.parquet --top 2 --device {device}")
    table = pd.read_parquet("out.parquet")
    assert list(table) == ["base_value", *(f"shap_{name}" for name in FRAME)]
    rows = pd.read_csv("data.csv").drop(columns="y")
    expected = hb.Booster(model_file="m.ubj").shap_values(rows)
    assert_allclose(table, np.roll(expected, 1, axis=1), atol=1e-5)
    means = table.iloc[:, 1:].abs().mean().sort_values()
    assert re.search(rf"\n{means.index[-1][5:]} +{means.iloc[-1]:.4g} ", printed)
    assert "600 rows" in printed and "and 4 more" in printed
    assert run("explain m.ubj other.csv --output -").count("\n") == ROWS + 1


def test_explain_has_a_line_for_each_class_and_keeps_text_as_text(run, monkeypatch):
    monkeypatch.setattr("hornbeam.cli._scoring._RESULTS_AT_ONCE", 5000)
    frame = FRAME.rename(columns=ODD)
    model = fit(run, CLASSES, frame=frame)
    printed = run("explain m.ubj data.parquet --output out.csv --plot-summary summary.svg")
    assert "[bold]<i>&\\x1b[2J" in printed and "\x1b" not in printed
    table = pd.read_csv("out.csv")
    assert list(table) == ["output", "row", "base_value", *(f"shap_{name}" for name in frame)]
    assert table["output"].tolist() == ["$d$", "'=A1", "b,c"] * ROWS
    assert_array_equal(table["row"], np.arange(ROWS).repeat(3))
    margins = model.inplace_predict(frame, predict_type="margin")
    assert_allclose(table.iloc[:, 2:].sum(axis=1), margins.ravel(), atol=1e-5)
    drawn = {"=1+$x^$", "[bold]<i>&\\x1b[2J", "東京", "$d$", "=A1", "category", "missing"}
    assert drawn <= set(texts_in("summary.svg"))


def test_the_summary_names_the_class_and_the_extreme_categories(run):
    is_likely = FRAME["town"].map({"Oslo": 0.02, "Rome": 0.98}).astype(float).fillna(0.5)
    fit(run, np.where(np.random.default_rng(0).random(ROWS) < is_likely, "yes", "no"))
    printed = run("explain m.ubj data.parquet --plot-summary summary.svg --top 1")
    assert "margin of class 'yes' in 600 rows" in printed
    drawn = texts_in("summary.svg")
    assert [text for text in drawn if text in FRAME["town"].cat.categories] == ["Oslo", "Rome"]


def test_explain_against_a_background(run, tiny_blocks):
    model = fit(run, SIGNAL)
    FRAME[:50].to_parquet("few.parquet")
    run("explain m.ubj data.parquet --background few.parquet --output out.parquet")
    expected = model.shap_values(FRAME, background=FRAME[:50])
    assert_allclose(pd.read_parquet("out.parquet"), np.roll(expected, 1, axis=1), atol=1e-5)
    run("explain m.ubj few.parquet --background data.parquet --background-rows 1 --output 1.csv")
    base_value = pd.read_csv("1.csv")["base_value"][0]
    assert np.abs(model.inplace_predict(FRAME) - base_value).min() < 1e-5


def test_explain_reads_libsvm_and_stops_at_the_best_round(run):
    rows = np.random.default_rng(0).integers(1, 9, (60, 2))
    Path("data.svm").write_text("".join(f"0 0:{a} 1:{b}\n" for a, b in rows))
    model = hb.train({}, hb.DMatrix(rows, rows[:, 0] * rows[:, 1]), 4)
    model.best_iteration = 1
    model.save_model("m.json")
    run("explain m.json data.svm --background data.svm --output out.tsv --plot-summary s.png")
    table = pd.read_csv("out.tsv", sep="\t")
    assert list(table) == ["base_value", "shap_f0", "shap_f1"]
    assert_allclose(table.sum(axis=1), model[:2].inplace_predict(rows), rtol=1e-5)
    assert Path("s.png").read_bytes().startswith(b"\x89PNG")


def test_the_sample_is_the_same_for_any_batches():
    samples = []
    for batches in (1, 7, 500):
        sample = RowSample(100)
        for batch in np.array_split(np.arange(1000), batches):
            sample.add(len(batch), batch)
        samples.append(sample.kept[0].tolist())
    assert samples[0] == samples[1] == samples[2] == sorted(set(samples[0]))
    assert len(samples[0]) == 100 and 400 < np.mean(samples[0]) < 600


def test_inspect_describes_and_draws(run):
    options = "--patience 2 --rounds 50 --set eta=1 max_depth=3 eval_metric=merror"
    model = fit(
        run, CLASSES, *options.split(), "eval_metric=mlogloss", frame=FRAME.rename(columns=ODD)
    )
    rounds, dump = model.num_boosted_rounds(), "".join(model.get_dump())
    printed = run("inspect m.ubj --plot-importance gain.svg --plot-curve curve.svg")
    for line in (
        "Objective +multi:softprob",
        r"Classes +'\$d\$', '=A1', 'b,c'",
        f"Rounds +{rounds}",
        f"Trees +{rounds * 3}, with {dump.count('leaf=')} leaves and a depth of up to 3",
        "Features +6: 2 categorical, 6 in use",
        f"Validation score +merror .*, mlogloss {model.best_score:.6g}",
        rf"東京 +2 categories +{model.get_score()['東京']:.0f} +[\d.]+%",
    ):
        assert re.search(f"^{line}$", printed, re.MULTILINE), printed
    assert {"=1+$x^$", "東京"} < set(texts_in("gain.svg"))
    assert {ODD["count"][:40] + "…", ODD["count"][-40:]} < set(texts_in("gain.svg"))
    assert {"training", "validation", f"kept: {rounds}", "merror"} < set(texts_in("curve.svg"))
    assert run("inspect m.ubj --plot-importance gain.png").count("font lacks") == 1


def test_train_keeps_the_scores_that_it_saw(run):
    FRAME.assign(y=SIGNAL)[400:].to_parquet("valid.parquet")
    options = ["--valid", "valid.parquet", "--rounds", "18", "--patience", "0"]
    model = fit(run, SIGNAL[:400], *options, frame=FRAME[:400])
    rows = {"training": slice(400), "validation": slice(400, None)}
    curves = stored_curves(model)
    assert [(curve.data, len(curve.rounds)) for curve in curves] == [
        ("training", 10),
        ("validation", 18),
    ]
    for curve in curves:
        part = rows[curve.data]
        errors = [model[:n].inplace_predict(FRAME[part]) - SIGNAL[part] for n in curve.rounds]
        assert_allclose(curve.scores, np.sqrt(np.mean(np.square(errors), axis=1)), rtol=1e-4)
        assert curve.rounds[-1] == 18
    assert stored_curves(hb.train({}, hb.DMatrix(FRAME, SIGNAL), 1, xgb_model=model)) == []


def test_curves_of_format_1_are_read(run):
    printed = run("inspect --plot-curve curve.pdf", FIXTURES / "command" / "curves-1.json")
    assert re.search(r"Training score +rmse 0\.245", printed)
    assert Path("curve.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("kind", ["vector classes", "dart", "targets", "no splits"])
def test_inspect_takes_models_from_elsewhere(run, kind):
    model = model_of(kind)
    model.save_model("m.json")
    trees = model.get_dump()
    lines = [line for tree in trees for line in tree.splitlines()]
    depth = max(line.count("\t") for line in lines)
    facts = f"{len(trees)}, with {sum('leaf=' in line for line in lines)} leaves"
    assert f"{facts} and a depth of up to {depth}\n" in run("inspect m.json")


def test_mistakes_are_named_and_leave_nothing_behind(run, monkeypatch):
    model_of("no splits").save_model("m.ubj")
    damaged = model_of("dart").copy()
    damaged.set_attr(hornbeam_curves=json.dumps({"version": 1, "kept": 4, "curves": [{}]}))
    damaged.save_model("damaged.ubj")
    FRAME.to_parquet("data.parquet")
    FRAME[:0].to_parquet("empty.parquet")
    FRAME.drop(columns="town").to_parquet("narrow.parquet")
    before = set(Path().iterdir())
    for command, complaint in (
        ("inspect m.ubj --plot-curve c.png", "m.ubj: it holds no learning curve"),
        ("inspect m.ubj --plot-importance i.png", "no importances to draw"),
        ("inspect m.ubj --plot-importance i.gif", "must end in .png, .svg or .pdf"),
        ("inspect m.ubj --plot-importance i.png --plot-curve ./i.png", "named for two results"),
        ("inspect damaged.ubj", "hornbeam_curves is unreadable"),
        ("inspect data.parquet", "not a model"),
        ("explain m.ubj narrow.parquet --output o.csv", "there is no column 'town'"),
        ("explain m.ubj empty.parquet", "empty.parquet: there are no rows"),
        ("explain m.ubj empty.parquet --output o.csv --plot-summary s.png", "there are no rows"),
        ("explain m.ubj data.parquet --background empty.parquet", "empty.parquet: there are no"),
        ("explain m.ubj data.parquet --plot-summary no/s.png", "its folder does not exist"),
        ("explain m.ubj data.parquet --output data.parquet", "it is also an input"),
    ):
        assert complaint in run(command, status=1)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install matplotlib" in run("inspect m.ubj --plot-curve c.png", status=1)
    assert set(Path().iterdir()) == before
