"""Another library's parameter is taken only if it means what ours does."""

import numpy as np
import pytest

import hornbeam as hb
from hornbeam.cli import main

LABELS = np.arange(300) % 3
X = LABELS[:, None].astype(float)


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("loss_function", "MAE", "`objective`"),
        ("loss", lambda labels, margins: 0, "`objective`"),
        ("bagging_fraction", 0.5, "`subsample`"),
        ("num_leafs", 31, "`max_leaves`"),
        ("l2_leaf_reg", 3, "`reg_lambda`"),
        ("num_leaves", 31, "`max_leaves`"),
        ("iterations", 5, "`n_estimators`"),
        ("min_data_in_leaf", 20, "`min_samples_leaf`"),
        ("class_weight", {0: 1, 1: 5}, "`scale_pos_weight`"),
        ("linear_tree", True, "no equivalent"),
    ],
)
def test_a_name_is_refused_with_its_equivalent(name, value, advice):
    with pytest.raises(ValueError, match=f"'{name}'.*{advice}"):
        hb.train({name: value, "verbosity": 0}, hb.DMatrix(X, LABELS))
    for estimator in (hb.XGBClassifier, hb.XGBRegressor):
        with pytest.raises(ValueError, match=f"'{name}'.*{advice}"):
            estimator(**{name: value}).fit(X, LABELS)


@pytest.mark.parametrize(
    ("theirs", "ours", "value"),
    [
        ("shrinkage_rate", "learning_rate", 0.07),
        ("depth", "max_depth", 2),
        ("lambda_l1", "reg_alpha", 3),
        ("lambda_l2", "reg_lambda", 7),
        ("min_sum_hessian_in_leaf", "min_child_weight", 9),
        ("min_split_gain", "gamma", 2),
        ("feature_fraction", "colsample_bytree", 0.5),
        ("feature_fraction_bynode", "colsample_bynode", 0.5),
        ("rsm", "colsample_bylevel", 0.5),
        ("mc", "monotone_constraints", [1]),
        ("num_classes", "num_class", 3),
        ("random_seed", "seed", 5),
        ("thread_count", "nthread", 1),
    ],
)
def test_an_exact_equivalent_is_taken(theirs, ours, value):
    configs = [hb.Booster(each).save_config() for each in ({theirs: value}, {ours: value}, {})]
    assert configs[0] == configs[1] != configs[2]


@pytest.mark.parametrize("estimator", [hb.XGBRegressor, hb.HornbeamRegressor])
def test_estimators_keep_to_an_equivalent(estimator):
    theirs = estimator(n_estimators=3, depth=1, lambda_l2=50).fit(X, LABELS)
    ours = estimator(n_estimators=3, max_depth=1, reg_lambda=50).fit(X, LABELS)
    np.testing.assert_array_equal(theirs.predict(X), ours.predict(X))


@pytest.mark.parametrize("mode", [[], ["--plain"]])
def test_the_command_line_refuses_it_too(mode, tmp_path, capsys):
    table, model = tmp_path / "a.csv", tmp_path / "model.ubj"
    table.write_text("x,y\n" + "".join(f"{n},{n / 7}\n" for n in range(50)))
    options = ["--label", "y", "--model", str(model), "--set", "l2_leaf_reg=1", *mode]
    assert main(["train", str(table), *options]) != 0
    assert "reg_lambda" in capsys.readouterr().err
    assert not model.exists()


@pytest.mark.parametrize(
    ("name", "ending"),
    [
        ("learningRate", "mean 'learning_rate'[?]$"),
        ("lamda_l1", "mean 'lambda_l1'[?]$"),
        ("lambda_bias", "not used$"),
    ],
)
def test_only_a_close_name_is_suggested(name, ending):
    with pytest.warns(UserWarning, match=ending):
        hb.Booster({name: 1})


def test_validate_parameters_lets_only_a_programs_own_keys_pass():
    hb.Booster({"experiment": "first", "validate_parameters": False})
    with pytest.raises(ValueError, match="num_leaves"):
        hb.Booster({"num_leaves": 3, "validate_parameters": False})


def test_num_class_alone_chooses_softmax():
    data = hb.DMatrix(X, LABELS)
    np.testing.assert_array_equal(hb.train({"num_class": 3}, data).predict(data), LABELS)
    booster = hb.Booster({"objective": "multi:softprob"})
    booster.set_param("num_class", 3)
    booster.update(data, 0)
    assert booster.predict(data).shape == (300, 3)
