"""A booster's state in a pickle. Every later release must read every format listed here.

Format 1: "model" (UBJSON, or None before the booster has columns), "config" and "attributes".
Format 2: the same, with the model in the compact format.
"""

from typing import Any

import numpy as np

from .. import _native
from .._base.environment import current_environment
from .._base.warnings import warn
from .._native import XGBoostError

_FORMAT = 2


def to_state(booster: _native.Booster) -> dict[str, Any]:
    frozen = booster.copy()
    return {
        "format": _FORMAT,
        "model": bytes(frozen.model_bytes("hbm")) if frozen.info().columns > 0 else None,
        "config": frozen.save_config(),
        "attributes": frozen.attributes(),
    }


def from_state(state: dict[str, Any]) -> _native.Booster:
    if state["format"] > _FORMAT:
        raise XGBoostError(
            f"this booster was pickled in format {state['format']}, by a later release of Hornbeam"
        )
    return restored(state["model"], state["config"], state["attributes"])


def restored(model: bytes | None, config: str, attributes: dict[str, str]) -> _native.Booster:
    booster = _native.Booster()
    if model is not None:
        booster.load_bytes(np.frombuffer(model, np.uint8), current_environment())
    booster.load_config(config)
    for name, value in attributes.items():
        booster.set_attribute(name, value)
    ordinal = booster.cuda_ordinal()
    if ordinal >= 0 and ordinal >= _native.cuda_device_count():
        warn(f"the booster was pickled for cuda:{ordinal}, which is not here; it now uses the CPU")
        booster.set_params([("device", "cpu")], False)
    return booster
