"""The model and its metrics depend on the rows and the parameters, and on nothing else.

Every feature is trained under every setting. A new feature joins FEATURES, and a new way of
carrying out the work joins SETTINGS.
"""

import functools
import itertools
import pickle
import tempfile
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from batches import Batches, smallest_limit
from environments import pages_of, run_ranks

import hornbeam as hb

ROWS = 2400
QUERY = 20
RNG = np.random.default_rng(11)
X = RNG.standard_normal((ROWS, 7)).astype(np.float32)
X[:, 5] = RNG.integers(0, 4, ROWS)
X[:, 6] = X[:, 0]
Y = np.sin(2 * X[:, 0]) + X[:, 1] * (X[:, 2] > 0) + 0.3 * X[:, 5] + RNG.normal(0, 0.2, ROWS)
POSITIVE = np.exp(Y / 2)
BINARY = (Y > 0.4) * 1.0
GRADES = np.digitize(Y, [-0.5, 0.5, 1.5]) * 1.0
TARGETS = np.column_stack([Y, 100 * X[:, 3], -Y])
WEIGHTS = RNG.exponential(size=ROWS) * (RNG.random(ROWS) > 0.1)
QID = np.arange(ROWS) // QUERY
CENSORED = RNG.random(ROWS) < 0.3
HOLED = np.where(RNG.random(X.shape) < [0.3, 0, 0.9, 0.01, 1, 0.5, 0], np.nan, X)
CODES = np.column_stack([X[:, 1], X[:, 5] % 3, (7 * Y).round() % 37, RNG.integers(0, 300, ROWS)])
CODES[RNG.random(CODES.shape) < 0.05] = np.nan
FRAME = pd.DataFrame(
    {"x": X[:, 1], "town": pd.Categorical([f"t{code:.0f}" for code in (5 * Y).round() % 11])}
)
SPARSE = scipy.sparse.hstack(
    [np.where(X > 0.5, X, 0), scipy.sparse.random(ROWS, 400, 0.01, random_state=3)], format="csr"
)
WIDE = np.column_stack([X, RNG.standard_normal((ROWS, 130))]).astype(np.float32)
TALL = RNG.standard_normal((300_000, 3)).astype(np.float32)


def squared_error(margins, matrix):
    return margins - matrix.get_label(), np.ones_like(margins)


@dataclass
class Feature:
    params: dict
    x: object
    fields: dict
    options: dict = field(default_factory=dict)
    training: dict = field(default_factory=dict)
    rounds: int = 4
    then: dict | None = None  # parameters of a second run, which goes on from the first

    @property
    def rows(self):
        return self.x.shape[0]

    def part(self, start, stop):
        """A matrix's arguments for the rows between two shares of the whole."""
        first, end = (int(share * self.rows) // QUERY * QUERY for share in (start, stop))
        rows, queries = slice(first, end), slice(first // QUERY, end // QUERY)
        fields = {
            name: values[rows if len(values) == self.rows else queries]
            for name, values in self.fields.items()
        }
        return {"data": self.x[rows], **fields, **self.options}


def feature(y=Y, x=X, fields=(), options=(), training=(), rounds=4, then=None, **params):
    fields = {"label": y, **dict(fields)} if y is not None else dict(fields)
    return Feature(
        {"seed": 5, "max_cat_to_onehot": 4, **params},
        x,
        fields,
        dict(options),
        dict(training),
        rounds,
        then,
    )


def ranking(objective, y=GRADES, fields=(), **params):
    return feature(y, fields={"qid": QID, **dict(fields)}, objective=objective, **params)


def survival(distribution):
    bounds = {
        "label_lower_bound": POSITIVE,
        "label_upper_bound": np.where(CENSORED, np.inf, POSITIVE * (1 + BINARY)),
    }
    metrics = ["aft-nloglik", "interval-regression-accuracy"]
    params = {"aft_loss_distribution": distribution, "eval_metric": metrics}
    return feature(None, fields=bounds, objective="survival:aft", **params)


WEIGHTED = {"weight": WEIGHTS}
CATEGORICAL = {"feature_types": ["q", "c", "c", "c"]}
SAMPLED = {"subsample": 0.6, "colsample_bytree": 0.8, "colsample_bynode": 0.7}
VECTOR = {"multi_strategy": "multi_output_tree"}
REVISE = {"process_type": "update", "updater": "refresh,prune", "gamma": 3, "eta": 0.1}
FEATURES = {
    "squared error": feature(eval_metric=["rmse", "mae", "mape", "mphe"]),
    "logistic": feature(
        BINARY, objective="binary:logistic", eval_metric=["logloss", "error", "auc", "aucpr"]
    ),
    "scale_pos_weight": feature(BINARY, objective="reg:logistic", scale_pos_weight=3),
    "logitraw": feature(BINARY, objective="binary:logitraw", eval_metric="auc"),
    "hinge": feature(BINARY, objective="binary:hinge"),
    "softprob": feature(
        GRADES, objective="multi:softprob", num_class=4, eval_metric=["mlogloss", "merror", "auc"]
    ),
    "softmax": feature(GRADES, fields=WEIGHTED, objective="multi:softmax", num_class=4),
    "absolute error": feature(fields=WEIGHTED, objective="reg:absoluteerror"),
    "quantiles": feature(objective="reg:quantileerror", quantile_alpha=[0.1, 0.5, 0.9]),
    "expectiles": feature(objective="reg:expectileerror", expectile_alpha=[0.2, 0.8]),
    "pseudo-huber": feature(objective="reg:pseudohubererror"),
    "squared log": feature(POSITIVE, objective="reg:squaredlogerror"),
    "squared log1p": feature(POSITIVE, objective="reg:squaredlog1perror"),
    "normal": feature(fields=WEIGHTED, objective="reg:normal"),
    "projection": feature(TARGETS, multi_projection_ratio=0.7, **VECTOR, **SAMPLED),
    "one-hot categories": feature(x=CODES, options=CATEGORICAL, max_cat_to_onehot=None),
    "poisson": feature(POSITIVE.round(), objective="count:poisson"),
    "gamma": feature(POSITIVE, objective="reg:gamma", eval_metric="gamma-nloglik"),
    "tweedie": feature(POSITIVE * BINARY, objective="reg:tweedie"),
    "cox": feature(np.where(CENSORED, -1, 1) * (POSITIVE + 0.1).round(1), objective="survival:cox"),
    "aft normal": survival("normal"),
    "aft extreme": survival("extreme"),
    "ndcg": ranking("rank:ndcg", eval_metric=["ndcg@5", "auc"]),
    "map": ranking("rank:map", BINARY, eval_metric=["map@5", "pre@3"]),
    "sampled pairs": ranking("rank:pairwise", lambdarank_pair_method="mean"),
    "unbiased ranking": ranking("rank:ndcg", BINARY, lambdarank_unbiased=True),
    "query weights": ranking("rank:ndcg", fields={"weight": WEIGHTS[: ROWS // QUERY]}),
    "custom objective": feature(training={"obj": squared_error}, **SAMPLED),
    "weights": feature(fields=WEIGHTED, max_bin=16),
    "base margin": feature(fields={"base_margin": X[:, 1]}),
    "row sampling": feature(subsample=0.5),
    "gradient sampling": feature(subsample=0.3, sampling_method="gradient_based"),
    "column sampling": feature(colsample_bytree=0.8, colsample_bylevel=0.8, colsample_bynode=0.6),
    "feature weights": feature(options={"feature_weights": np.arange(7.0)}, colsample_bynode=0.4),
    "penalties": feature(reg_alpha=2, reg_lambda=5, gamma=1, max_delta_step=0.4),
    "min_samples_leaf": feature(fields=WEIGHTED, min_samples_leaf=25),
    "random thresholds": feature(x=HOLED, random_thresholds=2, **SAMPLED),
    "smoothed categories": feature(x=FRAME, cat_smooth=10, cat_l2=5, min_cat_weight=20),
    "missing values": feature(x=HOLED, **SAMPLED),
    "category codes": feature(x=CODES, options=CATEGORICAL, max_cat_threshold=8),
    "categories by value": feature(x=FRAME),
    "sparse": feature(x=SPARSE, **SAMPLED),
    "wide": feature(x=WIDE, max_depth=4, rounds=2),
    "tall": feature(TALL[:, 0] * TALL[:, 1], TALL, rounds=2, subsample=0.8),
    "deep": feature(max_depth=0, min_child_weight=0, rounds=2),
    "lossguide": feature(grow_policy="lossguide", max_depth=0, max_leaves=40, **SAMPLED),
    "max_leaves": feature(max_leaves=11),
    "symmetric": feature(x=HOLED, grow_policy="symmetric", **SAMPLED),
    "symmetric categories": feature(
        x=CODES, options=CATEGORICAL, grow_policy="symmetric", max_cat_to_onehot=None
    ),
    "leaves from all rows": feature(x=HOLED, subsample=0.3, leaves_from_all_rows=True),
    "monotone": feature(x=HOLED, monotone_constraints=(1, -1, 0, 0, 0, 1)),
    "interactions": feature(interaction_constraints=[[0, 1], [1, 2, 5]]),
    "dart": feature(booster="dart", rate_drop=0.4, skip_drop=0.2, rounds=7),
    "weighted dart": feature(one_drop=True, sample_type="weighted", normalize_type="forest"),
    "forest": feature(num_parallel_tree=3, rounds=2, **SAMPLED),
    "several targets": feature(TARGETS, rounds=2),
    "vector leaves": feature(TARGETS, HOLED, **VECTOR, **SAMPLED),
    "vector classes": feature(
        GRADES, CODES, options=CATEGORICAL, objective="multi:softprob", num_class=4, **VECTOR
    ),
    "two bins": feature(max_bin=2),
    "large max_bin": feature(x=HOLED, max_bin=1024),
    "exact": feature(tree_method="exact", rounds=2),
    "a wild label": feature(np.where(np.arange(ROWS) == 77, 1e12, Y), base_score=0),
    "tiny labels": feature(Y * 2.0**-60),
    "early stopping": feature(rounds=40, eta=1, training={"early_stopping_rounds": 2}),
    "continued": feature(then={"max_depth": 3}, **SAMPLED),
    "refreshed and pruned": feature(x=HOLED, fields=WEIGHTED, then=REVISE),
}


def fit(case, training, held_out, **overrides):
    params, model, history = {**case.params, "nthread": 1, **overrides}, None, {}
    for changes in [{}, case.then] if case.then else [{}]:
        model = hb.train(
            {**params, **changes},
            training,
            case.rounds,
            evals=[(training, "training"), (held_out, "held out")],
            evals_result=history,
            verbose_eval=False,
            xgb_model=model,
            **case.training,
        )
    return bytes(model.save_raw("ubj")), history


SPLIT = 0.8


def whole(case, move=lambda arguments: arguments, **overrides):
    parts = case.part(0, SPLIT), case.part(SPLIT, 1)
    return fit(case, *(hb.DMatrix(**move(part)) for part in parts), **overrides)


def paged(case, **overrides):
    with pages_of(case.rows // 5 + 3):
        return whole(case, **overrides)


def max_bin_of(case):
    return 65536 if case.params.get("tree_method") == "exact" else case.params.get("max_bin")


def training_batches(case, move):
    cuts = itertools.pairwise([0, 0, 0.01, 0.3, 0.3, 0.31, SPLIT])
    return Batches([move(case.part(*cut)) for cut in cuts])


def in_batches(case, move=lambda arguments: arguments, **overrides):
    training = hb.QuantileDMatrix(training_batches(case, move), max_bin=max_bin_of(case))
    held_out = hb.QuantileDMatrix(**move(case.part(SPLIT, 1)), ref=training)
    return fit(case, training, held_out, **overrides)


def on_disk(case, raw=False, reopened=False, move=lambda arguments: arguments, **overrides):
    limits = {"memory_limit": smallest_limit(), "device_memory_limit": "64MiB"}
    batches = training_batches(case, move), Batches([move(case.part(SPLIT, 1))])
    with pages_of(case.rows // 5 + 3), tempfile.NamedTemporaryFile() as file:
        if raw:
            return fit(case, *(hb.DMatrix(part, **limits) for part in batches), **overrides)
        training = hb.ExtMemQuantileDMatrix(batches[0], max_bin=max_bin_of(case), **limits)
        if reopened:
            training.save_binary(file.name)
            training = hb.QuantileDMatrix(file.name)
        return fit(case, training, hb.ExtMemQuantileDMatrix(batches[1], ref=training), **overrides)


def on_ranks(case, shares, **overrides):
    def work(rank):
        start, stop = shares[rank], shares[rank + 1]
        training = case.part(SPLIT * start, SPLIT * stop)
        held_out = case.part(*(min(1, SPLIT + share * 0.21) for share in (start, stop)))
        return fit(case, hb.DMatrix(**training), hb.DMatrix(**held_out), **overrides)

    results = run_ranks(len(shares) - 1, work)
    assert all(result == results[0] for result in results)
    return results[0]


def with_simd(case, level):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HORNBEAM_SIMD", level)
        try:
            hb.build_info()
        except ValueError:
            pytest.skip(f"this CPU lacks {level}")
        return whole(case)


def to_gpu(arguments):
    cupy = pytest.importorskip("cupy")
    return {
        name: cupy.asarray(value) if isinstance(value, np.ndarray) else value
        for name, value in arguments.items()
    }


SETTINGS = {
    "3 threads": functools.partial(whole, nthread=3),
    "baseline": functools.partial(with_simd, level="baseline"),
    "avx2": functools.partial(with_simd, level="avx2"),
    "avx512": functools.partial(with_simd, level="avx512"),
    "pages": functools.partial(paged, nthread=2),
    "batches": in_batches,
    "binned on disk": functools.partial(on_disk, nthread=2),
    "raw on disk": functools.partial(on_disk, raw=True),
    "saved and reopened": functools.partial(on_disk, reopened=True),
    "2 ranks": functools.partial(on_ranks, shares=[0, 0.5, 1]),
    "4 ranks, one empty": functools.partial(on_ranks, shares=[0, 0, 0.02, 0.7, 1]),
    "few cached histograms": functools.partial(whole, max_cached_hist_node=3),
}
GPU_SETTINGS = {
    "cuda": functools.partial(whole, device="cuda"),
    "cuda data": functools.partial(whole, move=to_gpu, device="cuda"),
    "cuda data on the cpu": functools.partial(whole, move=to_gpu),
    "cuda pages": functools.partial(paged, device="cuda"),
    "cuda from host batches": functools.partial(in_batches, device="cuda"),
    "cuda batches": functools.partial(in_batches, move=to_gpu, device="cuda"),
    "cuda from disk": functools.partial(on_disk, device="cuda"),
    "cuda batches to disk": functools.partial(on_disk, move=to_gpu, reopened=True, device="cuda"),
    "cuda batches to raw disk": functools.partial(on_disk, move=to_gpu, raw=True, device="cuda"),
    "cuda ranks": functools.partial(on_ranks, shares=[0, 0.4, 0.4, 1], device="cuda"),
    "cuda, few cached histograms": functools.partial(whole, device="cuda", max_cached_hist_node=3),
}


@functools.cache
def expected(name):
    return whole(FEATURES[name])


@pytest.mark.parametrize(
    "setting", [*SETTINGS, *(pytest.param(name, marks=pytest.mark.gpu) for name in GPU_SETTINGS)]
)
@pytest.mark.parametrize("name", FEATURES)
def test_same_model_and_metrics(name, setting):
    model, history = (SETTINGS | GPU_SETTINGS)[setting](FEATURES[name])
    assert history == expected(name)[1]
    assert model == expected(name)[0]


@pytest.mark.parametrize("name", FEATURES)
def test_every_feature_grows_real_trees(name):
    assert hb.Booster(model_file=expected(name)[0]).get_score()


@pytest.mark.parametrize("stored", ["json", "ubj", "pickle"])
@pytest.mark.parametrize(
    "name", [name for name in FEATURES if name not in ("early stopping", "tall", "wide")]
)
def test_resumed_training_equals_unbroken_training(name, stored, device):
    case = FEATURES[name]
    matrix = hb.DMatrix(**case.part(0, 0.3))
    train = functools.partial(hb.train, {**case.params, "device": device}, matrix, **case.training)
    begun = train(2)
    saved = pickle.loads(pickle.dumps(begun)) if stored == "pickle" else begun.save_raw(stored)
    assert train(2, xgb_model=saved).save_raw() == train(4).save_raw()
