"""What cat_smooth, cat_l2, min_cat_weight and random_thresholds do to a stump."""

import numpy as np
import pytest

import hornbeam as hb

# Two heavy categories, and three light ones with wild labels.
CODES = np.repeat([0, 1, 2, 3, 4], [500, 500, 2, 2, 2])
LABELS = np.array([-1, 1, 30, -30, 30])[CODES]


def stump(matrix, **params):
    plain = {"max_depth": 1, "eta": 1, "lambda": 0, "base_score": 0}
    return hb.train({**plain, **params}, matrix, 1).trees_to_dataframe().iloc[0]


def sides(**params):
    """The categories on the side of category 1, and the gain."""
    matrix = hb.DMatrix(CODES[:, None], LABELS, feature_types=["c"], enable_categorical=True)
    root = stump(matrix, **params)
    listed = {int(code) for code in root.Category}
    return listed if 1 in listed else set(range(5)) - listed, root.Gain


def test_light_categories_lead_a_plain_split():
    assert sides()[0] == {0, 1, 2, 4}
    assert sides(max_cat_to_onehot=4)[0] == {0, 1, 3}


def test_cat_smooth_keeps_light_categories_from_the_ends():
    assert sides(cat_smooth=1000)[0] == {1, 2, 4}


def test_light_categories_stay_together():
    assert sides(min_cat_weight=3)[0] in ({1}, {1, 2, 3, 4})
    assert sides(min_cat_weight=2) == sides(max_cat_to_onehot=4)


def test_cat_l2_enters_the_gain():
    side, gain = sides(cat_l2=100)
    mine = np.isin(CODES, list(side))
    score = sum(LABELS[rows].sum() ** 2 / (rows.sum() + 100) for rows in (mine, ~mine))
    assert side == {1, 2, 4}
    assert gain == pytest.approx(score - LABELS.sum() ** 2 / len(LABELS), rel=1e-4)


@pytest.mark.parametrize("draws", [1, 4])
def test_drawn_thresholds_are_even_over_the_rows(draws):
    shares = np.arange(2000) / 2000
    matrix = hb.DMatrix(np.exp(9 * shares)[:, None], shares > 0.5)
    found = [stump(matrix, random_thresholds=draws, seed=seed).Split for seed in range(60)]
    misses = np.abs(np.log(found) / 9 - 0.5) * 2 * draws
    assert misses.max() < 1.05
    assert misses.mean() == pytest.approx(0.5, abs=0.12)


def test_drawing_still_parts_missing_values_from_the_rest():
    x = np.where(np.arange(900) % 3 == 0, np.nan, np.arange(900))
    matrix = hb.DMatrix(x[:, None], np.isnan(x))
    assert stump(matrix, random_thresholds=1).Gain == stump(matrix).Gain
