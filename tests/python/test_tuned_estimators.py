"""HornbeamClassifier and HornbeamRegressor."""

import functools
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from samples import BINARY, THREE_CLASSES, X, Y
from sklearn.base import clone
from sklearn.metrics import log_loss

import hornbeam as hb
from hornbeam.core import XGBoostError

FIXTURES = Path(__file__).parents[1] / "fixtures/estimators"
Regressor = functools.partial(hb.HornbeamRegressor, effort=0.05)
Classifier = functools.partial(hb.HornbeamClassifier, effort=0.05)
FIT, TEST = slice(0, 6000), slice(6000, None)


def make_orders(rows=9000):
    """Each of 500 customers has a level, and each pair of a shop and a product has another."""
    random = np.random.default_rng(3)
    customer, shop, product = (random.integers(count, size=rows) for count in (500, 30, 30))
    frame = pd.DataFrame(
        {
            "size": random.standard_normal(rows),
            "customer": [f"c{each}" if each else None for each in customer],
            "shop": pd.Categorical(shop),
            "product": [f"p{each}" for each in product],
        }
    )
    levels = random.standard_normal(500)[customer] + random.standard_normal((30, 30))[shop, product]
    return frame, frame["size"].to_numpy() + levels + 0.3 * random.standard_normal(rows)


ORDERS, PRICE = make_orders()
GRADE = np.array(["low", "middle", "high"])[np.digitize(PRICE, [-1, 1])]


@functools.cache
def priced():
    return Regressor(effort=0.2).fit(ORDERS[FIT], PRICE[FIT])


def error_of(model, x=ORDERS, y=PRICE):
    return np.sqrt(np.mean((model.predict(x[TEST]) - y[TEST]) ** 2))


def bytes_of(model):
    return model.get_booster().save_raw()


def test_statistics_find_the_column_and_the_pair_that_matter():
    assert {("customer",), ("shop", "product")} <= {
        tuple(sorted(each, reverse=True)) for each in priced().target_statistics_
    }
    assert Regressor(target_statistics=False).fit(ORDERS, PRICE).target_statistics_ == []
    assert error_of(priced()) < 0.85 * error_of(hb.XGBRegressor().fit(ORDERS[FIT], PRICE[FIT]))


def test_the_validation_score_foretells_the_error_on_new_rows():
    assert priced().validation_score_ == pytest.approx(error_of(priced()), rel=0.15)


@pytest.mark.parametrize("rounds", [None, 150])
def test_no_label_leaks_through_statistics(rounds):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({name: random.integers(2500, size=9000) for name in "abc"})
    frame = frame.astype("category")
    y = random.integers(2, size=9000)
    model = Classifier(n_estimators=rounds, learning_rate=0.03).fit(frame[FIT], y[FIT])
    assert len(model.target_statistics_) >= 3
    assert log_loss(y[TEST], model.predict_proba(frame[TEST])) < np.log(2) + 0.015
    if rounds is None:
        assert model.validation_score_ > np.log(2) - 0.01


def test_an_identifier_gets_no_table():
    frame = pd.DataFrame({"id": [f"row{each}" for each in range(len(X))], "x": X[:, 0]})
    model = Regressor().fit(frame, Y)
    assert model.target_statistics_ == []
    assert model.feature_importances_.tolist() == [0, 1]
    assert_allclose(Regressor().fit(frame[["id"]], Y).predict(frame[["id"]]), Y.mean(), atol=0.05)


@pytest.mark.parametrize("size", [1, 2000, 12_000])
def test_tables_keep_within_their_size(size):
    model = Regressor(max_statistics_size=size).fit(ORDERS[FIT], PRICE[FIT])
    keys = model.get_booster()._engine.statistic_keys()
    assert 16 * sum(keys) <= size
    assert (sum(keys) > 0) == (size > 1)
    assert error_of(model) < PRICE.std()


def test_an_unknown_category_is_missing_and_without_those_an_ordinary_one():
    strangers, blanks = (ORDERS[:50].assign(customer=name) for name in ("stranger", None))
    assert_array_equal(priced().predict(strangers), priced().predict(blanks))
    known = ORDERS.customer.notna().to_numpy()
    model = Regressor().fit(ORDERS[known], PRICE[known])
    assert abs(model.predict(strangers.assign(size=0.0)).mean()) < 1  # the customers' spread


CASES = {
    "statistics": lambda **given: Regressor(**given).fit(ORDERS[:3000], PRICE[:3000]),
    "classes": lambda **given: Classifier(**given).fit(ORDERS[:1500], GRADE[:1500]),
    "numbers": lambda **given: Classifier(class_weight="balanced", **given).fit(X, BINARY),
    "eval_set": lambda **given: Regressor(**given).fit(
        ORDERS[:3000], PRICE[:3000], eval_set=[(ORDERS[TEST], PRICE[TEST])]
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_seed_gives_the_same_bytes_everywhere(case, device, monkeypatch):
    expected = bytes_of(CASES[case](n_jobs=1, random_state=5))
    assert bytes_of(CASES[case](n_jobs=3, random_state=5, device=device)) == expected
    monkeypatch.setenv("HORNBEAM_SIMD", "baseline")
    assert bytes_of(CASES[case](n_jobs=1, random_state=5)) == expected
    assert bytes_of(CASES[case](random_state=6)) != expected


@pytest.mark.gpu
def test_rows_on_the_gpu_give_the_same_bytes():
    cupy = pytest.importorskip("cupy")
    model = Classifier(class_weight="balanced", device="cuda")
    assert bytes_of(model.fit(cupy.asarray(X), cupy.asarray(BINARY))) == bytes_of(
        CASES["numbers"]()
    )


def test_every_chosen_value_can_be_read_and_given():
    given = {name: value + 1 for name, value in priced().chosen_params_.items() if name != "plan"}
    given.update(n_estimators=7, learning_rate=0.125, subsample=0.5)
    given.update(colsample_bytree=0.75, colsample_bynode=0.875)
    assert set(given) <= set(priced().get_params())
    model = Regressor(**given).fit(ORDERS[:2000], PRICE[:2000])
    assert model.chosen_params_ == pytest.approx(given)
    booster = model.get_booster()
    assert booster.num_boosted_rounds() == 7
    assert len(booster.get_dump()) == 7 * given["n_models"]
    used = json.loads(booster.save_config())["learner"]["gradient_booster"]["tree_train_param"]
    for name in set(given) - {"n_estimators", "n_models"}:
        assert float(used[name]) == pytest.approx(given[name])


def test_an_alias_counts_as_given():
    assert Regressor(eta=0.25).fit(X, Y).chosen_params_["learning_rate"] == 0.25


def test_without_sampling_the_mean_of_models_is_one_plain_model():
    given = {"n_estimators": 20, "learning_rate": 0.2, "max_depth": 3, "subsample": 1}
    given.update(colsample_bytree=1, colsample_bynode=1, random_thresholds=0)
    given.update(reg_lambda=1, min_child_weight=1)
    mean = Classifier(n_models=3, **given).fit(X, THREE_CLASSES)
    plain = hb.XGBClassifier(**given).fit(X, THREE_CLASSES)
    assert_allclose(mean.predict_proba(X), plain.predict_proba(X), atol=1e-5)


def test_depth_follows_the_data():
    random = np.random.default_rng(1)
    bits = random.integers(2, size=(8000, 10)).astype(np.float32)
    product = (1 + 2 * bits).prod(axis=1)
    assert Regressor(effort=0.3).fit(bits, product).chosen_params_["max_depth"] > 6
    additive = X[:, :3].sum(axis=1) + 0.25 * random.standard_normal(len(X))
    assert Regressor(effort=0.3).fit(X, additive).chosen_params_["max_depth"] < 6


@pytest.mark.parametrize("models", [None, 1, 2])
def test_no_row_is_wasted(models):
    covers = Regressor(n_models=models, subsample=1).fit(X, Y).get_booster().trees_to_dataframe()
    assert_allclose(covers[covers.Node == 0].Cover, len(X), rtol=2**-8)


def test_an_eval_set_guides_stopping_and_no_row_is_held_out():
    sets = [(ORDERS[:100], PRICE[:100]), (ORDERS[TEST].iloc[:, ::-1], PRICE[TEST])]
    model = Regressor(n_models=1, subsample=1, eval_metric=["mae", "rmse"])
    model.fit(ORDERS[FIT], PRICE[FIT], eval_set=sets)
    curve = model.evals_result()["validation_1"]["rmse"]
    assert len(curve) == model.chosen_params_["n_estimators"]
    assert curve[-1] == pytest.approx(min(curve), rel=1e-3)  # of the pruned model
    assert curve[-1] == model.validation_score_ == pytest.approx(error_of(model), rel=1e-5)
    assert model.get_booster().trees_to_dataframe().Cover.max() == pytest.approx(6000, rel=2**-8)
    assert list(model.evals_result()["validation_0"]) == ["mae", "rmse"]
    assert (model.best_iteration, model.best_score) == (len(curve) - 1, curve[-1])


def test_with_patience_n_estimators_is_a_limit():
    noise = np.random.default_rng(0).standard_normal(len(X))
    model = Regressor(n_estimators=500, early_stopping_rounds=5).fit(X, noise)
    assert model.get_booster().num_boosted_rounds() < 100


def test_a_metric_where_higher_is_better():
    assert Classifier(eval_metric="auc").fit(X, BINARY).validation_score_ > 0.97


def test_class_weight_is_a_weight_for_each_row():
    y = np.where(Y > 1, "rare", "common")
    own = 1 + np.arange(len(y)) % 3
    model = Classifier(class_weight={"rare": 4}).fit(X, y, sample_weight=own)
    assert bytes_of(model) == bytes_of(Classifier().fit(X, y, own * np.where(y == "rare", 4, 1)))
    noise = np.random.default_rng(0).standard_normal((len(y), 2))
    balanced = Classifier(class_weight="balanced").fit(noise, y)
    assert balanced.predict_proba(noise).mean(axis=0) == pytest.approx([0.5, 0.5], abs=0.05)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_numeric_target_is_referred_to_the_regressor(class_weight):
    with pytest.raises(ValueError, match="HornbeamRegressor"):
        Classifier(class_weight=class_weight).fit(X, Y)


def test_weight_zero_is_no_row_and_the_scale_of_weights_hardly_matters():
    kept = np.arange(len(X)) % 4 > 0
    model = Regressor().fit(X, np.where(kept, Y, 1e6), sample_weight=kept)
    assert_array_equal(model.predict(X), Regressor().fit(X[kept], Y[kept]).predict(X))
    faint = Regressor().fit(X, Y, sample_weight=kept * 1e-6)
    assert faint.validation_score_ == pytest.approx(model.validation_score_, rel=0.15)


def test_constraints_name_the_users_columns():
    model = Regressor(monotone_constraints={"size": -1}).fit(ORDERS.iloc[FIT, ::-1], PRICE[FIT])
    assert model.target_statistics_
    assert (model.predict(ORDERS.assign(size=1.0)) <= model.predict(ORDERS.assign(size=0.0))).all()

    apart = [["customer"], ["size", "shop", "product"]]
    model = Regressor(interaction_constraints=apart).fit(ORDERS[FIT], PRICE[FIT])
    effect = model.predict(ORDERS.assign(customer="c1")) - model.predict(
        ORDERS.assign(customer="c2")
    )
    assert np.ptp(effect) < 1e-4 < abs(effect[0])


@pytest.mark.parametrize(
    ("x", "y", "given"),
    [
        (scipy.sparse.csr_array(X), Y, {}),
        (X, np.stack([Y, -Y], axis=1), {}),
        (ORDERS, np.stack([PRICE, -PRICE], axis=1), {"multi_strategy": "multi_output_tree"}),
        (ORDERS, np.round(PRICE + 9), {"objective": "count:poisson"}),
        (X, Y, {"objective": "reg:absoluteerror"}),
        (X, Y, {"num_parallel_tree": 2, "max_bin": 32}),
        (X, Y * 1e20, {}),
    ],
)
def test_other_inputs_and_objectives(x, y, given):
    model = Regressor(**given).fit(x, y)
    assert np.abs(model.predict(x) - y).mean() < 0.6 * np.abs(y - y.mean(axis=0)).mean()


@pytest.mark.parametrize("rows", [2, 5, 19, 20, 33])
def test_a_handful_of_rows(rows):
    labels = np.arange(rows) % 2 + (np.arange(rows) == 4) * 2
    model = Classifier().fit(ORDERS[:rows], labels)
    assert_allclose(model.predict_proba(ORDERS[:99]).sum(axis=1), 1, atol=1e-5)
    assert_allclose(Regressor().fit(X[:rows], np.full(rows, 3.0)).predict(X), 3)


def test_a_model_survives_files_and_pickles(tmp_path):
    model = Classifier().fit(ORDERS[:2000], GRADE[:2000])
    model.save_model(tmp_path / "model.ubj")
    loaded = clone(model).fit(X, BINARY)
    loaded.load_model(tmp_path / "model.ubj")
    assert not hasattr(loaded, "chosen_params_")
    unpickled = pickle.loads(pickle.dumps(model))
    assert unpickled.chosen_params_ == model.chosen_params_
    for other in (loaded, unpickled):
        assert_array_equal(other.predict(ORDERS), model.predict(ORDERS))
        assert_array_equal(other.predict_proba(ORDERS), model.predict_proba(ORDERS))


def test_a_stored_pickle_opens():
    model = pickle.loads((FIXTURES / "tuned-classifier-1.pkl").read_bytes())
    rows = pd.DataFrame({"city": ["c0", "c1", "c2", "c3"]})
    assert model.predict(rows).tolist() == ["even", "odd", "even", "odd"]
    assert model.target_statistics_ == [("city",)]
    assert clone(model).get_params()["n_models"] == 2


def test_xgboost_reads_a_model_without_statistics():
    xgboost = pytest.importorskip("xgboost")
    model = Classifier(target_statistics=False).fit(X, THREE_CLASSES)
    theirs = xgboost.Booster(model_file=bytes_of(model))
    assert_allclose(theirs.inplace_predict(X), model.predict_proba(X), atol=1e-5)


def test_verbose_prints_what_was_chosen(capsys):
    model = Regressor().fit(X, Y)
    assert capsys.readouterr().out == ""
    model.fit(X, Y, verbose=True)
    assert f"max_depth={model.chosen_params_['max_depth']}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"n_models": 0}, "n_models must be"),
        ({"n_models": 10**6}, "n_models must be"),
        ({"n_estimators": 0}, "n_estimators must be"),
        ({"effort": float("nan")}, "effort must be"),
        ({"max_statistics_size": "much"}, "max_statistics_size must be"),
        ({"objective": "rank:ndcg"}, "rank:ndcg"),
        ({"objective": "count:poisson"}, "label"),
        ({"class_weight": "balanced"}, "class_weight"),
        ({"rate_drop": 0.1}, "dropout"),
        ({"max_depth": -1}, "max_depth"),
    ],
)
def test_what_cannot_work_is_named_and_leaves_the_model(given, message):
    model = Regressor(n_estimators=2).fit(X[:99], Y[:99])
    before = model.predict(X)
    with pytest.raises(XGBoostError, match=message):
        model.set_params(**given).fit(X, Y)
    assert_array_equal(model.predict(X), before)
