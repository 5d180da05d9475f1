"""The tables that a fold's candidates have in common: its test rows, and its losses by time."""

from collections.abc import Sequence

import numpy as np

from walkfold.engine.arrays import Ints, offsets_of
from walkfold.engine.metrics.losses import fold_weights, losses_by_point
from walkfold.engine.problem import Problem
from walkfold.engine.splits.fold import Clock
from walkfold.engine.splits.fold_set import FoldSet
from walkfold.engine.targets.truth import Truth
from walkfold.experiment.candidates import Candidate
from walkfold.runtime.jobs import Shared
from walkfold.storage import columns, schema
from walkfold.storage.cells import Slot
from walkfold.storage.record import Record


def put_rows(
    record: Record, part: str, problem: Problem, shared: Shared, candidates: Sequence[Candidate]
) -> None:
    shape, truth, panel = schema.DETAIL["rows"], shared.truth, problem.panel
    fold, n = truth.fold, len(panel.bars.symbols)
    chosen = shared.prepared.chosen
    ragged = {
        "ts": (panel.bars.ts[truth.rows], fold.test_offsets),
        "base": (panel.base[truth.rows], fold.test_offsets),
        "actual": (truth.actual, fold.test_offsets * len(fold.horizons)),
    }
    picks = sorted(
        (symbol, model, feature.pacf, feature.name)
        for model, design, pooled in {(c.model, c.learner.design, c.pooled) for c in candidates}
        if design is not None
        for j, feature in enumerate(problem.designs[design].features)
        if feature.pacf
        for symbol in np.flatnonzero(chosen[design, pooled][:, j] & fold.entered).tolist()
    )
    offsets = offsets_of(np.bincount([pick[0] for pick in picks], minlength=n))
    for index, name in enumerate(("selected_by", "selected_lag", "selected"), start=1):
        kind = shape.field(name).type.value_type
        ragged[name] = columns.column([pick[index] for pick in picks], kind), offsets
    values = {
        "fold": np.full(n, fold.number),
        "symbol": columns.coded(panel.bars.symbols, np.arange(n)),
        "kind": columns.coded([panel.target.name], np.zeros(n, np.int64)),
        "horizons": np.tile(fold.horizons, (n, 1)),
        **{name: columns.lists(*parts, shape.field(name).type) for name, parts in ragged.items()},
        **truth.sums(),
    }
    record.put(f"rows-{part}", columns.table(shape, values))


def points_of(clock: Clock, rows: Ints, bars_per_point: int) -> tuple[Ints, Ints]:
    """Each row's place among the points at which losses are kept, and the points' times."""
    ticks = clock.tick[rows] // bars_per_point
    present = np.bincount(ticks - (first := ticks.min(initial=len(clock.times)))) > 0
    point = (np.cumsum(present) - 1)[ticks - first]
    return point, clock.times[(first + np.flatnonzero(present)) * bars_per_point]


def put_losses(
    record: Record, part: str, fold_set: FoldSet, truth: Truth, slots: Sequence[Slot]
) -> None:
    fold, (weights, wild) = truth.fold, fold_weights(truth)
    symbols = fold_set.problem.panel.bars.symbols
    by_symbol = {
        "fold": np.full(len(symbols), fold.number),
        "symbol": columns.coded(symbols, np.arange(len(symbols))),
        "horizons": np.tile(fold.horizons, (len(symbols), 1)),
        "weight": weights,
        "wild": wild.astype(np.int64),
    }
    record.put(f"skill_weights-{part}", columns.table(schema.DETAIL["skill_weights"], by_symbol))
    point, times = points_of(fold_set.clock, truth.rows, fold_set.bars_per_point)
    changes = [slot.outcome.change for slot in slots]
    loss = losses_by_point(fold, point, truth.change, changes, weights)
    values = {
        "candidate": [slot.candidate_id for slot in slots],
        "ts": np.tile(times, (len(slots), 1)),
        "loss": loss.reshape(len(slots), -1),
    }
    record.put(f"losses-{part}", columns.table(schema.DETAIL["losses"], values))
