"""Hashes of plain values."""

import json
from typing import Any

import numpy as np
from xxhash import xxh3_64, xxh3_64_intdigest

# Raise this when a change to the engine changes any stored number.
ENGINE_VERSION = 4


def as_json(value: Any, **layout: Any) -> str:
    return json.dumps(value, sort_keys=True, default=str, ensure_ascii=False, **layout)


def key_of(*parts: Any) -> int:
    return xxh3_64_intdigest(as_json([ENGINE_VERSION, *parts]).encode())


def digest_of(*parts: Any) -> str:
    """For names of files. Arrays are hashed by their bytes."""
    state = xxh3_64()
    for part in parts:
        array = isinstance(part, np.ndarray)
        state.update(np.ascontiguousarray(part).data if array else as_json(part).encode())
    return state.hexdigest()
