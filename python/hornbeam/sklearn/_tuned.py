"""The estimators that choose their own parameters."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from .._interop.xgboost_estimators import TUNING_ARGUMENTS
from .._model.intervals import predict_intervals
from .._training.scores import score_predictions
from ..collective import Op, allreduce
from ..config import config_context
from ..core import DMatrix, XGBoostError
from ._callables import mean_of_queries
from ._classifier import XGBClassifier
from ._inputs import Rows, checked_target, evaluation_rows
from ._labels import encode, find_classes, label_array, on_host
from ._model import ModelSource, XGBRegressor
from ._parameters import show_inherited_arguments
from ._ranker import XGBRanker
from ._reading import ReadsText
from ._tuning import TunedEstimator, split_off, with_keys

_ARGUMENTS = """

    Short trials choose the shape of the trees and whether to use target statistics. The model is
    a weighted mean of several kinds of model, each of which stops early on held-out rows.

    Parameters
    ----------
    n_models
        Averages this many models of the plain kind. 1 predicts fastest: it is trained again on all
        rows.
    effort
        Multiplies the work that training may take.
    time_limit
        The most seconds that training may take. `chosen_params_` then repeats the model exactly.
    cv
        The number of folds to validate on, or a scikit-learn splitter.
    shuffle
        True deals rows into folds at random, and False keeps consecutive rows together. By
        default folds are consecutive if random ones would give a much better score.
    refit
        After an `eval_set` has guided the choices, train the model on its rows too.
    plan
        From the `chosen_params_` of a fit with a time limit.
    target_statistics
        False keeps a model that XGBoost and Treelite can read, whatever the data. It has no sums or
        ratios of columns, calendar parts, word features or ranked columns either.
    max_statistics_size
        The most memory for the tables of target statistics, in bytes or as text like "32MiB".
    max_model_size
        The most that the model may take in a pickle or an ".hbm" file, given likewise.
    n_estimators
        Train exactly this many rounds on all rows; with `early_stopping_rounds`, at most.
    **kwargs
        Any other argument of `XGBModel`. What is given is not chosen.

    Attributes
    ----------
    chosen_params_
        The value that training used for each argument that it can choose.
    model_weights_
        The weight of each kind of model: "plain", "linear", "combined" and "symmetric".
    target_statistics_
        The columns, single or paired, that have target statistics.
    validation_
        What was validated on: "random" or "consecutive" folds, "groups", "time", "given" folds or
        the "eval_set".
    oof_prediction_
        If the folds held out every row: its prediction, or its classes' probabilities, by a model
        that did not train on it.
    validation_score_
        The last metric of the saved model on the last of `eval_set`. Without one, the mean of the
        averaged models' scores on their held-out rows.
    """


@show_inherited_arguments
class HornbeamRegressor(ReadsText, XGBRegressor, TunedEstimator):  # type: ignore[misc]
    __doc__ = "A regressor for raw data frames that needs no tuning." + _ARGUMENTS

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.9,
        *,
        validate_features: bool = True,
        base_margin: Any = None,
    ) -> np.ndarray:
        """Return the lower and upper end for each row, shaped (rows, 2).

        The share `coverage` of new rows' labels is expected to lie between them. The intervals are
        calibrated on the rows that `fit` validated on, and are wider where the errors were larger.
        """
        booster, features = self.get_booster(), self._typed_features(X)
        with config_context(verbosity=self.verbosity):
            return predict_intervals(
                booster, features, coverage, validate_features, self.missing, base_margin
            )


@show_inherited_arguments
class HornbeamClassifier(ReadsText, XGBClassifier, TunedEstimator):  # type: ignore[misc]
    __doc__ = (
        "A classifier for raw data frames that needs no tuning.\n\n"
        '    `class_weight` is "balanced" or a weight for each label, as in scikit-learn. It\n'
        "    multiplies the weights of the rows, those of `eval_set` too." + _ARGUMENTS
    )
    _own_arguments = (*TUNING_ARGUMENTS, "class_weight")

    def __init__(
        self, *, class_weight: str | Mapping[Any, float] | None = None, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.class_weight = class_weight

    def _read_sets(self, sets: list[Rows], start: ModelSource) -> tuple[list[Rows], Any]:
        sets, reader = super()._read_sets(sets, start)
        return sets if self.class_weight is None else self._weighed_by_class(sets), reader

    def _weighed_by_class(self, sets: list[Rows]) -> list[Rows]:
        labels = [label_array(checked_target(on_host(each["label"]), self)) for each in sets]
        if labels[0].ndim > 1:
            raise XGBoostError("class_weight needs a y of one column: use sample_weight")
        classes = find_classes(labels[0])
        of_classes = compute_class_weight(self.class_weight, classes=classes, y=labels[0])
        weighed = []
        for rows, own in zip(sets, labels, strict=True):
            weights = of_classes[encode(own, classes, "eval_set").astype(np.intp)]
            if rows["weight"] is not None:
                given = np.asarray(on_host(rows["weight"]))
                if given.shape != weights.shape:
                    raise XGBoostError(f"weight has shape {given.shape}, but y has {weights.shape}")
                weights = weights * given
            weighed.append({**rows, "weight": weights})
        return weighed

    def _params_for_stored(self, matrix: DMatrix) -> dict[str, Any]:
        labels = matrix.get_label()
        largest, dimensions = allreduce(np.array([labels.max(initial=1), labels.ndim]), Op.MAX)
        return self._task_for(np.arange(int(largest) + 1), several_columns=dimensions == 2)


def _queries(qid: Any, groups: Any) -> Any:
    if qid is None or groups is None or np.array_equal(on_host(qid), on_host(groups)):
        return groups if qid is None else qid
    raise ValueError("qid and groups both give the queries, so give only one")


@show_inherited_arguments
class HornbeamRanker(ReadsText, XGBRanker, TunedEstimator):  # type: ignore[misc]
    __doc__ = "A ranker for raw data frames that needs no tuning." + _ARGUMENTS
    __metadata_request__score = {"groups": True}  # noqa: RUF012

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def fit(  # type: ignore[override]
        self,
        X: Any,
        y: Any = None,
        *,
        qid: Any = None,
        group: Any = None,
        groups: Any = None,
        time: Any = None,
        cv: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Any = None,
        eval_qid: Sequence[Any] | None = None,
        eval_group: Sequence[Any] | None = None,
        verbose: bool = False,
        xgb_model: ModelSource = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
    ) -> "HornbeamRanker":
        """Choose parameters and train. See `HornbeamRegressor.fit` for the other arguments.

        Parameters
        ----------
        qid
            Each row's query, of any type and in any order, or the name of a column. The default is
            the column "qid". `groups` is scikit-learn's name for the same.
        group
            In place of `qid`, the number of rows in each query.
        sample_weight
            A weight for each row, the same within a query; or one for each query, in the order in
            which they first appear.
        eval_qid, eval_group
            Lists with one entry for each of `eval_set`.
        """
        if callable(self.objective):
            raise ValueError("a ranker takes no custom objective; pass it to train as obj")
        qid = _queries(qid, groups)
        rows = {"data": X, "label": y, "weight": sample_weight, "base_margin": base_margin}
        if isinstance(X, DMatrix):
            beside = {"qid": qid, "group": group, "time": time, "cv": cv, "xgb_model": xgb_model}
            return self._fit_stored(rows | beside, eval_set, verbose)
        sets = evaluation_rows(
            eval_set,
            weight=("sample_weight_eval_set", sample_weight_eval_set),
            base_margin=("base_margin_eval_set", base_margin_eval_set),
            group=("eval_group", eval_group),
            qid=("eval_qid", eval_qid),
        )
        for each in sets:
            if np.isscalar(qid) and each["qid"] is None and each["group"] is None:
                each["qid"] = qid
        rows = with_keys(self._numbered(rows | {"qid": qid, "group": group}), None, time) | {
            "cv": cv
        }
        sets = [self._numbered(each, "eval_set needs eval_group, eval_qid or") for each in sets]
        return self._within_size(lambda: self._fit(rows, sets, xgb_model, verbose, None))

    def _numbered(self, rows: Rows, requirement: str = "X needs group, qid or") -> Rows:
        from .._inputs.row_keys import group_numbers

        rows = dict(rows)
        if np.isscalar(rows["qid"]):
            rows["data"], rows["qid"] = split_off(rows["data"], rows["qid"], "qid")
        elif rows["qid"] is not None:
            rows["data"] = self._split_off_qid(rows["data"])[0]
        rows = self._with_queries(rows, requirement)
        if (sizes := rows.pop("group", None)) is not None:
            return rows | {"qid": np.repeat(np.arange(len(sizes)), on_host(sizes))}
        return rows | {"qid": group_numbers(rows["qid"], "qid")}

    def score(self, X: Any, y: Any, qid: Any = None, groups: Any = None) -> float:  # type: ignore[override]
        """Return the last of `eval_metric`, or the objective's metric. Queries are as for `fit`."""
        qid = _queries(qid, groups)
        rows = self._numbered({"data": X, "qid": qid}, "to be scored, X needs qid or")
        predictions, labels = on_host(self.predict(rows["data"])), np.asarray(on_host(y))
        booster, given = self.get_booster(), self.eval_metric
        metric: Any = given[-1] if isinstance(given, list | tuple) else given
        if not callable(metric):
            name = metric or booster._engine.default_metric()
            return score_predictions(name, booster, predictions, qid=rows["qid"], label=labels)
        order = np.argsort(rows["qid"], kind="stable")
        starts = np.append(0, np.bincount(rows["qid"]).cumsum())
        return mean_of_queries(metric, labels[order], predictions[order], starts, np.empty(0))
