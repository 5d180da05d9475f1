"""The page's data as JSON that is small, and safe inside a script element."""

import json
from base64 import b64encode
from datetime import datetime
from math import isfinite
from typing import Any

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.lengths import to_ts


def evenly(count: int, most: int) -> Ints:
    """At most `most` positions among `count`, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.int64)


def packed(data: Any) -> str:
    """Times become milliseconds. An array of integers holds times; see `unpack` in data.js."""
    return json.dumps(_plain(data), separators=(",", ":")).replace("<", "\\u003c")


def _plain(value: Any) -> Any:
    match value:
        case dict():
            return {key: _plain(item) for key, item in value.items()}
        case list() | tuple():
            return [_plain(item) for item in value]
        case float():
            return float(f"{value:.9g}") if isfinite(value) else None
        case datetime():
            return to_ts(value) // 1000
        case np.ndarray() if value.dtype.kind == "i":
            return {"f8": b64encode((value / 1000).astype("<f8").tobytes()).decode()}
        case np.ndarray():
            with np.errstate(over="ignore"):
                return {"f4": b64encode(value.astype("<f4").tobytes()).decode()}
    return value
