"""Stores the series that a run's targets derive from."""

import itertools

import numpy as np
import pyarrow as pa

from walkfold.engine.arrays import Ints, expand, offsets_of
from walkfold.engine.digests import digest_of
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.engine.splits.schemes import END
from walkfold.engine.targets.panel import Panel
from walkfold.engine.targets.user_target import CustomTarget
from walkfold.storage import columns, schema
from walkfold.storage.record import Record
from walkfold.storage.reusable import ReusableCells

_MOST_PARTS = 16
_FEWEST_BARS = 2_000  # in a part; with fewer, a file is mostly footer


def put_series(record: Record, fold_set: FoldSet, finished: ReusableCells) -> None:
    """In parts by time, so that a night's new bar leaves all but the last to be linked."""
    panel, clock, shape = fold_set.problem.panel, fold_set.clock, schema.DETAIL["series"]
    bars, horizons = panel.bars, max((fold.horizons for fold in fold_set.folds), key=len)
    n = len(bars.symbols)
    step = 1 << max(len(clock.times) // _MOST_PARTS, _FEWEST_BARS // n).bit_length()
    edges = [clock.rows(ts) for ts in (*clock.times[::step], END)]
    after_hole = np.zeros(len(bars), dtype=bool)
    after_hole[np.setdiff1d(bars.stretches, bars.offsets)] = True
    for index, (start, stop) in enumerate(itertools.pairwise(edges)):
        rows, offsets = expand(np.stack((start, stop), axis=-1)), offsets_of(stop - start)
        if isinstance(panel.target, CustomTarget):
            _put_values(record, finished, panel, index, rows, offsets)
        # A NULL close just before a bar marks a long hole. A missing close is NaN.
        holes = np.flatnonzero(after_hole[rows])
        ts = np.insert(bars.ts[rows], holes, bars.ts[rows[holes]] - 1)
        close = np.insert(panel.series[rows], holes, np.nan)
        is_bar = np.insert(np.ones(len(rows), dtype=bool), holes, False)
        offsets += holes.searchsorted(offsets)
        digest = digest_of(bars.symbols, panel.target.key, horizons, offsets, ts, close)
        name = f"series-{index:02}-{digest}"
        if finished.has(name):
            finished.link(record, name)
            continue
        closes = pa.array(close, mask=~is_bar)
        values = {
            "symbol": columns.coded(bars.symbols, np.arange(n)),
            "kind": columns.coded([panel.target.name], np.zeros(n, np.int64)),
            "horizons": np.tile(horizons, (n, 1)),
            "ts": columns.lists(ts, offsets, shape.field("ts").type),
            "close": columns.lists(closes, offsets, pa.list_(pa.float64())),
        }
        record.put(name, columns.table(shape, values))


def _put_values(
    record: Record, finished: ReusableCells, panel: Panel, index: int, rows: Ints, offsets: Ints
) -> None:
    shape, symbols, ts = schema.DETAIL["target_values"], panel.bars.symbols, panel.bars.ts[rows]
    targets, count = panel.targets[:, rows].ravel(), len(panel.horizons)
    name = f"target_values-{index:02}-{digest_of(symbols, panel.horizons, offsets, ts, targets)}"
    if finished.has(name):
        finished.link(record, name)
        return
    offsets = offsets_of(np.tile(np.diff(offsets), count))
    values = {
        "symbol": list(symbols) * count,
        "horizon": np.repeat(panel.horizons, len(symbols)),
        "ts": columns.lists(np.tile(ts, count), offsets, shape.field("ts").type),
        "target": columns.lists(targets, offsets, shape.field("target").type),
    }
    record.put(name, columns.table(shape, values))
