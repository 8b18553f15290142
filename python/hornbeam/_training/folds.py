"""Splitting a matrix for cross-validation, and the folds' models seen as one."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._base.parameters import Parameters, combines_columns
from .._data.quantile_matrix import BinnedMatrix, with_bins_of
from .._model.learner import objective_of
from ..core import Booster, DMatrix
from .run import CustomMetric


class CVPack:
    """One fold of `cv`: its matrices `dtrain` and `dtest`, and its model `bst`."""

    def __init__(self, dtrain: DMatrix, dtest: DMatrix, param: Any) -> None:
        self.dtrain = dtrain
        self.dtest = dtest
        self.watchlist = [(dtrain, "train"), (dtest, "test")]
        self.bst = Booster(param, [dtrain, dtest])

    def __getattr__(self, name: str) -> Any:
        if name == "bst" or name.startswith("__"):
            raise AttributeError(name)
        return getattr(self.bst, name)

    def update(self, iteration: int, fobj: Callable[..., Any] | None) -> None:
        """Train this fold's model for one round."""
        self.bst.update(self.dtrain, iteration, fobj)

    def eval(self, iteration: int, feval: CustomMetric | None, output_margin: bool) -> str:
        """Score both matrices, as `Booster.eval_set` does."""
        return self.bst.eval_set(self.watchlist, iteration, feval, output_margin)


class FoldModels:
    """What callbacks get as the model under `cv`. Changes go to every fold."""

    def __init__(self, cvfolds: list[CVPack]) -> None:
        self.cvfolds = cvfolds

    def __getitem__(self, rounds: slice) -> "FoldModels":
        folds = [copy.copy(fold) for fold in self.cvfolds]
        for fold in folds:
            fold.bst = fold.bst[rounds]
        return FoldModels(folds)

    def update(self, iteration: int, obj: Callable[..., Any] | None) -> None:
        for fold in self.cvfolds:
            fold.update(iteration, obj)

    def eval(self, iteration: int, feval: CustomMetric | None, output_margin: bool) -> list[str]:
        return [fold.eval(iteration, feval, output_margin) for fold in self.cvfolds]

    def set_param(self, params: Any, value: Any = None) -> None:
        for fold in self.cvfolds:
            fold.bst.set_param(params, value)

    def set_attr(self, **kwargs: Any) -> None:
        for fold in self.cvfolds:
            fold.bst.set_attr(**kwargs)

    def attr(self, key: str) -> str | None:
        return self.cvfolds[0].bst.attr(key)

    def attributes(self) -> dict[str, Any]:
        return self.cvfolds[0].bst.attributes()

    def num_boosted_rounds(self) -> int:
        return self.cvfolds[0].bst.num_boosted_rounds()

    @property
    def best_iteration(self) -> int:
        return self.cvfolds[0].bst.best_iteration

    @property
    def best_score(self) -> float:
        return self.cvfolds[0].bst.best_score


@dataclass(frozen=True)
class CVResult:
    """What `cv(..., return_folds=True)` returns.

    Attributes
    ----------
    scores
        What `cv` returns by default.
    models
        Each fold's model, with as many rounds as `scores` has rows.
    predictions
        Each row's prediction by the model that did not train on it, shaped as `predict` shapes it.
        A row that several folds held out has their mean, and one that none did has NaN.
    test_rows
        The numbers of the rows that each fold held out.
    """

    scores: Any
    models: list[Booster]
    predictions: np.ndarray
    test_rows: list[np.ndarray]


def check_predictable(packs: list[CVPack], test_rows: list[np.ndarray]) -> None:
    """Refuses, before any training, folds whose predictions could not be put together."""
    if any(pack.dtest.num_row() != len(rows) for pack, rows in zip(packs, test_rows, strict=True)):
        raise ValueError("return_folds=True needs an fpreproc that keeps every row of dtest")
    predicts_classes = objective_of(packs[0].bst).link == _native.Link.ARGMAX
    if predicts_classes and np.bincount(np.concatenate(test_rows)).max() > 1:
        raise ValueError(
            "the folds hold some rows out more than once, and the classes that multi:softmax "
            "predicts cannot be averaged: use multi:softprob"
        )


def fold_results(
    scores: Any, packs: list[CVPack], rounds: int, test_rows: list[np.ndarray], rows: int
) -> CVResult:
    """Keeps the first `rounds` rounds of each model, and predicts for the rows that it held out."""
    models = [
        pack.bst[:rounds] if rounds < pack.bst.num_boosted_rounds() else pack.bst for pack in packs
    ]
    parts = np.concatenate(
        [model.predict(pack.dtest) for model, pack in zip(models, packs, strict=True)]
    )
    held_out = np.concatenate(test_rows)
    sums = np.zeros((rows, *parts.shape[1:]))
    np.add.at(sums, held_out, parts)
    with np.errstate(invalid="ignore"):
        means = (sums.T / np.bincount(held_out, minlength=rows)).T
    predictions = np.ascontiguousarray(means, dtype=parts.dtype)
    return CVResult(scores, [model.reset() for model in models], predictions, test_rows)


def binned_for(params: Parameters, data: DMatrix) -> DMatrix:
    """`data` as training with `params` bins it, so that its slices need no binning of their own."""
    if (
        isinstance(data, BinnedMatrix)
        or combines_columns(params)
        or (engine := Booster(params, [data])._engine).info().is_linear
    ):
        return data
    environment = current_environment(data._nthread)
    return with_bins_of(data, data._matrix.binned(engine.max_bin(), None, environment))


def split_matrix(
    data: DMatrix,
    source: DMatrix,
    *,
    nfold: int,
    stratified: bool,
    folds: Any,
    seed: int,
    shuffle: bool,
) -> Iterator[tuple[DMatrix, DMatrix, np.ndarray]]:
    """Yield each fold's training matrix, test matrix and test rows.

    `data` is `source`, or the same rows binned. The other arguments are `cv`'s.
    """
    splits: Iterable[Any]
    if folds is None:
        if shuffle and seed is not None and not 0 <= seed < 2**32:
            raise ValueError(f"seed must be from 0 to 2**32 - 1, but is {seed}")
        environment = current_environment(data._nthread)
        splitter = _native.Splitter(
            source._matrix, bool(stratified), seed if shuffle else None, environment
        )
        # An nfold below 1 must reach the splitter too, which refuses it.
        splits = (splitter.fold(number, nfold) for number in range(max(nfold, 1)))
    elif hasattr(folds, "split"):
        sizes = data.get_group().astype(np.int64)
        groups = {"groups": np.repeat(np.arange(len(sizes)), sizes)} if len(sizes) else {}
        splits = folds.split(np.empty((data.num_row(), 0)), data.get_label(), **groups)
    else:
        splits = folds
    for number, split in enumerate(splits):
        sides = [np.asarray(rows) for rows in split]
        if len(sides) != 2 or not all(
            s.ndim == 1 and s.size and s.dtype.kind in "iu" for s in sides
        ):
            raise ValueError(f"fold {number} must be a pair of non-empty lists of row numbers")
        train, test = (np.ascontiguousarray(rows, np.int64) for rows in sides)
        yield _matrix_of(data, train), _matrix_of(data, test), test


def _matrix_of(data: DMatrix, rows: np.ndarray) -> DMatrix:
    environment = current_environment(data._nthread)
    return data._wrapping(_native.matrix_of_fold(data._matrix, rows, environment))
