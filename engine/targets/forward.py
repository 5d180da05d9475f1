"""The closes that a fold's test rows are scored on."""

import numpy as np

from walkfold.engine.arrays import Floats, Ints
from walkfold.engine.jit import kernel
from walkfold.engine.splits.fold import Fold
from walkfold.engine.targets.panel import Panel


def forward_closes(panel: Panel, fold: Fold, rows: Ints) -> tuple[Floats, Floats]:
    """For the test bars `rows`, laid out as `Fold.places` says: the close ahead, and the last."""
    forward, base = np.empty(fold.size), np.empty(fold.size)
    _look_up(
        panel.series,
        panel.base,
        panel.bars.ts,
        rows,
        panel.bars.stretches[panel.bars.stretch_of(rows) + 1],
        fold.test_offsets,
        np.array(fold.horizons),
        fold.window.test[0][0],
        fold.known_until,
        forward,
        base,
    )
    return forward, base


@kernel
def _look_up(
    series: Floats,
    bases: Floats,
    ts: Ints,
    rows: Ints,
    stretch_ends: Ints,
    offsets: Ints,
    horizons: Ints,
    earliest: int,
    until: Ints,
    forward: Floats,
    base: Floats,
) -> None:
    """Each test row's forward close, where it may be scored on it, and its naive forecast."""
    at = np.uint64(0)
    for s in range(len(until)):
        for h in horizons:
            for i in range(offsets[s], offsets[s + 1]):
                row, end = rows[np.uint64(i)], min(until[s], stretch_ends[np.uint64(i)])
                later, base[at] = np.uint64(row + h), bases[np.uint64(row)]
                scored = row + h < end and ts[later] >= earliest
                forward[at] = series[later] if scored else np.nan
                at += np.uint64(1)
