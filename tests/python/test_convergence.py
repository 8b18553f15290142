"""Every objective learns ordinary labels with default settings, whatever their unit."""

import numpy as np
import pytest

import hornbeam as hb

ROWS = 800
RNG = np.random.default_rng(2)
X, NEW_X = RNG.random((2, ROWS, 2))
NOISE = RNG.standard_normal(ROWS)

MEDIANS = [
    {"objective": "reg:absoluteerror"},
    {"objective": "reg:pseudohubererror"},
    {"objective": "reg:quantileerror", "quantile_alpha": 0.5},
]
FAILURE_TIMES = [
    {"objective": "survival:aft", "aft_loss_distribution": name}
    for name in ("normal", "logistic", "extreme")
]
RATIOS = [
    {"objective": "reg:gamma"},
    {"objective": "reg:tweedie"},
    {"objective": "reg:tweedie", "tweedie_variance_power": 1.95},
    *FAILURE_TIMES,
]
ALL = [
    {"objective": "reg:squarederror"},
    {"objective": "reg:squaredlogerror"},
    {"objective": "reg:squaredlog1perror"},
    {"objective": "reg:expectileerror", "expectile_alpha": 0.5},
    {"objective": "count:poisson"},
    {"objective": "reg:tweedie", "tweedie_variance_power": 1},
    *MEDIANS,
    *RATIOS,
]


def each(cases):
    return pytest.mark.parametrize("params", cases, ids=lambda p: " ".join(map(str, p.values())))


def fit(params, labels, rounds=100, **fields):
    names = (
        ["label_lower_bound", "label_upper_bound"] if "aft" in params["objective"] else ["label"]
    )
    data = hb.DMatrix(X, **{**dict.fromkeys(names, labels), **fields})
    return hb.train({"nthread": 1, **params}, data, rounds)


def predict(params, labels, rounds=100):
    return fit(params, labels, rounds).inplace_predict(NEW_X).astype(float)


@each(ALL)
@pytest.mark.parametrize(
    ("offset", "unit"), [(0, 1e-3), (0, 1), (0, 1e3), (0, 1e8), (1e4, 100), (1e9, 1e7)]
)
def test_labels_in_any_unit_are_learnt(params, offset, unit):
    predicted = predict(params, offset + unit * np.exp(2 * X[:, 0] + 0.05 * NOISE))
    truth = np.exp(2 * NEW_X[:, 0])
    assert np.sqrt(np.mean(((predicted - offset) / unit - truth) ** 2)) < 0.2 * truth.std()


@each(RATIOS)
def test_labels_across_twelve_powers_of_ten_are_learnt(params):
    predicted = predict(params, 10 ** (12 * X[:, 0] - 3))
    assert np.abs(np.log10(predicted) - (12 * NEW_X[:, 0] - 3)).mean() < 0.1


@each(ALL)
def test_a_small_group_of_far_larger_labels_is_learnt(params):
    predicted = predict(params, np.where(X[:, 0] > 0.9, 1e4, 1) * np.exp(0.05 * NOISE))
    assert np.median(predicted[NEW_X[:, 0] > 0.9]) == pytest.approx(1e4, rel=0.1)
    assert np.median(predicted[NEW_X[:, 0] < 0.9]) == pytest.approx(1, abs=1)


@each(MEDIANS)
@pytest.mark.parametrize(("count", "filler"), [(3, 999_999_999), (40, -1e30)])
def test_filler_labels_do_not_move_a_median(params, count, filler):
    labels = np.where(np.arange(ROWS) < count, filler, 10 * X[:, 0] + NOISE)
    errors = np.abs(predict(params, labels) - 10 * NEW_X[:, 0])
    assert np.median(errors) < 0.7
    assert np.quantile(errors, 0.95) < 3


@each(MEDIANS)
def test_the_median_of_skewed_labels_is_found(params):
    labels = 1000 * np.exp(NOISE)
    model = hb.train(params, hb.DMatrix(np.ones((ROWS, 1)), labels), 100)
    assert model.inplace_predict(np.ones((1, 1)))[0] == pytest.approx(np.median(labels), rel=0.04)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e9])
def test_the_gaps_between_expectiles_are_learnt(unit):
    params = {"objective": "reg:expectileerror", "expectile_alpha": [0.1, 0.9], "max_depth": 1}
    gaps = np.diff(predict(params, unit * (0.2 + X[:, 0]) * NOISE))[:, 0] / unit
    # The expectiles of the standard normal distribution at these levels are 1.72 apart.
    assert np.abs(gaps - 1.72 * (0.2 + NEW_X[:, 0])).mean() < 0.2


@each(FAILURE_TIMES)
def test_the_intercept_of_failure_times_allows_for_censoring(params):
    times = 1e6 * np.exp(NOISE)
    bounds = {
        "label_lower_bound": np.minimum(times, 1e6),
        "label_upper_bound": np.where(times > 1e6, np.inf, times),
    }
    start, end = (
        fit({**params, **change}, None, 50, **bounds).inplace_predict(X[:1])
        for change in ({"eta": 0}, {"gamma": 1e9})
    )
    assert start == pytest.approx(end, rel=0.01)


def test_the_likelihood_of_long_times_still_tells_models_apart():
    times = 1e15 * np.exp(3 * X[:, 0])
    data = hb.DMatrix(X, label_lower_bound=times, label_upper_bound=times)
    early, late = (float(fit(FAILURE_TIMES[0], times, n).eval(data).split(":")[1]) for n in (1, 9))
    assert late < early - 0.1


@pytest.mark.parametrize("events", [0.3, 1])
def test_hazards_stay_finite_in_a_long_run(events):
    times = np.exp(NOISE - 4 * X[:, 0])[:300]
    data = hb.DMatrix(X[:300], np.where(np.arange(300) < 300 * events, times, -times))
    model = hb.train({"objective": "survival:cox", "eta": 0.9, "nthread": 1}, data, 1500)
    assert np.isfinite(np.log(model.inplace_predict(np.vstack([X, NEW_X])))).all()


@pytest.mark.parametrize("mean", [0.05, 3, 1e6])
@each([{"objective": "count:poisson"}, {"objective": "reg:tweedie", "tweedie_variance_power": 1}])
def test_a_count_model_predicts_about_its_own_total(params, mean):
    counts = np.random.default_rng(0).poisson(mean * np.exp(2 * X[:, 0]))
    for rounds in (10, 100):
        total = fit(params, counts, rounds).inplace_predict(X).sum()
        assert total == pytest.approx(counts.sum(), rel=0.05)


@pytest.mark.parametrize("unit", [1e-6, 1, 1e6])
def test_a_normal_distribution_is_learnt_in_any_unit(unit):
    labels = unit * (5 * X[:, 0] + (0.2 + X[:, 1]) * NOISE)
    means, log_variances = predict({"objective": "reg:normal", "max_depth": 1}, labels).T
    assert np.abs(means / unit - 5 * NEW_X[:, 0]).mean() < 0.2
    assert np.abs(np.exp(log_variances / 2) / unit - 0.2 - NEW_X[:, 1]).mean() < 0.15
