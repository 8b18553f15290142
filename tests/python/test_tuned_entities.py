"""Self-tuning on rows that belong to shops or periods, whose levels new rows may not share."""

import functools

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold

import hornbeam as hb

Regressor = functools.partial(hb.HornbeamRegressor, effort=0.3, n_jobs=1)
pytestmark = pytest.mark.filterwarnings("ignore:.*consecutive")


def shops(count, seed):
    """A table sorted by shop, its labels, and each row's shop. A shop's level is pure chance."""
    rng = np.random.default_rng(seed)
    shop = np.repeat(np.arange(count), 2000 // count)
    frame = pd.DataFrame({"shop": [f"s{n}" for n in shop], "x": rng.normal(size=2000)})
    y = 3 * rng.normal(size=count)[shop] + 2 * frame.x + 0.3 * rng.normal(size=2000)
    return frame, y, shop


def test_a_sorted_table_serves_known_shops_and_new_ones():
    frame, y, _ = shops(20, 0)
    early = np.arange(2000) % 100 < 75
    model = Regressor().fit(frame[early], y[early])
    assert root_mean_squared_error(model.predict(frame[~early]), y[~early]) < 0.7
    usual = (y - 2 * frame.x).mean() + 2 * frame.x
    assert root_mean_squared_error(model.predict(frame.assign(shop="new")), usual) < 1.2


def test_no_held_out_label_reaches_a_linear_start():
    frame, y, shop = shops(20, 4)
    model = Regressor(effort=1, cv=list(GroupKFold(4).split(frame, y, shop))).fit(frame, y)
    assert root_mean_squared_error(model.oof_prediction_, y) > 0.95 * (y - 2 * frame.x).std()


def test_a_column_that_only_names_the_group_does_not_hide_a_real_one():
    frame, y, shop = shops(100, 0)
    frame = frame.assign(shop=np.random.default_rng(1).normal(size=100)[shop])
    predicted = Regressor().fit(frame, y, groups=shop).predict(frame)
    assert np.polyfit(frame.x, predicted, 1)[0] > 1.5


@pytest.mark.parametrize("start", [1600, 2150])
@pytest.mark.parametrize("gives_time", [False, True])
def test_a_class_that_begins_late_is_learnt(start, gives_time):
    rng = np.random.default_rng(0)
    time, driver = np.arange(3000), rng.normal(size=3000)
    y = (3 * driver + rng.logistic(size=3000) > 0) & (time >= start)
    x = np.c_[driver, time]
    model = hb.HornbeamClassifier(effort=0.3, n_jobs=1)
    model.fit(x[:2400], y[:2400], time=time[:2400] if gives_time else None)
    assert log_loss(y[2400:], model.predict_proba(x[2400:])) < 0.6
