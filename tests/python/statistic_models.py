"""Models with target statistics, written in their file format, and the plain way to read them.

Each has a twin: an ordinary model with the same trees, for rows that `widened` has given the
statistics as further columns.
"""

import bisect
import functools
import json
import math

import numpy as np
import pandas as pd

import hornbeam as hb

ROWS = 1500
_RANDOM = np.random.default_rng(0)
_CITIES = np.array([f"city {number:03}" for number in range(200)])
FRAME = pd.DataFrame(
    {
        "age": _RANDOM.integers(18, 80, ROWS).astype(np.float32),
        "city": pd.Categorical(_RANDOM.choice(_CITIES, ROWS), _CITIES),
        "idle": np.zeros(ROWS, np.float32),
        "job": pd.Categorical(_RANDOM.choice(list("abcdef"), ROWS)),
        "pay": _RANDOM.normal(size=ROWS).astype(np.float32),
        "shop": pd.Categorical(_RANDOM.choice([0, 1, 2], ROWS)),
    }
).mask(_RANDOM.random((ROWS, 6)) < 0.05)
CODES = FRAME.apply(
    lambda cells: cells.cat.codes.where(cells.notna()) if cells.dtype == "category" else cells
).to_numpy(np.float32)
SIGNAL = np.nansum([np.sin(CODES[:, 1]), CODES[:, 3] * CODES[:, 5] % 3, CODES[:, 4]], axis=0)
# A part is a column and its edges, or None for categories. No tree can use the table of "idle".
PARTS = [
    [(1, None)],
    [(2, [])],
    [(5, None), (3, None)],
    [(1, None), (3, None)],
    [(0, [30.0, 40.0, 40.0, 65.0])],
    [(3, None), (0, [25.0, 50.0, 70.0]), (5, None)],
]
KINDS = {
    "logistic": ({"objective": "binary:logistic"}, SIGNAL > 1),
    "folds": ({"num_parallel_tree": 3, "subsample": 0.6}, SIGNAL),
    "classes": ({"objective": "multi:softprob", "num_class": 3}, np.digitize(SIGNAL, [0, 1.5])),
    "vector": ({"multi_strategy": "multi_output_tree"}, np.stack([SIGNAL, SIGNAL**2], axis=1)),
    "dart": ({"booster": "dart", "rate_drop": 0.5}, SIGNAL),
}

# Raw rows, for which the estimators choose to make statistics.
_SHOP = _RANDOM.integers(400, size=3000)
SALES = pd.DataFrame(
    {
        "shop": [f"shop {number}" for number in _SHOP],
        "price": _RANDOM.normal(size=3000),
        "day": _RANDOM.choice(["weekday", "weekend", None], 3000),
    }
)
SOLD = np.sin(_SHOP) + (SALES["price"] * (SALES["day"] == "weekend")).to_numpy()


def _levels(row, parts):
    def level(value, edges):
        if math.isnan(value) or (edges is None and not 0 <= value < 2**21 - 1):
            return -1
        return int(value) if edges is None else bisect.bisect_right(edges, value)

    return tuple(level(float(row[column]), edges) for column, edges in parts)


def table_of(parts, rows, targets):
    """The count and the smoothed mean of the targets for each key of the rows."""
    groups = {}
    for row, target in zip(rows, targets):
        groups.setdefault(_levels(row, parts), []).append(target)
    keys = sorted(groups)
    entries = [(len(groups[key]), sum(groups[key]) / (len(groups[key]) + 1)) for key in keys]
    return {
        "names": ["count", "mean"],
        "parts": [
            {"column": column, "edges": edges or [], "levels": [key[at] for key in keys]}
            for at, (column, edges) in enumerate(parts)
        ],
        "values": np.float32([*entries, (0, np.nan)]).ravel().tolist(),
    }


def widened(rows, tables, types):
    blocks = [rows]
    for table in tables:
        parts = [
            (part["column"], None if types[part["column"]] == "c" else part["edges"])
            for part in table["parts"]
        ]
        keys = zip(*(part["levels"] for part in table["parts"]))
        entry_of = {key: entry for entry, key in enumerate(keys)}
        values = np.float32(table["values"]).reshape(-1, len(table["names"]))
        blocks.append(values[[entry_of.get(_levels(row, parts), -1) for row in rows]])
    return np.hstack(blocks)


def document_of(twin, tables, types, names=()):
    model = json.loads(twin.save_raw("json"))
    learner = model["learner"]
    learner["learner_model_param"]["num_feature"] = str(len(types))
    learner.update(feature_names=list(names), feature_types=list(types))
    return {"hornbeam_format": 1, "model": model, "statistics": tables}


def load(document, **params):
    return hb.Booster(params, model_file=json.dumps(document).encode())


# Made from some of the rows, so that the others have keys that the tables lack.
TABLES = [table_of(parts, CODES[:1000], SIGNAL[:1000]) for parts in PARTS]
TABLES[1]["values"] = [1.0] * len(TABLES[1]["values"])
TYPES = ["float", "c", "float", "c", "float", "c"]
WIDE = widened(CODES, TABLES, TYPES)


def wide_matrix(rows=WIDE, label=None, **options):
    return hb.DMatrix(rows, label, feature_types=TYPES + ["float"] * 2 * len(TABLES), **options)


def _forest(document):
    ensemble = document["learner"]["gradient_booster"]
    return ensemble.get("gbtree", ensemble)["model"]


@functools.cache
def twin_of(kind):
    params, label = KINDS[kind]
    rows = WIDE.copy()
    rows[:, 2] = 0
    return hb.train(params | {"colsample_bynode": 0.4}, wide_matrix(rows, label), 9)


def document_for(kind):
    document = document_of(twin_of(kind), json.loads(json.dumps(TABLES)), TYPES, FRAME.columns)
    with_dictionaries = hb.train({}, hb.DMatrix(FRAME, SIGNAL), 0).save_raw("json")
    _forest(document["model"])["cats"] = _forest(json.loads(with_dictionaries))["cats"]
    return document


def model_of(kind, **params):
    return load(document_for(kind), **params)
