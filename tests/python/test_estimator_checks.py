"""scikit-learn's own conformance checks."""

import numpy as np
import pytest
import scipy.sparse
from samples import THREE_CLASSES, X
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

import hornbeam as hb

ESTIMATORS = [
    hb.XGBClassifier(n_estimators=10),
    hb.XGBRegressor(n_estimators=10),
    hb.XGBRFClassifier(n_estimators=10),
    hb.XGBRFRegressor(n_estimators=10),
]


def expected_failures(estimator):
    if type(estimator).__name__.startswith("XGBRF"):
        weights = (
            "a forest samples rows, so it keeps or drops a weighted row whole, but not its copies"
        )
    else:
        weights = (
            "it asks for 1e-7, which the rounding of gradients exceeds; the test below allows 1e-5"
        )
    return {
        "check_sample_weight_equivalence_on_dense_data": weights,
        "check_sample_weight_equivalence_on_sparse_data": weights,
        "check_regressor_multioutput": "it asks for float64, but we follow XGBoost's float32",
    }


@parametrize_with_checks(ESTIMATORS, expected_failed_checks=expected_failures)
def test_estimator_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("estimator", ESTIMATORS[:2], ids=["classifier", "regressor"])
def test_a_weight_equals_that_many_copies_of_a_row(estimator, form):
    x, y, copies = X[:60], THREE_CLASSES[:60], np.arange(60) % 4
    weighted = clone(estimator).fit(form(x), y, sample_weight=copies)
    repeated = clone(estimator).fit(form(x.repeat(copies, axis=0)), y.repeat(copies))
    np.testing.assert_allclose(
        weighted.predict(X, output_margin=True), repeated.predict(X, output_margin=True), atol=1e-5
    )
