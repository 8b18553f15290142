"""A saved model, and the rows of files read as that model needs them."""

import argparse
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from .._inputs import to_table
from .._io.examples import (
    NO_ROLES,
    Batch,
    Examples,
    LibsvmExamples,
    Roles,
    TableExamples,
    features_known_to,
)
from .._io.files import open_files
from .._io.libsvm import LibsvmFiles
from .._io.sources import naming
from .._io.tables import TableFiles
from .._model.learner import best_rounds
from .._model.table_format import stored_table_format
from .._native import Predicted, Table
from ..core import Booster
from ._batches import sliceable
from ._examples import reading_options, roles_in
from ._roles import stored_roles

_RESULTS_AT_ONCE = 1 << 20


class SavedModel:
    def __init__(self, options: argparse.Namespace) -> None:
        self.booster = Booster(model_file=options.model)
        if options.device is not None:
            self.booster.set_param("device", options.device)
        self._options = options
        self.info = self.booster._engine.info()
        with naming(options.model):
            self.table_format = stored_table_format(self.booster)
            label, roles = stored_roles(self.booster)
            self.label: str | None = getattr(options, "label", None) or label
            self.roles = roles._replace(**roles_in(options).given())
            # For the Booster's methods. The readers have put the columns in the model's order.
            self.keywords: dict[str, Any] = {
                "iteration_range": (0, best_rounds(self.booster)),
                "validate_features": False,
                "strict_shape": True,
            }

    def scores(self, rows: Any, kind: Predicted, offsets: np.ndarray | None = None) -> np.ndarray:
        return self.booster._predict_in_place(rows, kind, base_margin=offsets, **self.keywords)

    def open(
        self, paths: Sequence[str], roles: Roles = NO_ROLES, **others: Any
    ) -> tuple[Examples, Sequence[str]]:
        """The files, and the name that each of the model's columns goes by.

        `others` are more arguments of TableExamples.
        """
        model, table_format = self.booster, self.table_format
        types = zip(model.feature_names or (), model.feature_types or ())
        options = reading_options(self._options, [name for name, kind in types if kind == "c"])
        if table_format is not None:
            options = dataclasses.replace(
                options,
                missing=[*table_format.missing, *options.missing],
                not_missing=[*table_format.not_missing, *options.not_missing],
            )
        files = open_files(paths, options)
        if isinstance(files, LibsvmFiles):
            if named := [*roles.given().values(), *others.get("kept", ())]:
                raise ValueError(f"{files.name}: LIBSVM data has no column '{named[0]}'")
            return LibsvmExamples(files, model.num_features()), model._engine.shown_names("")
        if "label" in others and others["label"] is None:
            raise ValueError(f"{files.name}: name the column of the labels with --label")
        labels = [others["label"]] if "label" in others else []
        not_features = [*self._options.ignore, *labels, *roles.given().values()]
        names = model.feature_names or _names_by_position(files, model, not_features)
        features = features_known_to(model._engine.info(), names, table_format)
        return TableExamples(files, features, roles=roles, **others), names

    def parts(self, examples: Examples, results_per_row: int) -> Iterator[Batch]:
        """The rows, few enough at a time that their results take little memory."""
        most = max(1, _RESULTS_AT_ONCE // results_per_row)
        for batch in examples.batches():
            if batch.rows <= most:
                yield batch
                continue
            whole = batch._replace(features=sliceable(batch.features))
            for start in range(0, batch.rows, most):
                rows = slice(start, start + most)
                fields = (None if own is None else own[rows] for own in whole[1:-1])
                part = Batch(min(most, batch.rows - start), *fields)  # type: ignore[arg-type]
                yield part._replace(kept=[column[rows] for column in batch.kept])

    def table(self, part: Any) -> Table:
        types = self.booster.feature_types if isinstance(part, pa.Table) else None
        return to_table(part, feature_types=types, check_precision=False)


def _names_by_position(files: TableFiles, model: Booster, ignored: list[str]) -> list[str]:
    left_out = set(files.find(ignored))
    names = [name for name in files.names if name not in left_out]
    if len(names) != model.num_features():
        raise ValueError(
            f"{files.name}: the model has no column names, so it needs exactly its "
            f"{model.num_features()} columns in order, but the file has {len(names)}; leave others "
            "out with --ignore"
        )
    return names
