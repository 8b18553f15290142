"""The estimators' constructor, and how its arguments reach scikit-learn and the engine."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from .._base.keywords import tolerate_positional
from ..callback import TrainingCallback

_PICKLE_FORMAT = 1

# Arguments that the estimator acts on itself; the rest are training parameters.
_ESTIMATOR_ONLY = frozenset(
    {
        "callbacks",
        "early_stopping_rounds",
        "enable_categorical",
        "feature_types",
        "feature_weights",
        "importance_type",
        "missing",
        "n_estimators",
    }
)

_Class = TypeVar("_Class", bound=type)


def _constructor_arguments(cls: type) -> dict[str, inspect.Parameter]:
    """Collect the constructor's named arguments, following `**kwargs` up through the bases."""
    found: dict[str, inspect.Parameter] = {}
    for base in cls.__mro__[:-1]:
        if "__init__" not in vars(base):
            continue
        _, *arguments = inspect.signature(vars(base)["__init__"]).parameters.values()
        for argument in arguments:
            if argument.kind not in (argument.VAR_KEYWORD, argument.VAR_POSITIONAL):
                found.setdefault(argument.name, argument)
        if not any(argument.kind is argument.VAR_KEYWORD for argument in arguments):
            break
    return found


def show_inherited_arguments(cls: _Class) -> _Class:
    """Spell out `**kwargs` in the signature, for `help` and for scikit-learn's short `repr`."""
    inherited = cls.__init__  # type: ignore[misc]

    @functools.wraps(inherited)
    def constructor(*args: Any, **kwargs: Any) -> None:
        inherited(*args, **kwargs)

    self, *_, extra = inspect.signature(inherited).parameters.values()
    constructor.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [self, *_constructor_arguments(cls).values(), extra]
    )
    cls.__init__ = constructor  # type: ignore[misc]
    return cls


class EstimatorParameters(BaseEstimator):
    @tolerate_positional
    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        max_bin: int | None = None,
        grow_policy: str | None = None,
        learning_rate: float | None = None,
        n_estimators: int | None = None,
        verbosity: int | None = None,
        objective: str | Callable[..., tuple[Any, Any]] | None = None,
        booster: str | None = None,
        tree_method: str | None = None,
        n_jobs: int | None = None,
        gamma: float | None = None,
        min_child_weight: float | None = None,
        max_delta_step: float | None = None,
        subsample: float | None = None,
        sampling_method: str | None = None,
        colsample_bytree: float | None = None,
        colsample_bylevel: float | None = None,
        colsample_bynode: float | None = None,
        reg_alpha: float | None = None,
        reg_lambda: float | None = None,
        scale_pos_weight: float | None = None,
        base_score: float | Sequence[float] | None = None,
        random_state: int | np.random.RandomState | np.random.Generator | None = None,
        missing: float = np.nan,
        num_parallel_tree: int | None = None,
        monotone_constraints: Mapping[str, int] | Sequence[int] | str | None = None,
        interaction_constraints: Sequence[Sequence[int | str]] | str | None = None,
        importance_type: str | None = None,
        device: str | None = None,
        validate_parameters: bool | None = None,
        enable_categorical: bool = True,
        feature_types: Sequence[str] | None = None,
        feature_weights: Any = None,
        max_cat_to_onehot: int | None = None,
        max_cat_threshold: int | None = None,
        multi_strategy: str | None = None,
        eval_metric: str
        | Callable[..., float]
        | Sequence[str | Callable[..., float]]
        | None = None,
        early_stopping_rounds: int | None = None,
        callbacks: Sequence[TrainingCallback] | None = None,
        min_samples_leaf: int | None = None,
        **kwargs: Any,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.max_bin = max_bin
        self.grow_policy = grow_policy
        self.learning_rate = learning_rate
        self.n_estimators = n_estimators
        self.verbosity = verbosity
        self.objective = objective
        self.booster = booster
        self.tree_method = tree_method
        self.n_jobs = n_jobs
        self.gamma = gamma
        self.min_child_weight = min_child_weight
        self.max_delta_step = max_delta_step
        self.subsample = subsample
        self.sampling_method = sampling_method
        self.colsample_bytree = colsample_bytree
        self.colsample_bylevel = colsample_bylevel
        self.colsample_bynode = colsample_bynode
        self.reg_alpha = reg_alpha
        self.reg_lambda = reg_lambda
        self.scale_pos_weight = scale_pos_weight
        self.base_score = base_score
        self.random_state = random_state
        self.missing = missing
        self.num_parallel_tree = num_parallel_tree
        self.monotone_constraints = monotone_constraints
        self.interaction_constraints = interaction_constraints
        self.importance_type = importance_type
        self.device = device
        self.validate_parameters = validate_parameters
        self.enable_categorical = enable_categorical
        self.feature_types = feature_types
        self.feature_weights = feature_weights
        self.max_cat_to_onehot = max_cat_to_onehot
        self.max_cat_threshold = max_cat_threshold
        self.multi_strategy = multi_strategy
        self.eval_metric = eval_metric
        self.early_stopping_rounds = early_stopping_rounds
        self.callbacks = callbacks
        self.min_samples_leaf = min_samples_leaf
        self._kwargs = kwargs

    @property
    def kwargs(self) -> dict[str, Any]:
        """The training parameters that were given beyond the constructor's named ones."""
        return self._kwargs

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return sorted(_constructor_arguments(cls))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's arguments, extra training parameters included."""
        return {**super().get_params(deep), **self._kwargs}

    def set_params(self, **params: Any) -> Any:
        """Change arguments. A name that the constructor lacks becomes a training parameter."""
        named = self._get_param_names()
        extra = {name: params.pop(name) for name in list(params) if name not in named}
        self._kwargs = {**self._kwargs, **extra}
        for name, value in params.items():
            setattr(self, name, value)
        return self

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the training parameters, as `train` takes them. None stands for the default."""
        params = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in _ESTIMATOR_ONLY
            and not (name in ("objective", "eval_metric") and callable(value))
        }
        if isinstance(self.eval_metric, list | tuple):
            params["eval_metric"] = [name for name in self.eval_metric if not callable(name)]
        seed_limit = np.iinfo(np.int32).max
        if isinstance(self.random_state, np.random.RandomState):
            params["random_state"] = self.random_state.randint(seed_limit)
        elif isinstance(self.random_state, np.random.Generator):
            params["random_state"] = int(self.random_state.integers(seed_limit))
        return params

    def get_num_boosting_rounds(self) -> int:
        """Return the number of rounds that `fit` asks for."""
        return 100 if self.n_estimators is None else self.n_estimators

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_pickle_format": _PICKLE_FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        if state.pop("_pickle_format") > _PICKLE_FORMAT:
            raise ValueError("this estimator was pickled by a later release of Hornbeam")
        # Arguments added since the pickle was made take their defaults.
        EstimatorParameters.__init__(self)
        super().__setstate__(state)
