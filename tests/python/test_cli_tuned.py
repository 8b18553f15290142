"""`hornbeam train` with parameters chosen from the data, and when it trains a plain model."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost
from numpy.testing import assert_allclose, assert_array_equal

import hornbeam as hb

RANDOM = np.random.default_rng(3)
ROWS = 1500
SHOP = RANDOM.integers(0, 150, ROWS)
TABLE = pd.DataFrame({"size": RANDOM.normal(size=ROWS), "shop": [f"s{shop}" for shop in SHOP]})
AMOUNT = TABLE["size"] + 2 * RANDOM.normal(size=150)[SHOP] + 0.3 * RANDOM.normal(size=ROWS)
WORDS = np.array(["low", "mid", "top"])[np.digitize(AMOUNT, [-1, 1])]
TRAIN = "train data.parquet --label y --model m.ubj"


@pytest.fixture
def fit(run):
    def fit(label, flags="", status=0):
        TABLE.assign(y=label).to_parquet("data.parquet")
        return run(f"{TRAIN} --effort 0.05 {flags}", status=status)

    return fit


def predicted(run, data="data.parquet"):
    run(f"predict m.ubj {data} --output out.parquet")
    return pd.read_parquet("out.parquet")


def number_after(name, printed):
    return float(re.search(rf"Validation score:.*\b{name} ([\d.]+)", printed)[1])


def test_a_regressor_is_the_estimators(fit, run, device):
    printed = fit(AMOUNT, f"--device {device}")
    model = hb.HornbeamRegressor(effort=0.05).fit(TABLE, AMOUNT)
    assert "1,500 rows" in printed
    assert_array_equal(predicted(run)["prediction"], model.predict(TABLE))
    assert number_after("rmse", printed) == pytest.approx(model.validation_score_, rel=1e-5)
    assert f"max_depth={model.chosen_params_['max_depth']} " in printed
    assert ("Only Hornbeam reads" in printed) == bool(model.target_statistics_)
    assert number_after("rmse", run("inspect m.ubj --top 1").replace("score ", "score:")) == (
        number_after("rmse", printed)
    )


@pytest.mark.parametrize("labels", [WORDS, np.where(AMOUNT > 0, "yes", "no")], ids=["3", "2"])
def test_a_classifier_is_the_estimators(fit, run, labels):
    printed = fit(labels)
    model = hb.HornbeamClassifier(effort=0.05).fit(TABLE, labels)
    output = predicted(run)
    assert_array_equal(output["prediction"], model.predict(TABLE))
    assert_allclose(output.iloc[:, 1:], model.predict_proba(TABLE), atol=1e-7)
    # Held-out rows are harder than those trained on.
    assert 60 < number_after("accuracy", printed) < 100 * np.mean(output["prediction"] == labels)
    assert re.search(r"\nshop ", run("explain m.ubj data.parquet"))


def test_a_validation_file_gets_the_saved_models_score(fit, run):
    valid = TABLE.assign(y=AMOUNT + RANDOM.normal(size=ROWS))[:300]
    valid.to_csv("valid.csv", index=False)
    printed = fit(AMOUNT, "--valid valid.csv --set eval_metric=rmse eval_metric=mae")
    errors = predicted(run, "valid.csv")["prediction"] - valid["y"]
    assert number_after("mae", printed) == pytest.approx(errors.abs().mean(), rel=1e-4)
    assert number_after("rmse", printed) == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)
    assert "1,201 rows of 2 features, validating on 299" in fit(WORDS, "--holdout 0.2")


def test_choices_can_be_overridden(fit, run):
    printed = fit(AMOUNT, "--no-statistics --models 1 --patience 3 --set max_depth=1 eta=0.5")
    assert "max_depth=1 " in printed and "learning_rate=0.5 " in printed
    assert "averaged" not in printed
    theirs = xgboost.Booster(model_file="m.ubj")
    assert max(tree.count("leaf") for tree in theirs.get_dump()) == 2
    expected = theirs.inplace_predict(TABLE.astype({"shop": "category"}))
    assert_allclose(predicted(run)["prediction"], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--plain --patience 1", "--plain"),
        ("--rounds 2", "--rounds"),
        ("--patience 0 --set max_depth=1", "--patience 0"),
        ("--set rate_drop=0.1 --patience 1", "dropout"),
    ],
)
def test_a_plain_model_says_why(fit, run, flags, reason):
    assert f"cannot go with {reason}" in fit(np.exp(AMOUNT), flags, status=1)
    printed = run(f"{TRAIN} {flags}")
    assert f"because of {reason}" in printed and "validating on 300" in printed


def test_sparse_rows_queries_and_tiny_files(run):
    lines = [(int(size > 0), f"1:{size} 3:1") for size in TABLE["size"][:200]]
    Path("data.svm").write_text("".join(f"{y} {row}\n" for y, row in lines))
    assert number_after("accuracy", run("train data.svm --model m.ubj --effort 0.05")) > 95
    Path("data.svm").write_text(
        "".join(f"{y} qid:{at // 20} {row}\n" for at, (y, row) in enumerate(lines))
    )
    assert "groups that were held out whole" in run("train data.svm --model m.ubj --patience 1")
    Path("tiny.csv").write_text("x,y\n1,a\n2,b\n")
    assert "too few rows" in run("train tiny.csv --label y --model m.ubj")
    assert "Rounds" in run("inspect m.ubj")


def test_a_memory_limit_says_which_features_it_costs(fit):
    assert "text gives no words or statistics" in fit(AMOUNT, "--memory-limit 1GB")
