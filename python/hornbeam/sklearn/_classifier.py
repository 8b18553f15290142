"""The classifier."""

import contextlib
import os
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.exceptions import NotFittedError

from .._base.keywords import tolerate_positional
from .._model.classes import store_classes, stored_classes
from .._native import Predicted, Task, objective_for_classes, objective_traits
from ..core import Booster
from ._inputs import Rows, checked_target
from ._labels import decode, encode, find_classes, label_array
from ._model import ModelSource, XGBModel, as_booster
from ._parameters import show_inherited_arguments


def _classes_of(booster: Booster) -> np.ndarray:
    count = max(booster._engine.info().classes, 2)
    classes = stored_classes(booster)
    if classes is not None and len(classes) != count:
        raise ValueError(f"the model names {len(classes)} classes, but scores {count}")
    return np.arange(count) if classes is None else classes


def loaded(start: ModelSource) -> "Booster | XGBModel | None":
    """An estimator stays one, since it knows its classes."""
    return start if isinstance(start, XGBModel) else as_booster(start)


def with_codes(
    rows: Rows, eval_rows: list[Rows], codes_of: Callable[[Any], Any]
) -> tuple[Rows, list[Rows]]:
    """The sets with codes for labels. Those that shared the training labels share their codes."""
    y = rows["label"]
    codes = codes_of(y)
    return {**rows, "label": codes}, [
        {**each, "label": codes if each["label"] is y else codes_of(each["label"])}
        for each in eval_rows
    ]


def _classes_to_train(labels: Any, start: "Booster | XGBModel | None") -> np.ndarray:
    found = find_classes(labels)
    if isinstance(start, XGBClassifier):
        return start.classes_
    if booster := as_booster(start):
        known = _classes_of(booster)
        # A model that stores no labels takes on these ones, if all of its classes are here.
        return found if stored_classes(booster) is None and len(found) == len(known) else known
    if len(found) == 1 and found.dtype.kind in "biuf" and found[0] in (0, 1):
        return np.array([0, 1], dtype=found.dtype)
    if len(found) == 1:
        raise ValueError(f"y has only one class, {found[0]}, but a classifier needs two")
    return found


@show_inherited_arguments
class XGBClassifier(ClassifierMixin, XGBModel):
    """Gradient-boosted trees for classes. See `XGBModel` for arguments.

    Labels may be numbers, text, booleans or dates. With more than two classes the objective
    becomes `multi:softprob`. A matrix of 0 and 1 as `y` gives one binary task per column. Custom
    objectives and metrics see each label as its position in `classes_`.
    """

    _model_kind = "classifier"

    @tolerate_positional
    def __init__(
        self, *, objective: str | Callable[..., Any] | None = "binary:logistic", **kwargs: Any
    ) -> None:
        super().__init__(objective=objective, **kwargs)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    @property
    def classes_(self) -> np.ndarray:
        """The class labels, in the order of `predict_proba`'s columns."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has no classes_ before it is fitted")
        return self._classes

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    @n_classes_.setter
    def n_classes_(self, count: int) -> None:
        if self.__sklearn_is_fitted__() and count != self.n_classes_:
            raise ValueError(f"the model has {self.n_classes_} classes, not {count}")

    def _task(self, class_count: int) -> dict[str, Any]:
        wanted = objective_traits(self.objective) if isinstance(self.objective, str) else None
        chosen = objective_for_classes(class_count, wanted)
        num_class = class_count if chosen.task == Task.MULTICLASS else None
        return {"objective": chosen.name, "num_class": num_class}

    def get_xgb_params(self) -> dict[str, Any]:
        """Return the training parameters; once fitted, with an objective for its classes."""
        params = super().get_xgb_params()
        if self.__sklearn_is_fitted__() and (task := self._task(self.n_classes_))["num_class"]:
            params.update(task)
        return params

    def _fit(
        self,
        rows: Rows,
        eval_rows: list[Rows],
        start: ModelSource,
        verbose: bool | int | None,
        feature_weights: Any,
        params: dict[str, Any] | None = None,
    ) -> None:
        start = loaded(start)
        y = rows["label"]
        labels = label_array(checked_target(y, self))
        classes = _classes_to_train(labels, start)
        params = self._task_for(classes, several_columns=labels.ndim == 2)

        def codes_of(given: Any) -> Any:
            if given is y:
                return encode(labels, classes, "y")
            return encode(label_array(checked_target(given, self)), classes, "eval_set")

        super()._fit(
            *with_codes(rows, eval_rows, codes_of), start, verbose, feature_weights, params
        )
        self._take_classes(classes)

    def _task_for(self, classes: np.ndarray, several_columns: bool) -> dict[str, Any]:
        if several_columns and len(classes) > 2:
            raise ValueError("y may have several columns only if each is a task with two classes")
        return {**self.get_xgb_params(), **self._task(len(classes))}

    def _take_classes(self, classes: np.ndarray) -> None:
        self._classes = classes
        # Labels that no file can hold still serve in memory and in pickles.
        with contextlib.suppress(ValueError):
            store_classes(self._booster, classes)

    def _adopt(self, booster: Booster) -> None:
        self._classes = _classes_of(booster)
        super()._adopt(booster)

    def save_model(self, fname: str | os.PathLike[str]) -> None:
        """Write the model as a `Booster` does, with the class labels in an attribute."""
        store_classes(self.get_booster(), self.classes_)
        super().save_model(fname)

    @tolerate_positional
    def predict(
        self,
        X: Any,
        *,
        output_margin: bool = False,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return each row's likeliest class. See `XGBModel.predict` for arguments."""
        kind = Predicted.MARGINS if output_margin else Predicted.CLASSES
        result = self._predict(X, kind, iteration_range, validate_features, base_margin)
        return result if output_margin else decode(result.astype(np.intp), self.classes_)

    def predict_proba(
        self,
        X: Any,
        validate_features: bool = True,
        base_margin: Any = None,
        iteration_range: tuple[int, int] | None = None,
    ) -> Any:
        """Return a column of probabilities for each of `classes_`, or for each binary task."""
        kind = Predicted.PROBABILITIES
        return self._predict(X, kind, iteration_range, validate_features, base_margin)
