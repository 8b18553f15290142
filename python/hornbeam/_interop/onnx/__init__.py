"""A model as an ONNX graph: inputs, one tree ensemble, and the objective's link."""

import json
import os
from typing import Any

import numpy as np

from ... import _native
from ..._base.files import write_atomically
from ..._base.optional import require
from ..._inputs.categories import categories_by_column
from ..._model.booster import BoosterBase
from ..._model.learner import marker_for, objective_of
from ..._native import XGBoostError
from .graph import Graph
from .inputs import add_features
from .linear import LinearModel
from .outputs import Margins, class_outputs, prediction
from .trees import Forest


def to_onnx(
    booster: BoosterBase,
    path: str | os.PathLike[str] | None,
    *,
    by_name: bool,
    output_margin: bool,
    iteration_range: tuple[int, int],
    missing: float | None,
    classes: np.ndarray | None = None,
) -> Any:
    """With `classes`, the outputs are a classifier's."""
    graph = Graph(require("onnx", "to_onnx"))
    body = (LinearModel if booster._engine.info().is_linear else Forest)(booster, iteration_range)
    missing = marker_for(booster, missing)
    features = add_features(graph, booster, by_name, missing, body.column_rules)
    margins = Margins(body.add_to(graph, features), body.outputs, objective_of(booster))
    dtype = np.float32 if getattr(body, "offsets", None) is None else np.float64
    if output_margin:
        graph.add_output("margin", margins.name, dtype, margins.width)
    elif classes is None:
        values, count = prediction(graph, margins)
        graph.add_output("prediction", values, dtype, count)
    else:
        class_outputs(graph, margins, classes)
    model = graph.model(_native.version, _description(booster))
    if path is not None:
        write_atomically(os.path.expanduser(path), _serialized(model))
    return model


def _serialized(model: Any) -> bytes:
    from google.protobuf.message import EncodeError

    try:
        return model.SerializeToString()
    except EncodeError:
        raise XGBoostError("the model is larger than the 2 GiB that an ONNX file holds") from None


def _description(booster: BoosterBase) -> dict[str, str]:
    """What someone who has only the ONNX file needs in order to fill its inputs."""
    names = booster._engine.shown_names("")
    categories = {
        names[at]: each for at, each in categories_by_column(booster._engine.info()).items()
    }
    return {"feature_names": json.dumps(names), "categories": json.dumps(categories)}
