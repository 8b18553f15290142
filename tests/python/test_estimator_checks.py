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
    hb.HornbeamClassifier(effort=0.02),
    hb.HornbeamRegressor(effort=0.02),
]


def expected_failures(estimator):
    failures = {
        "check_regressor_multioutput": "it asks for float64, but we follow XGBoost's float32"
    }
    if type(estimator).__name__.startswith(("XGBRF", "Hornbeam")):
        for form in ("dense", "sparse"):
            failures[f"check_sample_weight_equivalence_on_{form}_data"] = (
                "it samples rows, so it keeps or drops a weighted row whole, not its copies"
            )
    return failures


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
