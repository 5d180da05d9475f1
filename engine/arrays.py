"""Names for the array types that cross modules, and the ragged layout that they share.

A ragged array is one flat array and its `offsets`: group `i` is `offsets[i]:offsets[i + 1]`.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]
Singles = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]
Keys = NDArray[np.uint64]
Objects = NDArray[Any]


def offsets_of(sizes: ArrayLike) -> Ints:
    counts = np.asarray(sizes, dtype=np.int64)
    offsets = np.zeros(len(counts) + 1, dtype=np.int64)
    counts.cumsum(out=offsets[1:])
    return offsets


def groups_of(offsets: Ints) -> Ints:
    """The group of each element: offsets `[0, 2, 3]` give `[0, 0, 1]`."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def expand(spans: Ints) -> Ints:
    """Every position in the spans, in order."""
    starts, stops = spans.reshape(-1, 2).T
    offsets = offsets_of(stops - starts)
    return np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], stops - starts)


def ratio(above: Floats, below: Floats) -> Floats:
    """`above / below` where both are positive, else unknown."""
    with np.errstate(all="ignore"):
        result = above / below
    result[(above <= 0) | (below <= 0)] = np.nan
    return result
