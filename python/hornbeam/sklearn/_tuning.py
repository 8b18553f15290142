"""What the estimators that choose their own parameters share."""

import copy
import numbers
import pickle
from collections.abc import Callable
from typing import Any, TypeVar

import narwhals as nw
import numpy as np
from sklearn.model_selection import check_cv

from .. import _native
from .._base.sizes import parse_size
from .._interop.xgboost_estimators import TUNING_ARGUMENTS
from .._training.tuning import (
    DEFAULT_STATISTICS_SIZE,
    GivenRows,
    Hooks,
    TunedModel,
    fit_options,
    given_rows,
    train_tuned,
)
from ..config import config_context
from ..core import Booster, DataIter, DMatrix, XGBoostError
from ._callables import named_functions
from ._hooks import ProgressBar, RoundCallbacks, metric_functions, objective_function
from ._inputs import Rows, evaluation_rows
from ._labels import on_host
from ._model import ModelSource, XGBModel, as_booster

_Self = TypeVar("_Self", bound="TunedEstimator")

_NEED_ROWS = ("class_weight", "feature_weights")
_USUAL_PICKLE_BYTES = 3072  # beyond the room that the engine leaves in any case
_FITTED = (
    "chosen_params_",
    "model_weights_",
    "target_statistics_",
    "validation_",
    "validation_score_",
    "oof_prediction_",
)


class TunedEstimator(XGBModel):
    """Trains as `docs/accuracy.md` describes. A parameter left at None is chosen from the data."""

    chosen_params_: dict[str, Any]
    model_weights_: dict[str, float]
    target_statistics_: list[tuple[Any, ...]]
    validation_: str
    validation_score_: float
    oof_prediction_: np.ndarray
    _added_bytes = 0  # see `fit_options`
    _on_progress: Any = None  # on a cluster, raises if the job was cancelled
    _own_arguments: tuple[str, ...] = TUNING_ARGUMENTS
    # Groups that an outer search keeps together must be kept together here too.
    __metadata_request__fit = {"groups": True}  # noqa: RUF012

    def __init__(
        self,
        *,
        n_models: int | None = None,
        effort: float = 1.0,
        time_limit: float | None = None,
        cv: Any = None,
        shuffle: bool | None = None,
        refit: bool = False,
        plan: str | None = None,
        target_statistics: bool = True,
        max_statistics_size: str | int = DEFAULT_STATISTICS_SIZE,
        max_model_size: str | int | None = None,
        random_thresholds: int | None = None,
        cat_smooth: float | None = None,
        cat_l2: float | None = None,
        min_cat_weight: float | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.n_models = n_models
        self.effort = effort
        self.time_limit = time_limit
        self.cv = cv
        self.shuffle = shuffle
        self.refit = refit
        self.plan = plan
        self.target_statistics = target_statistics
        self.max_statistics_size = max_statistics_size
        self.max_model_size = max_model_size
        self.random_thresholds = random_thresholds
        self.cat_smooth = cat_smooth
        self.cat_l2 = cat_l2
        self.min_cat_weight = min_cat_weight

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if self.max_model_size is not None:  # these grow with the rows and the rounds
            for name in ("oof_prediction_", "evals_result_"):
                state.pop(name, None)
            if isinstance(self.cv, list | tuple):
                state["cv"] = None
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Arguments added since the pickle was made take their defaults.
        TunedEstimator.__init__(self)
        super().__setstate__(state)

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the training parameters that were given. None stands for one that is chosen."""
        params = super().get_xgb_params()
        return {name: value for name, value in params.items() if name not in self._own_arguments}

    def fit(  # type: ignore[override]
        self: _Self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        time: Any = None,
        cv: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        verbose: bool = False,
        xgb_model: ModelSource = None,
        sample_weight_eval_set: Any = None,
        base_margin_eval_set: Any = None,
    ) -> _Self:
        """Choose parameters and train. If that fails, the estimator is left as it was.

        Parameters
        ----------
        X, y
            Features, such as a data frame with text and missing values, and targets. For data
            that does not fit in memory, `X` is a paged matrix that holds its labels.
        sample_weight, base_margin
            A weight and a starting margin for each row.
        groups
            Each row's group, or the name of a column that then is no feature. A group's rows are
            held out together.
        time
            Each row's time, or the name of a column. Choices are made on later rows, and the
            model is then trained on all of them.
        cv
            In place of the constructor's argument.
        eval_set
            Pairs (X, y). The last guides every choice, and no training row is held out.
        verbose
            Show a progress bar, and then what was chosen.
        xgb_model
            An estimator, Booster or model file to train further on these rows.
        sample_weight_eval_set, base_margin_eval_set
            Lists with one entry for each of `eval_set`.
        """
        rows = {"data": X, "label": y, "weight": sample_weight, "base_margin": base_margin}
        if isinstance(X, DMatrix | DataIter):
            beside = {"groups": groups, "time": time, "cv": cv, "xgb_model": xgb_model}
            return self._fit_stored(rows | beside, eval_set, verbose)
        eval_rows = evaluation_rows(
            eval_set,
            weight=("sample_weight_eval_set", sample_weight_eval_set),
            base_margin=("base_margin_eval_set", base_margin_eval_set),
        )
        rows = with_keys(rows, groups, time) | {"cv": cv}
        return self._within_size(lambda: self._fit(rows, eval_rows, xgb_model, verbose, None))

    def _within_size(self: _Self, fit: Callable[[], None]) -> _Self:
        """The engine leaves room for what a pickle adds. If that is too little, it trains again."""
        if self.max_model_size is None:
            fit()
            return self
        limit = parse_size(self.max_model_size, "max_model_size")
        before, room = dict(vars(self)), _USUAL_PICKLE_BYTES
        try:
            while True:
                self._added_bytes = room
                fit()
                del self._added_bytes
                if (excess := self._saved_bytes() - limit) <= 0:
                    return self
                room += excess + limit // 100
        except BaseException:
            self.__dict__ = before
            raise

    def _saved_bytes(self) -> int:
        """At least those of a pickle or a file, and the same on any device and threads."""
        twin = copy.copy(self)
        twin._booster = self.get_booster().copy()
        twin._booster.set_param({"device": "cpu", "nthread": 0, "verbosity": 1})
        twin.__dict__.pop("_on_progress", None)
        twin.device = twin.n_jobs = twin.verbosity = None
        try:
            return len(pickle.dumps(twin)) + 64  # room for those settings
        except (pickle.PicklingError, AttributeError, TypeError):  # it can only go to a file
            return len(self.get_booster().save_raw("hbm"))

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        params: dict[str, Any] | None = None,
    ) -> None:
        if self.feature_weights is not None:
            raise XGBoostError(
                f"{type(self).__name__} does not take feature_weights: use an XGB estimator"
            )
        params = self.get_xgb_params() if params is None else params
        rows = dict(rows)
        cv, time_columns = rows.pop("cv", None), rows.pop("time_columns", None)
        with config_context(verbosity=self.verbosity):
            given = [given_rows(**self._matrix_arguments(each)) for each in (rows, *eval_rows)]
            options = self._options(
                start=as_booster(start),
                time_columns=time_columns,
                **self._folds(self.cv if cv is None else cv, rows, given[0]),
            )
            self._train(params, given[0], given[1:], options, self._hooks(params, rows), verbose)

    def _fit_stored(self: _Self, arguments: Rows, eval_set: Any, verbose: bool) -> _Self:
        matrix = arguments.pop("data")
        sets = [each[0] if isinstance(each, tuple) else each for each in eval_set or ()]
        if not all(isinstance(each, DMatrix) for each in (matrix, *sets)):
            raise TypeError("give an iterator, and the evaluation sets, as ExtMemQuantileDMatrix")
        arguments |= {name: getattr(self, name, None) for name in _NEED_ROWS}
        arguments["cv"] = self.cv if arguments["cv"] is None else arguments["cv"]
        if given := [name for name, value in arguments.items() if value is not None]:
            raise XGBoostError(f"a matrix holds its own fields, and cannot go with {given[0]}")
        params = self._params_for_stored(matrix)
        hooks = self._hooks(params, {"label": np.arange(2.0)})
        with config_context(verbosity=self.verbosity):
            return self._within_size(
                lambda: self._train(params, matrix, sets, self._options(), hooks, verbose)
            )

    def _params_for_stored(self, matrix: DMatrix) -> dict[str, Any]:
        return self.get_xgb_params()

    def _options(self, **more: Any) -> _native.FitOptions:
        return fit_options(
            missing=self.missing,
            statistics_size=self.max_statistics_size if self.target_statistics else None,
            model_size=self.max_model_size,
            added_bytes=self._added_bytes,
            rounds=self.n_estimators,
            patience=self.early_stopping_rounds,
            models=self.n_models,
            effort=self.effort,
            seconds=self.time_limit,
            shuffle=None if self.shuffle is None else bool(self.shuffle),
            refit=bool(self.refit),
            plan=self.plan,
            **more,
        )

    def _folds(self, cv: Any, rows: Rows, given: GivenRows) -> dict[str, Any]:
        if cv is None or isinstance(cv, numbers.Integral):
            return {"folds": cv and int(cv)}
        X = rows["data"] if hasattr(rows["data"], "shape") else np.zeros((given[0].rows, 1))
        groups = rows.get("groups", rows.get("qid"))
        beside = () if groups is None else (groups,)
        if not (folds := list(check_cv(cv).split(X, on_host(rows["label"]), *beside))):
            raise ValueError("cv gives no folds")
        return {"given_folds": folds}

    def _hooks(self, params: dict[str, Any], rows: Rows) -> Hooks:
        function = self.objective if callable(self.objective) else None
        if not (function or self.callbacks or named_functions(self.eval_metric)):
            return Hooks()
        labels = np.asarray(on_host(rows["label"]), np.float64)
        labels = labels.reshape(len(labels), -1)
        traits = _native.objective_traits(params.get("objective") or "reg:squarederror")
        levels: Any = params.get("quantile_alpha", params.get("expectile_alpha"))
        outputs = params.get("num_class") or np.size(levels)
        metrics = metric_functions(self.eval_metric, labels[:, 0], traits, outputs, function)
        directions = {name: is_maximized for name, is_maximized, _ in metrics}

        def direction(name: str) -> bool | None:
            return directions.get(name, _native.score_is_maximized(name))

        return Hooks(
            None,
            metrics,
            function and objective_function(function, labels.shape[1]),
            RoundCallbacks(self.callbacks, direction) if self.callbacks else None,
        )

    def _train(
        self,
        params: dict[str, Any],
        rows: GivenRows | DMatrix,
        sets: list[Any],
        options: _native.FitOptions,
        hooks: Hooks,
        verbose: bool | int | None,
    ) -> None:
        bar = ProgressBar() if verbose else None
        tuned = train_tuned(
            params, rows, sets, options, hooks._replace(report=bar or self._on_progress)
        )
        if hooks.callbacks is not None:
            tuned = tuned._replace(booster=hooks.callbacks.finish(tuned.booster))
        self._adopt(tuned.booster)
        self._record(tuned, has_eval_set=bool(sets))
        if len(tuned.out_of_fold) > 0 and not isinstance(rows, DMatrix):
            by_row = tuned.out_of_fold.reshape(rows[0].rows, -1)
            self.oof_prediction_ = by_row[:, 0] if by_row.shape[1] == 1 else by_row
        if bar is not None:
            shown = (f"{name}={value}" for name, value in tuned.params.items() if name != "plan")
            bar.finish(", ".join(shown))

    def _record(self, tuned: TunedModel, has_eval_set: bool) -> None:
        names = tuned.booster.feature_names or range(tuned.booster.num_features())
        self.chosen_params_ = tuned.params
        self.model_weights_ = tuned.weights
        self.target_statistics_ = [tuple(names[at] for at in each) for each in tuned.statistics]
        if tuned.scores:
            self.validation_ = tuned.validation or "eval_set"
            self.validation_score_ = list(tuned.scores[-1].values())[-1][-1]
        if not has_eval_set:
            return
        self.evals_result_ = {f"validation_{n}": each for n, each in enumerate(tuned.scores)}
        if self.n_estimators is None or self.early_stopping_rounds is not None or self.plan:
            # The model ends at its best round.
            tuned.booster.best_iteration = tuned.booster.num_boosted_rounds() - 1
            tuned.booster.best_score = self.validation_score_

    def _findings(self) -> dict[str, Any]:
        """The attributes that `fit` has set, beside the booster."""
        names = (*_FITTED, "evals_result_", "_classes")
        return {name: vars(self)[name] for name in names if name in vars(self)}

    def _adopt(self, booster: Booster) -> None:
        super()._adopt(booster)
        for name in _FITTED:
            self.__dict__.pop(name, None)


def with_keys(rows: Rows, groups: Any, time: Any) -> Rows:
    """The rows with their groups and times as numbers. Either may be the name of a column."""
    if groups is None and time is None:
        return rows
    from .._inputs.row_keys import group_numbers, time_numbers

    rows = dict(rows)
    if time is not None:
        values = split_off(rows["data"], time, "time")[1] if np.isscalar(time) else time
        rows["time"] = time_numbers(values, "time")
    if np.isscalar(groups):
        rows["data"], groups = split_off(rows["data"], groups, "groups")
    if groups is not None:
        rows["groups"] = group_numbers(groups, "groups")
    return rows


def split_off(X: Any, name: Any, argument: str) -> tuple[Any, Any]:
    """`X` without the column, and the column."""
    frame = nw.from_native(X, eager_only=True, pass_through=True)
    if not isinstance(frame, nw.DataFrame) or name not in frame.columns:
        raise ValueError(f"{argument} is {name!r}, but X has no column of that name")
    return frame.drop([name]).to_native(), frame.get_column(name).to_native()
