"""The state of a Booster that XGBoost pickled, which reaches our class under the alias.

Since XGBoost 1.6 its "handle" is the UBJSON object {"Config": ..., "Model": ...}. The engine reads
the model as it is, but takes a configuration only as JSON text, so that part is decoded here.
"""

import io
import json
from typing import Any

from .. import _native
from .._native import XGBoostError
from .pickling import restored

WAY_OUT = (
    "Unpickle it with the XGBoost that made it, without Hornbeam's alias, call "
    "save_model('model.ubj'), and open that file with load_model"
)

_CONSTANTS = {b"T": True, b"F": False, b"Z": None}
_INTEGER_BYTES = {b"i": 1, b"U": 1, b"I": 2, b"l": 4, b"L": 8}
_MAX_DEPTH = 32


def from_xgboost_handle(handle: Any) -> _native.Booster:
    try:
        if not isinstance(handle, bytes | bytearray):
            raise ValueError("it holds no model")
        stream = io.BytesIO(handle)
        if stream.read(2) != b"{L" or _text(stream, b"L") != "Config":
            raise ValueError("it is damaged, or older than XGBoost 1.6")
        config = _value(stream, stream.read(1), 0)
        if _text(stream, stream.read(1)) != "Model":
            raise ValueError("it holds no model")
        return restored(stream.read()[:-1], json.dumps(config), {})
    except (ValueError, OverflowError) as error:
        raise XGBoostError(
            f"Hornbeam cannot open this pickle of XGBoost's: {error}. {WAY_OUT}"
        ) from None


def _exactly(stream: io.BytesIO, count: int) -> bytes:
    content = stream.read(count)
    if len(content) != count:
        raise ValueError("it is cut short")
    return content


def _integer(stream: io.BytesIO, marker: bytes) -> int:
    if marker not in _INTEGER_BYTES:
        raise ValueError(f"its configuration has the unexpected marker {marker!r}")
    return int.from_bytes(_exactly(stream, _INTEGER_BYTES[marker]), "big", signed=marker != b"U")


def _text(stream: io.BytesIO, marker: bytes) -> str:
    return _exactly(stream, _integer(stream, marker)).decode()


def _value(stream: io.BytesIO, marker: bytes, depth: int) -> Any:
    """Reads the part of UBJSON that configurations use: their parameters are all text."""
    if depth > _MAX_DEPTH:
        raise ValueError(f"its configuration is nested more than {_MAX_DEPTH} deep")
    if marker == b"{":
        members = {}
        while (marker := stream.read(1)) != b"}":
            name = _text(stream, marker)
            members[name] = _value(stream, stream.read(1), depth + 1)
        return members
    if marker == b"[" and stream.read(1) == b"#":
        count = _integer(stream, stream.read(1))
        return [_value(stream, stream.read(1), depth + 1) for _ in range(count)]
    if marker == b"S":
        return _text(stream, stream.read(1))
    return _CONSTANTS[marker] if marker in _CONSTANTS else _integer(stream, marker)
