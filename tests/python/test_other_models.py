"""Stored files of LightGBM and CatBoost, which need neither library."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hornbeam as hb
from hornbeam.cli import main

FIXTURES = Path(__file__).parents[1] / "fixtures"
ROWS_FILE = FIXTURES / "other_models" / "rows.csv"
ROWS = pd.read_csv(ROWS_FILE).astype({"town": "category", "zone": "category"})
EXPECTED = json.loads((FIXTURES / "other_models" / "expected.json").read_text())
LIGHTGBM = (FIXTURES / "lightgbm" / "regression.txt").read_text()
CATBOOST = (FIXTURES / "catboost" / "regression.json").read_text()


def assert_close(ours, theirs):
    np.testing.assert_allclose(ours, np.reshape(theirs, ours.shape), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("file", EXPECTED)
def test_predictions_and_shap_values_are_the_librarys(file):
    booster = hb.Booster(model_file=FIXTURES / file)
    saved = [hb.Booster(model_file=booster.save_raw(kind)) for kind in ("json", "ubj")]
    for model in booster, pickle.loads(pickle.dumps(booster)), *saved:
        assert_close(model.inplace_predict(ROWS), EXPECTED[file]["predictions"])
        assert_close(model.inplace_predict(ROWS[ROWS.columns[::-1]]), EXPECTED[file]["predictions"])
        assert_close(model.shap_values(ROWS), EXPECTED[file]["shap"])


@pytest.mark.parametrize("file", EXPECTED)
def test_the_command_line_scores_with_them(file, tmp_path):
    output = tmp_path / "scores.csv"
    assert main(["predict", str(FIXTURES / file), str(ROWS_FILE), "--output", str(output)]) == 0
    scores = pd.read_csv(output)
    if len(scores.columns) > 1:
        assert ("probability_top" in scores) == file.startswith("catboost")
        del scores["prediction"]
    assert_close(scores.to_numpy(), EXPECTED[file]["predictions"])


@pytest.mark.parametrize("text", [LIGHTGBM, CATBOOST], ids=["lightgbm", "catboost"])
def test_a_file_that_windows_has_saved_is_the_same_model(text):
    resaved = text.replace("\n", "\r\n").encode("utf-8-sig")
    models = [hb.Booster(model_file=content).save_raw() for content in (text.encode(), resaved)]
    assert models[0] == models[1]


@pytest.mark.parametrize(
    ("text", "pattern", "replacement", "message"),
    [
        (LIGHTGBM, r"(?s)Tree=1.*", "", "cut off before 'end of trees'"),
        (LIGHTGBM, r"(?s)Tree=1.*end of trees", "end of trees", "'tree_sizes' has 2 values"),
        (LIGHTGBM, r"(?s)\[num_leaves.*", "", "cut off before 'end of parameters'"),
        (LIGHTGBM, r"\]\]\n", "", "'pandas_categorical' is cut off"),
        (LIGHTGBM, r"version=v4", "version=v5", "format 'v5'"),
        (LIGHTGBM, r"num_leaves=6", "num_leaves=500000000", "tree 0: 'leaf_value' has 6 values"),
        (LIGHTGBM, r"left_child=\S+", "left_child=0", "reached twice"),
        (LIGHTGBM, r"left_child=\S+", "left_child=77", "child 77 does not exist"),
        (LIGHTGBM, r"split_feature=\S+", "split_feature=4", "reads column 4"),
        (LIGHTGBM, r"leaf_value=\S+", "leaf_value=1,5", "cannot hold '1,5'"),
        (LIGHTGBM, r"leaf_value=\S+", "leaf_value=1e99", "float32 cannot hold"),
        (LIGHTGBM, r"is_linear=0", "is_linear=1", "linear_tree"),
        (LIGHTGBM, r"=regression", "=regression sqrt", "reg_sqrt"),
        (LIGHTGBM, r"=regression", "=cross_entropy_lambda", "cross_entropy_lambda"),
        (CATBOOST, r'"scale_and_bias.*', "", "cut off"),
        (CATBOOST, r'"leaf_values": \[', '"leaf_values": [1, ', "9 'leaf_values'"),
        (CATBOOST, r'"float_feature_index": \d', '"float_feature_index": 9', "from 0 to 1, not 9"),
        (CATBOOST, r'"cat_features_hash"', '"other"', "known only by its hash"),
        (CATBOOST, r'"cat_features_hash"', '"ctrs"', "category statistics"),
        (CATBOOST, r'"RMSE"', '"RMSEWithUncertainty"', "RMSEWithUncertainty"),
        (CATBOOST, r'"RMSE"', "[" * 100_000 + "]" * 100_000, "'type' must be text"),
    ],
    ids=lambda value: re.sub(r"\W", "", value)[:16],
)
def test_a_fault_is_named(text, pattern, replacement, message):
    damaged, count = re.subn(pattern, replacement, text, count=1)
    assert count == 1
    with pytest.raises(ValueError, match=message):
        hb.Booster(model_file=damaged.encode())
