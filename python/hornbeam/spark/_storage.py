"""Saving estimators and models as Spark saves its own stages.

Format 1: Spark's `metadata`, with "hornbeam_format", "history" and "has_booster"; and `booster`, a
Parquet folder with the numbered chunks of a UBJSON model: the fitted one, or that to continue from.
"""

import dataclasses
import json
import os
from typing import Any

import numpy as np
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)

from .._base.urls import concealed
from ..collective import Config
from ..core import Booster, XGBoostError
from ..sklearn._model import as_booster

_FORMAT = 1
_CHUNK_BYTES = 1 << 24


def chunks_of(booster: Booster) -> list[bytes]:
    """The model in pieces that fit Spark's rows."""
    model = bytes(booster.save_raw("ubj"))
    return [model[start : start + _CHUNK_BYTES] for start in range(0, len(model), _CHUNK_BYTES)]


def _as_json(value: Any) -> Any:
    """Raises a TypeError for code."""

    def plain(other: Any) -> Any:
        if isinstance(other, np.ndarray | np.generic):
            return other.tolist()
        return dataclasses.asdict(other) if isinstance(other, Config) else os.fspath(other)

    return json.loads(json.dumps(value, default=plain))


class _Writer(MLWriter):
    def __init__(self, stage: Any) -> None:
        super().__init__()
        self._stage = stage

    def save(self, path: str) -> None:
        self._params()  # refuses before anything is overwritten
        super().save(path)

    def _params(self) -> dict[str, Any]:
        params = {}
        for param, value in self._stage._paramMap.items():
            try:
                if param.name != "xgb_model":
                    params[param.name] = _as_json(concealed(value))
            except TypeError:
                # A fitted model has no more use for the code that trained it.
                if not hasattr(self._stage, "get_booster"):
                    raise XGBoostError(f"{param.name} holds code, which cannot be saved") from None
        return params

    def saveImpl(self, path: str) -> None:
        stage = self._stage
        is_fitted = hasattr(stage, "get_booster")
        booster = stage.get_booster() if is_fitted else as_booster(stage._value("xgb_model"))
        if booster is not None:
            chunks = self.sparkSession.createDataFrame(
                list(enumerate(chunks_of(booster))), "number int, chunk binary"
            )
            chunks.coalesce(1).write.parquet(f"{path}/booster")
        extra = {
            "hornbeam_format": _FORMAT,
            "has_booster": booster is not None,
            "history": stage._history if is_fitted else None,
        }
        # Last, so that a folder with metadata is whole.
        DefaultParamsWriter.saveMetadata(stage, path, self.sc, extra, self._params())


class _Reader(MLReader):
    def __init__(self, kind: type) -> None:
        super().__init__()
        self._kind = kind

    def load(self, path: str) -> Any:
        metadata = DefaultParamsReader.loadMetadata(path, self.sc)
        name = f"{self._kind.__module__}.{self._kind.__name__}"
        if metadata["class"] != name:
            raise XGBoostError(f"{path} holds a {metadata['class']}, not a {name}")
        if metadata["hornbeam_format"] > _FORMAT:
            raise XGBoostError(f"{path} was saved by a later release of Hornbeam")
        booster = None
        if metadata["has_booster"]:
            chunks = sorted(self.sparkSession.read.parquet(f"{path}/booster").collect())
            booster = Booster(model_file=bytearray().join(chunk for _, chunk in chunks))
        params = metadata["paramMap"]
        if "coll_cfg" in params:
            params["coll_cfg"] = Config(**params["coll_cfg"])
        is_fitted = metadata["history"] is not None
        stage = (
            self._kind(booster, metadata["history"]) if is_fitted else self._kind(xgb_model=booster)
        )
        stage._resetUid(metadata["uid"])
        return stage._set(**params)


class Storable(MLReadable, MLWritable):
    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader(cls)
