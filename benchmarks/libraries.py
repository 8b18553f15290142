"""The same model, as each library trains it: equal depth, learning rate 0.1 and bins."""

import importlib
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from contests import QUERY_ROWS, Settings, Split
from workloads import THREADS


@dataclass(frozen=True)
class Job:
    data: Split
    settings: Settings
    device: str
    rounds: int
    threads: int = THREADS

    def warm_up(self) -> "Job":
        train, test = ((x[:2000], y[:2000]) for x, y in self.data)
        return replace(self, data=(train, test), rounds=2)

    def classes(self) -> int:
        return int(self.data[0][1].max()) + 1 if self.settings.task == "multiclass" else 1

    def query_sizes(self) -> np.ndarray | None:
        queries = len(self.data[0][1]) // QUERY_ROWS
        return np.full(queries, QUERY_ROWS) if self.settings.task == "ranking" else None


@dataclass(frozen=True)
class Fitted:
    predict: Callable[[Any], np.ndarray]
    binned_at: float | None = None  # the time.perf_counter() at which the matrix was made


def with_best_input(name: str, job: Job) -> Job:
    """XGBoost's fastest way to a GPU is a CuPy array, which it bins there."""
    (x, y), test = job.data
    if job.device != "cuda" or name != "xgboost" or not isinstance(x, np.ndarray):
        return job
    import cupy

    return replace(job, data=((cupy.asarray(x), cupy.asarray(y)), test))


def fit_xgboost_api(name: str, job: Job) -> Fitted:
    lib = importlib.import_module(name)
    settings = job.settings
    params = {"max_depth": settings.depth, "eta": 0.1, "device": job.device, "nthread": job.threads}
    params |= {
        "binary": {"objective": "binary:logistic"},
        "regression": {"objective": "reg:squarederror"},
        "multiclass": {"objective": "multi:softprob", "num_class": job.classes()},
        "poisson": {"objective": "count:poisson"},
        "ranking": {"objective": "rank:ndcg"},
    }[settings.task]
    params |= {"subsample": settings.sampled, "colsample_bytree": settings.sampled}
    params["max_bin"] = settings.bins
    if settings.leaves:
        params |= {"grow_policy": "lossguide", "max_leaves": settings.leaves}
    train, test = with_best_input(name, job).data
    binning = {"max_bin": settings.bins, "nthread": job.threads}
    matrix = lib.QuantileDMatrix(*train, group=job.query_sizes(), **binning)
    evals = []
    if settings.watches_auc:
        params["eval_metric"] = "auc"
        evals = [(lib.QuantileDMatrix(*test, ref=matrix, **binning), "test")]
    binned_at = time.perf_counter()
    booster = lib.train(params, matrix, job.rounds, evals=evals, verbose_eval=False)
    return Fitted(lambda rows: booster.predict(lib.DMatrix(rows)), binned_at)


def fit_lightgbm(name: str, job: Job) -> Fitted:
    """Also falcata, a fork of it."""
    lightgbm = importlib.import_module(name.split("-")[0])
    settings = job.settings
    params = {
        "objective": "lambdarank" if settings.task == "ranking" else settings.task,
        "num_class": job.classes(),
        "max_depth": settings.depth or -1,
        "num_leaves": settings.leaves or 2**settings.depth,
        "max_bin": settings.bins - 1,
        "min_data_in_leaf": 1,
        "min_sum_hessian_in_leaf": 1,
        "lambda_l2": 1,
        "bagging_fraction": settings.sampled,
        "bagging_freq": int(settings.sampled < 1),
        "feature_fraction": settings.sampled,
        "use_quantized_grad": name.endswith("-quantized"),
        "device_type": job.device,
        "num_threads": job.threads,
        "verbose": -1,
    }
    if name.startswith("falcata-"):
        del params["use_quantized_grad"]
        params |= {"quant_mode": name.removeprefix("falcata-"), "cuda_precision": "fp32"}
    train, test = job.data
    matrix = lightgbm.Dataset(*train, group=job.query_sizes())
    watched, callbacks = [], []
    if settings.watches_auc:
        params["metric"] = "auc"
        watched, callbacks = [matrix.create_valid(*test)], [lightgbm.record_evaluation({})]
    return Fitted(lightgbm.train(params, matrix, job.rounds, watched, callbacks=callbacks).predict)


def fit_catboost(name: str, job: Job) -> Fitted:
    import catboost

    settings = job.settings
    loss, output = {
        "binary": ("Logloss", "Probability"),
        "regression": ("RMSE", "RawFormulaVal"),
        "multiclass": ("MultiClass", "Probability"),
        "poisson": ("Poisson", "Exponent"),
        "ranking": ("LambdaMart", "RawFormulaVal"),
    }[settings.task]
    params = {
        "loss_function": loss,
        "iterations": job.rounds,
        "depth": settings.depth or 16,  # its limit
        "learning_rate": 0.1,
        "border_count": settings.bins - 2,
        "bootstrap_type": "No",
        "leaf_estimation_iterations": 1,
        "grow_policy": "SymmetricTree" if name.endswith("-symmetric") else "Depthwise",
        "task_type": "GPU" if job.device == "cuda" else "CPU",
        "thread_count": job.threads,
        "allow_writing_files": False,
    }
    if job.device == "cuda":
        params["gpu_ram_part"] = 0.4
    if settings.leaves:
        params |= {"grow_policy": "Lossguide", "max_leaves": settings.leaves}
    if settings.sampled < 1:
        share = settings.sampled
        params |= {"bootstrap_type": "Bernoulli", "subsample": share, "rsm": share}
    (x, y), test = job.data
    extras: dict[str, Any] = {}
    if settings.watches_auc:
        params["eval_metric"] = "AUC"
        extras |= {"eval_set": test, "use_best_model": False}
    if settings.task == "ranking":
        extras["group_id"] = np.arange(len(y)) // QUERY_ROWS
    named = extras["cat_features"] = (
        list(x.select_dtypes("category")) if hasattr(x, "columns") else []
    )

    def coded(rows: Any) -> Any:
        """CatBoost refuses a missing category."""
        return rows.assign(**{name: rows[name].cat.codes for name in named}) if named else rows

    model = catboost.CatBoost(params).fit(coded(x), y, verbose=False, **extras)
    columns = 1 if settings.task == "binary" else slice(None)
    return Fitted(lambda rows: model.predict(coded(rows), prediction_type=output)[..., columns])


def fit_bonsai(name: str, job: Job) -> Fitted:
    """The package is bonsai-gbt."""
    import bonsai

    settings = job.settings
    objective = {"binary": "logloss", "regression": "mse", "multiclass": "softmax"}[settings.task]
    params = {
        "dispatch.objective_name": objective,
        "dispatch.grower_name": "cuda_depthwise" if job.device == "cuda" else "depthwise",
        "objective.n_classes": job.classes(),
        "booster.n_iters": job.rounds,
        "booster.learning_rate": 0.1,
        "tree.max_depth": settings.depth,
        "tree.min_data_in_leaf": 1,
        "parallel.n_threads": job.threads,
    }
    matrix = bonsai.Dataset(*job.data[0], max_bin=255, device=job.device, n_threads=job.threads)
    binned_at = time.perf_counter()
    model = bonsai.train(params, matrix)
    return Fitted(model.predict_proba if objective == "softmax" else model.predict, binned_at)


FIT = {
    "hornbeam": fit_xgboost_api,
    "xgboost": fit_xgboost_api,
    "lightgbm": fit_lightgbm,
    "lightgbm-quantized": fit_lightgbm,
    "catboost": fit_catboost,
    "catboost-symmetric": fit_catboost,
    "falcata-fixedpoint": fit_lightgbm,
    "falcata-stochastic": fit_lightgbm,
    "bonsai": fit_bonsai,
}


def fit(name: str, job: Job) -> Fitted:
    return FIT[name](name, job)


def able_to_run(names: list[str], job: Job) -> list[str]:
    """CatBoost stays out of races on sparse matrices. bonsai takes only dense arrays, and is only
    set up here for plain depth-wise trees."""
    x, settings = job.data[0][0], job.settings
    is_plain = settings == Settings(settings.task, settings.depth) and settings.task != "ranking"
    able = {
        "catboost": not scipy.sparse.issparse(x),
        "bonsai": isinstance(x, np.ndarray) and is_plain,
    }
    return [name for name in names if able.get(name.split("-")[0], True)]


def version(name: str) -> str:
    return importlib.import_module(name.split("-")[0]).__version__
