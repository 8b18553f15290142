"""The ranker."""

from collections.abc import Sequence
from typing import Any

import narwhals as nw

from .._base.keywords import tolerate_positional
from ._callables import average_over_queries, custom_metric
from ._inputs import Rows, evaluation_rows
from ._model import ModelSource, XGBModel
from ._parameters import show_inherited_arguments


@show_inherited_arguments
class XGBRanker(XGBModel):
    """Gradient-boosted trees that rank the documents of each query. See `XGBModel` for arguments.

    Queries are given by `group`, by `qid`, or by a column "qid" of a data frame, which is not a
    feature. A function in `eval_metric` is called for each query, and the results are averaged.
    """

    _model_kind = "ranker"
    _apply_metric = staticmethod(average_over_queries)

    @tolerate_positional
    def __init__(self, *, objective: str = "rank:ndcg", **kwargs: Any) -> None:
        super().__init__(objective=objective, **kwargs)

    @tolerate_positional
    def fit(
        self,
        X: Any,
        y: Any,
        *,
        group: Any = None,
        qid: Any = None,
        sample_weight: Any = None,
        base_margin: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        eval_group: Sequence[Any] | None = None,
        eval_qid: Sequence[Any] | None = None,
        verbose: bool | int | None = True,
        xgb_model: ModelSource = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
        base_margin_eval_set: Sequence[Any] | None = None,
        feature_weights: Any = None,
    ) -> "XGBRanker":
        """Train a new model. See `XGBModel.fit` for the other arguments.

        Parameters
        ----------
        group
            The number of rows in each query.
        qid
            Each row's query, in ascending order.
        sample_weight
            A weight for each query.
        eval_group, eval_qid
            Lists with one entry for each of `eval_set`.
        """
        if callable(self.objective):
            raise ValueError("XGBRanker takes no custom objective; pass it to train as obj")
        rows = {"data": X, "label": y, "weight": sample_weight, "base_margin": base_margin}
        eval_rows = evaluation_rows(
            eval_set,
            weight=("sample_weight_eval_set", sample_weight_eval_set),
            base_margin=("base_margin_eval_set", base_margin_eval_set),
            group=("eval_group", eval_group),
            qid=("eval_qid", eval_qid),
        )
        self._fit(
            self._with_queries({**rows, "group": group, "qid": qid}, "X needs group, qid or"),
            [
                self._with_queries(each, "eval_set needs eval_group, eval_qid or")
                for each in eval_rows
            ],
            xgb_model,
            verbose,
            feature_weights,
        )
        return self

    def _features(self, X: Any) -> Any:
        return super()._features(self._split_off_qid(X)[0])

    def score(self, X: Any, y: Any) -> float:
        """Return the last of `eval_metric`, or the objective's own metric, on a data frame.

        `X` must have a column "qid". Like `predict`, this stops at the best round.
        """
        booster = self.get_booster()
        data = self._matrix(self._with_queries({"data": X, "label": y}, "to be scored, X needs"))
        _, end = self._rounds(None)
        metric = custom_metric(self.eval_metric, self._apply_metric)
        return (booster[:end] if end else booster)._scores([(data, "")], metric)[-1].value

    @staticmethod
    def _split_off_qid(X: Any) -> tuple[Any, Any]:
        """Return `X` without its column "qid", and that column or None."""
        frame = nw.from_native(X, eager_only=True, pass_through=True)
        if not isinstance(frame, nw.DataFrame) or "qid" not in frame.columns:
            return X, None
        return frame.drop("qid").to_native(), frame["qid"].to_native()

    def _with_queries(self, rows: Rows, requirement: str) -> Rows:
        data, column = self._split_off_qid(rows["data"])
        given = sum(source is not None for source in (column, rows.get("group"), rows.get("qid")))
        if given != 1:
            raise ValueError(f"{requirement} a column 'qid'" + (", but only one" if given else ""))
        return rows if column is None else {**rows, "data": data, "qid": column}
