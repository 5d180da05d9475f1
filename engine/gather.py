"""Moves values between the panel's columns and the compact arrays that kernels work on."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints, Singles
from walkfold.engine.jit import inlined, kernel

# Rows taken at a time, so that all of a design's columns fit in the cache together.
CHUNK = 256


@inlined
def gather(source: Floats, rows: Ints, origin: float, out: Floats) -> None:
    """out[i] = source[rows[i]] - origin. Ascending rows with no hole are read as vectors."""
    first = np.uint64(rows[0])
    if rows[-1] - rows[0] == len(rows) - 1:
        for i in range(len(rows)):
            out[i] = source[first + np.uint64(i)] - origin
    else:
        for i in range(len(rows)):
            out[i] = source[np.uint64(rows[i])] - origin


@kernel
def scatter(
    offsets: Ints, horizons: int, places: Ints, flat: Floats | Singles, out: Floats
) -> None:
    """From each symbol's horizon × row block to out[horizon, place]. Later horizons are NaN."""
    for s in range(len(offsets) - 1):
        own = places[offsets[s] : offsets[s + 1]]
        for h in range(len(out)):
            block = flat[offsets[s] * horizons + h * len(own) :]
            for i in range(len(own)):
                out[h, np.uint64(own[i])] = block[i] if h < horizons else np.nan
