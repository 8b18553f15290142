"""A model with its parameters."""

import copy
import math
import operator
import os
from collections.abc import Callable, Iterator, Sequence
from types import EllipsisType
from typing import IO, Any, TypeAlias, TypeVar

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._base.files import path_to_read, path_to_write, write_atomically
from .._base.keywords import tolerate_positional
from .._base.parameters import Parameters, as_settings
from .._base.urls import local_path
from .._base.warnings import warn
from .._data.arguments import outputs_table
from .._data.gathered_rows import gathered_rows
from .._data.matrix import DMatrix, engine_matrix, matrix_for, text_list, type_list
from .._inputs import prediction_table
from .._inputs.arrays import is_readable
from .._inputs.categories import Categories
from .._inputs.records import Record, one_record
from .._native import Predicted, PredictOptions, RunHooks, RunMember, Score, XGBoostError
from .explanations import Explanations
from .offsets import with_offsets
from .pickling import from_state, to_state
from .tree_frames import node_frame, split_histogram
from .xgboost_pickles import from_xgboost_handle

_Self = TypeVar("_Self", bound="BoosterBase")
_Path: TypeAlias = str | os.PathLike[str]
_ModelSource: TypeAlias = _Path | bytes | bytearray
_Evals: TypeAlias = Sequence[tuple[DMatrix, str]]
# Both take predictions and their matrix.
_Objective: TypeAlias = Callable[[np.ndarray, DMatrix], tuple[Any, Any]]
_Metric: TypeAlias = Callable[[np.ndarray, DMatrix], Any]


class BoosterBase(Explanations):
    """All of `core.Booster` except its exports, which are built on this class."""

    def __init__(
        self,
        params: Parameters | None = None,
        cache: Sequence[DMatrix] | None = None,
        model_file: "BoosterBase | _ModelSource | None" = None,
    ) -> None:
        matrices = [engine_matrix(data, "each item of cache") for data in cache or ()]
        if isinstance(model_file, BoosterBase):
            self._engine: _native.Booster = model_file._engine.copy()
            # A copy does not inherit process_type="update", which applies to one run only.
            self.set_param({"process_type": "default", "updater": ""})
        else:
            self._engine = _native.Booster()
            if model_file is not None:
                self.load_model(model_file)
        if matrices:
            self._engine.take_shape_of(matrices[0], current_environment())
        self.set_param(params or {})

    def _wrapping(self: _Self, engine: _native.Booster) -> _Self:
        other = type(self).__new__(type(self))
        other._engine = engine
        return other

    def _own_fields(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_engine"}

    def __getstate__(self) -> dict[str, Any]:
        return {**self._own_fields(), "_engine": to_state(self._engine)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        if "_engine" in fields:
            engine = from_state(fields["_engine"])
        else:
            engine = from_xgboost_handle(fields.pop("handle", None))
        vars(self).update(fields, _engine=engine)

    def __deepcopy__(self: _Self, memo: dict[int, Any]) -> _Self:
        other = memo[id(self)] = self._wrapping(self._engine.copy())
        vars(other).update(copy.deepcopy(self._own_fields(), memo))
        return other

    def __copy__(self: _Self) -> _Self:
        return copy.deepcopy(self)

    def copy(self: _Self) -> _Self:
        return copy.deepcopy(self)

    def __getitem__(self: _Self, val: int | slice | EllipsisType) -> _Self:
        """A model of some of the rounds."""
        rounds = self.num_boosted_rounds()
        if isinstance(val, EllipsisType):
            val = slice(None)
        elif not isinstance(val, slice):
            position = operator.index(val)
            if not -rounds <= position < rounds:
                raise IndexError(f"round {position} is outside the model's {rounds} rounds")
            val = slice(position % rounds, position % rounds + 1)
        if val.stop is not None and val.stop > rounds:
            raise IndexError(f"round {val.stop - 1} is outside the model's {rounds} rounds")
        # As in iteration_range, an end of 0 stands for the last round.
        chosen = slice(val.start, val.stop or None, val.step).indices(rounds)
        return self._wrapping(self._engine.slice(*chosen))

    def __iter__(self: _Self) -> Iterator[_Self]:
        return (self[position] for position in range(self.num_boosted_rounds()))

    def reset(self: _Self) -> _Self:
        """Free the memory that training and evaluation keep between rounds."""
        self._engine.reset()
        return self

    def set_param(self, params: Parameters | str, value: Any = None) -> None:
        """Set parameters from a dictionary, a list of pairs, or one name and its `value`."""
        pairs = [(params, value)] if isinstance(params, str) else params
        self._set_params(pairs, replaces_metrics=False)

    def _set_params(self, params: Parameters, replaces_metrics: bool) -> None:
        settings = as_settings(params, lambda: self.feature_names or ())
        self._engine.set_params(settings, replaces_metrics)

    def save_config(self) -> str:
        """All parameters, as JSON."""
        return self._engine.save_config()

    def load_config(self, config: str) -> None:
        self._engine.load_config(config)

    def update(self, dtrain: DMatrix, iteration: int, fobj: _Objective | None = None) -> None:
        """Add one round. Sampling follows the number of rounds so far, not `iteration`."""
        if fobj is None:
            self._engine.update(matrix_for(self._engine, dtrain, "dtrain"), current_environment())
        else:
            self.boost(dtrain, iteration, fobj=fobj)

    @tolerate_positional
    def boost(
        self,
        dtrain: DMatrix,
        iteration: int,
        *,
        grad: Any = None,
        hess: Any = None,
        fobj: _Objective | None = None,
    ) -> None:
        """Add one round from `grad` and `hess`, or from what `fobj(margins, dtrain)` returns.

        Both are shaped (rows, outputs), and may lie on the host or a GPU.
        """
        matrix = matrix_for(self._engine, dtrain, "dtrain")
        if fobj is not None:
            if grad is not None or hess is not None:
                raise XGBoostError("give either fobj, or grad and hess, not both")
            grad, hess = fobj(self.predict(dtrain, output_margin=True, training=True), dtrain)
        if grad is None or hess is None:
            raise XGBoostError("boost needs both grad and hess, or an fobj that returns them")
        self._engine.boost(
            matrix,
            outputs_table(grad, "grad", matrix.rows),
            outputs_table(hess, "hess", matrix.rows),
            current_environment(),
        )

    def eval_set(
        self,
        evals: Sequence[tuple[DMatrix, str]],
        iteration: int = 0,
        feval: _Metric | None = None,
        output_margin: bool = True,
    ) -> str:
        """One line of scores: "[iteration]", then a tab and "name-metric:value" for each.

        `feval(predictions, matrix)` returns (metric, value), or a list of such pairs.
        """
        scores = self._scores(evals, feval, output_margin)
        return f"[{iteration}]" + "".join(f"\t{s.data}-{s.metric}:{s.value!r}" for s in scores)

    def _scores(
        self, evals: _Evals, feval: _Metric | None = None, margins: bool = False
    ) -> list[Score]:
        scores = _native.evaluate([self._in_run(None, evals)], RunHooks(), current_environment())
        return scores if feval is None else scores + self._custom_scores(evals, feval, margins)

    def _in_run(self, dtrain: DMatrix | None, evals: _Evals) -> RunMember:
        sets = []
        for data, name in evals:
            matrix = matrix_for(self._engine, data, "an evaluation set")
            if not isinstance(name, str):
                raise TypeError(f"an evaluation set's name must be a string, not {name!r}")
            sets.append((name, matrix))
        training = None if dtrain is None else matrix_for(self._engine, dtrain, "dtrain")
        return RunMember(self._engine, training, sets)

    def _custom_scores(self, evals: _Evals, feval: _Metric, output_margin: bool) -> list[Score]:
        scores = []
        for data, name in evals:
            result = feval(*gathered_rows(self.predict(data, output_margin=output_margin), data))
            pairs = result if isinstance(result, list) else [result]
            scores += [Score(name, str(metric), float(value)) for metric, value in pairs]
        return scores

    def eval(self, data: DMatrix, name: str = "eval", iteration: int = 0) -> str:
        return self.eval_set([(data, name)], iteration)

    @tolerate_positional
    def predict(
        self,
        data: DMatrix,
        *,
        output_margin: bool = False,
        pred_leaf: bool = False,
        pred_contribs: bool = False,
        approx_contribs: bool = False,
        pred_interactions: bool = False,
        validate_features: bool = True,
        training: bool = False,
        iteration_range: tuple[int, int] = (0, 0),
        strict_shape: bool = False,
    ) -> np.ndarray:
        """Predict with all trees, or those of the rounds in `iteration_range`.

        Parameters
        ----------
        output_margin
            Leave out the objective's final transformation.
        pred_leaf
            Give the number of the leaf that each row reaches in each tree.
        pred_contribs, approx_contribs, pred_interactions
            Explain the margins as `shap_values` does: approximately, or with interactions.
        validate_features
            Find columns by name if the model has names, as the matrix then must. False goes by
            position.
        training
            Leave out the trees that dropout will take from the next round.
        iteration_range
            The first round and the one after the last; an end of 0 stands for all.
        strict_shape
            Always give (rows, outputs), or (rows, rounds, outputs, parallel trees) for leaves.
        """
        if pred_contribs or pred_interactions:
            if pred_leaf:
                raise XGBoostError("pred_leaf excludes pred_contribs and pred_interactions")
            engine_matrix(data, "data")
            explained: np.ndarray = self.shap_values(
                data,
                interactions=pred_interactions,
                approximate=approx_contribs,
                iteration_range=iteration_range,
                validate_features=validate_features,
                strict_shape=strict_shape,
            )
            return explained
        kind = Predicted.MARGINS if output_margin else Predicted.VALUES
        kind = Predicted.LEAVES if pred_leaf else kind
        matrix = matrix_for(self._engine, data, "data", validate_features)
        offsets = self._engine.offsets(kind, False)
        # A matrix holds its base margins as float32, so adding them in float64 gains nothing.
        offsets = [] if offsets and data.get_base_margin().size else offsets
        options = _options(
            kind, iteration_range, strict_shape, validate_features, training, bool(offsets)
        )
        result = self._engine.predict_matrix(matrix, options, current_environment())
        return with_offsets(result, offsets, None) if offsets else result

    @tolerate_positional
    def inplace_predict(
        self,
        data: Any,
        *,
        iteration_range: tuple[int, int] = (0, 0),
        predict_type: str = "value",
        missing: float = math.nan,
        validate_features: bool = True,
        base_margin: Any = None,
        strict_shape: bool = False,
    ) -> Any:
        """Predict straight from an array, a frame, a pandas row, a dict or a list of dicts.

        `predict_type` is "value" or "margin". Data on a GPU is scored there, into a CuPy array.
        """
        if predict_type not in ("value", "margin"):
            raise XGBoostError(f"predict_type must be 'value' or 'margin', not {predict_type!r}")
        kind = Predicted.VALUES if predict_type == "value" else Predicted.MARGINS
        return self._predict_in_place(
            data, kind, iteration_range, validate_features, strict_shape, missing, base_margin
        )

    def _predict_in_place(
        self,
        data: Any,
        kind: Predicted,
        iteration_range: tuple[int, int] = (0, 0),
        validate_features: bool = True,
        strict_shape: bool = False,
        missing: float | None = None,
        base_margin: Any = None,
    ) -> Any:
        if isinstance(data, DMatrix):
            raise TypeError("inplace_predict takes an array or a frame: use predict for a DMatrix")
        if base_margin is None:
            one = data if _is_one_row(data) else one_record(data)
            row = self._predict_one(
                one, kind, iteration_range, validate_features, strict_shape, missing
            )
            if row is not None:
                return row
        table = prediction_table(data, self._engine, missing, validate_features)
        offsets = self._engine.offsets(kind, base_margin is not None)
        result = self._engine.predict_table(
            table,
            None if base_margin is None else outputs_table(base_margin, "base_margin", table.rows),
            _options(kind, iteration_range, strict_shape, validate_features, False, bool(offsets)),
            current_environment(),
        )
        return with_offsets(result, offsets, base_margin) if offsets else result

    def _predict_one(
        self,
        row: np.ndarray | Record | None,
        kind: Predicted,
        rounds: tuple[int, int],
        by_name: bool,
        strict_shape: bool,
        missing: float | None,
    ) -> np.ndarray | None:
        """A shortcut, which gives None for any row that has to go through a table."""
        if row is None or kind is Predicted.LEAVES:
            return None
        marker = math.nan if missing is None else float(missing)
        options = _options(kind, rounds, strict_shape, by_name)
        if isinstance(row, Record):
            return _native.predict_record(self._engine, *row, marker, options) if by_name else None
        return _native.predict_row(self._engine, row, marker, options)

    def save_model(self, fname: _Path) -> None:
        """Write JSON if the name ends in ".json", the compact format if in ".hbm", or else UBJSON.

        JSON and UBJSON have XGBoost's layout, unless the model has derived or ranked columns.
        """
        with path_to_write(fname) as path:
            self._engine.save_file(path)

    def save_raw(self, raw_format: str = "ubj") -> bytearray:
        """The content of a model file, as "ubj", "json" or "hbm"."""
        return self._engine.model_bytes(raw_format)

    def load_model(self, fname: _ModelSource) -> None:
        """Read a model file of Hornbeam's or XGBoost's, from its path, URL or bytes."""
        if isinstance(fname, bytes | bytearray | memoryview):
            self._engine.load_bytes(np.frombuffer(fname, np.uint8), current_environment())
        else:
            with path_to_read(fname) as path:
                self._engine.load_file(path, current_environment())

    def num_boosted_rounds(self) -> int:
        return self._engine.rounds()

    def num_features(self) -> int:
        return self._engine.info().columns

    def attributes(self) -> dict[str, str]:
        """Texts that are saved with the model."""
        return self._engine.attributes()

    def attr(self, key: str) -> str | None:
        return self._engine.attribute(key)

    def set_attr(self, **kwargs: Any) -> None:
        """Store each value as text; None removes the attribute."""
        for name, value in kwargs.items():
            self._engine.set_attribute(name, None if value is None else str(value))

    def _left_by_early_stopping(self, name: str) -> str:
        text = self.attr(name)
        if text is None:
            raise AttributeError(f"{name} exists only after training with early stopping")
        return text

    @property
    def best_iteration(self) -> int:
        """The round, counted from 0, that early stopping found best."""
        return int(self._left_by_early_stopping("best_iteration"))

    @best_iteration.setter
    def best_iteration(self, iteration: int) -> None:
        self.set_attr(best_iteration=iteration)

    @property
    def best_score(self) -> float:
        return float(self._left_by_early_stopping("best_score"))

    @best_score.setter
    def best_score(self, score: float) -> None:
        self.set_attr(best_score=score)

    @property
    def feature_names(self) -> Sequence[str] | None:
        return self._engine.info().feature_names or None

    @feature_names.setter
    def feature_names(self, features: Sequence[str] | None) -> None:
        self._engine.set_feature_names(text_list(features, "feature_names"))

    @property
    def feature_types(self) -> Sequence[str] | None:
        return self._engine.info().feature_types or None

    @feature_types.setter
    def feature_types(self, features: Sequence[str] | None) -> None:
        self._engine.set_feature_types(type_list(features, self.num_features()))

    def get_categories(self, export_to_arrow: bool = False) -> Categories:
        info = self._engine.info()
        return Categories(info.feature_names, info.categories)

    def get_dump(
        self, fmap: _Path = "", with_stats: bool = False, dump_format: str = "text"
    ) -> list[str]:
        """Each tree as "text", "json" or "dot". `fmap` is a file of lines "index name type"."""
        return self._engine.dump(local_path(fmap, "fmap"), dump_format, bool(with_stats))

    def dump_model(
        self,
        fout: _Path | IO[str],
        fmap: _Path = "",
        with_stats: bool = False,
        dump_format: str = "text",
    ) -> None:
        """Write `get_dump` to a path or an open file. A dump cannot be loaded back."""
        trees = self.get_dump(fmap, with_stats, dump_format)
        if dump_format == "json":
            text = "[\n" + ",\n".join(trees) + "\n]"
        else:
            text = "".join(f"booster[{number}]:\n{tree}" for number, tree in enumerate(trees))
        if isinstance(fout, str | os.PathLike):
            write_atomically(os.path.expanduser(fout), text.encode())
        else:
            fout.write(text)

    def get_score(self, fmap: _Path = "", importance_type: str = "weight") -> dict[str, Any]:
        """The importance of each column that some split reads.

        "weight" counts splits; "gain" and "cover" are means over them; "total_gain" and
        "total_cover" are sums. A split on a target statistic is shared equally among its columns.
        A linear model gives each column's weight, or with several outputs a list of them.
        """
        pairs = self._engine.importances(local_path(fmap, "fmap"), importance_type)
        info = self._engine.info()
        if not info.is_linear or (width := info.outputs) == 1:
            return dict(pairs)
        weights = [weight for _, weight in pairs]
        return {pairs[at][0]: weights[at : at + width] for at in range(0, len(pairs), width)}

    def get_fscore(self, fmap: _Path = "") -> dict[str, float]:
        return self.get_score(fmap)

    def trees_to_dataframe(self, fmap: _Path = "") -> Any:
        """A pandas frame with a row for each node. A leaf's value is under "Gain"."""
        return node_frame(self._engine.nodes(), self._engine.split_names(local_path(fmap, "fmap")))

    def get_split_value_histogram(
        self, feature: str, fmap: _Path = "", bins: int | None = None, as_pandas: bool = True
    ) -> Any:
        """How many splits of a column fall in each range, by the upper limit of the range.

        The table is empty if no split reads a column of that name.
        """
        names = self._engine.split_names(local_path(fmap, "fmap"))
        if feature not in names:
            warn(f"the model has no feature named {feature!r}, so its histogram is empty")
        # No node reads the column after the last.
        column = [*names, feature].index(feature)
        return split_histogram(self._engine.nodes(), column, feature, bins, as_pandas)


def _is_one_row(data: Any) -> bool:
    return type(data) is np.ndarray and data.shape[:-1] == (1,) and is_readable(data)


def _options(
    kind: Predicted,
    iteration_range: tuple[int, int],
    strict_shape: bool,
    by_name: bool,
    training: bool = False,
    without_offsets: bool = False,
) -> PredictOptions:
    first, end = iteration_range
    return PredictOptions(
        kind, first, end, bool(strict_shape), bool(by_name), bool(training), without_offsets
    )
