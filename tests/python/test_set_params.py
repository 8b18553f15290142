"""`set_params` on a fitted estimator."""

import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from samples import THREE_CLASSES, X, Y

import hornbeam as hb

KINDS = [
    (hb.XGBRegressor, Y),
    (hb.XGBClassifier, THREE_CLASSES),
    (hb.XGBRFRegressor, Y),
    (hb.HornbeamRegressor, Y),
    (hb.HornbeamClassifier, THREE_CLASSES),
]


@pytest.fixture(params=KINDS, ids=lambda kind: kind[0].__name__)
def model(request):
    kind, labels = request.param
    return kind(n_estimators=3, max_depth=2).fit(X[:200], labels[:200])


def metrics_of(model):
    line = model.get_booster().eval(hb.DMatrix(X, Y), "all")
    return [cell.split(":")[0] for cell in line.split("\tall-")[1:]]


def test_metrics_are_replaced():
    model = hb.XGBRegressor(n_estimators=2, eval_metric="mape").fit(X, Y)
    assert metrics_of(model.set_params(eval_metric="mae")) == ["mae"]
    assert metrics_of(model.set_params(eval_metric=["rmse", "mae", max])) == ["rmse", "mae"]
    assert metrics_of(model.set_params(max_depth=3)) == ["rmse", "mae"]
    assert metrics_of(model.set_params(eval_metric=None)) == ["rmse"]


def test_training_parameters_reach_the_booster(model):
    model.set_params(max_depth=5, eta=0.5, n_jobs=1, n_estimators=9, importance_type="cover")
    learner = json.loads(model.get_booster().save_config())["learner"]
    trees = learner["gradient_booster"]["tree_train_param"]
    assert (trees["max_depth"], float(trees["eta"])) == ("5", 0.5)
    assert learner["generic_param"]["nthread"] == "1" and model.n_estimators == 9


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "arguments",
    [
        {"objective": "count:poisson", "base_score": 0.9},
        {"objective": "reg:quantileerror", "quantile_alpha": [0.1, 0.9]},
        {"num_class": 7, "num_parallel_tree": 4, "multi_strategy": "multi_output_tree"},
        {"booster": "dart", "rate_drop": 0.5, "learning_rate": 0.01, "max_bin": 4},
        {"monotone_constraints": {"of the next table": 1}, "eval_metric": "mae"},
    ],
)
def test_the_model_stays_as_it_was_fitted(model, arguments):
    before = model.predict(X, output_margin=True), model.predict(X)
    model.set_params(**arguments)
    assert arguments.items() <= model.get_params().items()
    for each in (model, pickle.loads(pickle.dumps(model))):
        assert_array_equal(each.predict(X, output_margin=True), before[0])
        assert_array_equal(each.predict(X), before[1])


def test_a_refused_value_changes_nothing(model):
    before = model.get_params(), model.get_booster().save_config()
    with pytest.raises(ValueError, match="subsample"):
        model.set_params(eval_metric="mae", eta=0.5, n_estimators=9, subsample=2)
    assert (model.get_params(), model.get_booster().save_config()) == before


def test_a_generator_is_not_drawn_from():
    generator = np.random.default_rng(0)
    model = hb.XGBRegressor(n_estimators=1, random_state=generator).fit(X, Y)
    state = generator.bit_generator.state
    model.set_params(max_depth=2).set_params(random_state=generator)
    assert generator.bit_generator.state == state and model.random_state is generator


@pytest.mark.filterwarnings("error")
def test_an_estimators_own_arguments_stay_out_of_the_booster():
    tuned = hb.HornbeamRegressor(n_estimators=1).fit(X[:200], Y[:200])
    assert tuned.set_params(effort=2, n_models=1).effort == 2
    on_cluster = pytest.importorskip("hornbeam.dask").DaskXGBRegressor()
    on_cluster.load_model(hb.train({}, hb.DMatrix(X, Y), 1).save_raw())
    assert metrics_of(on_cluster.set_params(memory_limit="1GB", eval_metric="mae")) == ["mae"]
