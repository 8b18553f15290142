"""Small models of every kind, for the tests that hand them to other tools."""

import functools

import numpy as np
import pandas as pd

import hornbeam as hb

_random = np.random.default_rng(11)
ROWS = 600
FRAME = pd.DataFrame(
    {
        "size": _random.integers(-20, 20, ROWS) / 8,
        "town": pd.Categorical(_random.choice(["Oslo", "Rome", "Lima", "Kyiv", "Bern"], ROWS)),
        "count": _random.integers(0, 9, ROWS),
        "shop": pd.Categorical(_random.integers(0, 70, ROWS) * 3 - 9),
        "open": _random.random(ROWS) < 0.5,
        "side": pd.Categorical(_random.choice(["left", "right"], ROWS)),
    }
)
SIGNAL = (
    FRAME["size"]
    + FRAME["town"].isin(["Bern", "Rome"]) * 2
    + _random.standard_normal(70)[FRAME["shop"].cat.codes]
    + FRAME["open"] * FRAME["count"] / 4
    - (FRAME["side"] == "left")
).to_numpy(copy=True)
for _column, _effect in (("size", 3), ("town", -3), ("shop", 2)):
    _gaps = _random.random(ROWS) < 0.1
    FRAME[_column] = FRAME[_column].mask(_gaps)
    SIGNAL[_gaps] += _effect

YES = (SIGNAL > 1).astype(int)
GRADE = np.digitize(SIGNAL, [0, 2])
POSITIVE = np.exp(SIGNAL / 4)
PAIR = np.column_stack([SIGNAL, FRAME["count"]])
_VECTOR = {"multi_strategy": "multi_output_tree"}
_LEVELS = [0.2, 0.45, 0.5]

# For each name: the labels, and the parameters. A name with a colon is also the objective.
KINDS = {
    "reg:squarederror": (SIGNAL, {}),
    "reg:absoluteerror": (SIGNAL, {}),
    "reg:pseudohubererror": (SIGNAL, {"huber_slope": 5}),
    "reg:squaredlogerror": (POSITIVE, {}),
    "reg:squaredlog1perror": (POSITIVE, {}),
    "reg:normal": (SIGNAL, {}),
    "reg:quantileerror": (SIGNAL, {"quantile_alpha": _LEVELS}),
    "reg:expectileerror": (SIGNAL, {"expectile_alpha": _LEVELS}),
    "reg:logistic": (YES, {}),
    "reg:gamma": (POSITIVE, {}),
    "reg:tweedie": (POSITIVE, {}),
    "count:poisson": (GRADE, {}),
    "binary:logistic": (YES, {}),
    "binary:logitraw": (YES, {}),
    "binary:hinge": (YES, {}),
    "multi:softprob": (GRADE, {"num_class": 3}),
    "multi:softmax": (GRADE, {"num_class": 3}),
    "rank:ndcg": (GRADE, {}),
    "rank:map": (YES, {}),
    "rank:pairwise": (GRADE, {}),
    "survival:cox": (POSITIVE, {}),
    "survival:aft": (POSITIVE, {}),
    "targets": (PAIR, {}),
    "vector targets": (PAIR, _VECTOR),
    "vector classes": (GRADE, {"objective": "multi:softprob", "num_class": 3, **_VECTOR}),
    "projected": (PAIR, {"multi_projection_ratio": 0.5, **_VECTOR}),
    "dart": (SIGNAL, {"booster": "dart", "rate_drop": 0.5}),
    "forest": (GRADE, {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2}),
    "deep": (SIGNAL, {"max_depth": 0, "max_leaves": 200, "grow_policy": "lossguide"}),
    "symmetric": (SIGNAL, {"grow_policy": "symmetric", "max_cat_to_onehot": None}),
    "no splits": (SIGNAL, {"gamma": 1e9, "base_score": 7}),
}


@functools.cache
def model_of(kind):
    """Shared between tests, so not to be changed."""
    labels, params = KINDS[kind]
    fields = {"label": labels}
    if kind == "survival:aft":
        fields = {"label_lower_bound": labels, "label_upper_bound": labels * 2}
    if kind.startswith("rank:"):
        fields["group"] = [20] * (ROWS // 20)
    objective = {"objective": kind} if ":" in kind else {}
    return hb.train(
        {"max_depth": 4, "max_cat_to_onehot": 4, **objective, **params},
        hb.DMatrix(FRAME, **fields),
        4,
    )


def coded(frame=FRAME):
    """As float32, with categories as their codes."""
    columns = [
        values.cat.codes.where(values.notna()) if values.dtype == "category" else values
        for _, values in frame.items()
    ]
    return np.column_stack(columns).astype(np.float32)
