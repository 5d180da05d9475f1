"""A fold's outcomes as tables, and back."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from walkfold.engine.arrays import Ints, Keys, Objects, offsets_of
from walkfold.engine.outcome import CELL_SUMS, Note, Outcome, Status
from walkfold.engine.splits.fold import Fold
from walkfold.storage import columns, schema
from walkfold.storage.record import Record

POOL = "*"
# A row group is the least that a query or a later run must read.
_GROUP_VALUES = 60_000


@dataclass(eq=False)
class Slot:
    """One candidate in one fold, by symbol."""

    candidate_id: str
    pooled: bool
    keys: Keys
    outcome: Outcome
    computed_in: Objects  # run ids


def put_cells(
    record: Record, part: str, fold: Fold, symbols: Sequence[str], slots: Sequence[Slot]
) -> None:
    """`cells` goes last, so that where it exists its predictions do."""
    outcomes = [slot.outcome for slot in slots]
    n, count = len(symbols), len(symbols) * len(slots)
    status = np.concatenate([outcome.status for outcome in outcomes])
    done = status == Status.done.value
    symbol = np.tile(np.arange(n), len(slots))
    common = {
        "fold": np.full(count, fold.number),
        "symbol": columns.coded(symbols, symbol),
        "candidate": columns.coded([s.candidate_id for s in slots], np.arange(count) // n),
    }
    sizes = np.tile(fold.test_sizes * len(fold.horizons), len(slots)) * done
    per_group = max(1, _GROUP_VALUES // max(fold.size, 1))
    groups = [*range(0, len(slots), per_group), len(slots)]
    kinds = ("coefficient", "importance")
    kind = np.repeat([kinds.index(o.weight_kind) if o.weight_kind else -1 for o in outcomes], n)
    predictions = {
        "weight_kind": columns.coded(kinds, np.where(done, kind, -1)),
        "change": _chunked(fold, outcomes, groups, sizes.reshape(-1, n), weights=False),
        "weights": _chunked(fold, outcomes, groups, done.reshape(-1, n), weights=True),
    }
    table = columns.table(schema.DETAIL["predictions"], common | predictions)
    record.put(f"predictions-{part}", table, [group * n for group in groups])

    notes = {
        i * n + s: note
        for i, outcome in enumerate(outcomes)
        for s, note in (outcome.notes | {s: Note(why) for s, why in fold.skipped.items()}).items()
    }
    cell = symbol.reshape(-1, n).copy()
    pooled, entered = [slot.pooled for slot in slots], np.flatnonzero(fold.entered)
    cell[np.ix_(np.flatnonzero(pooled), entered)] = np.where(np.arange(len(entered)) == 0, n, -1)
    runs: dict[str | None, int] = {None: -1}
    origin = [runs.setdefault(run, len(runs) - 1) for slot in slots for run in slot.computed_in]
    sums = np.concatenate([outcome.sums for outcome in outcomes], axis=1)
    cells = {
        "cell": columns.coded([*symbols, POOL], cell.ravel()),
        "status": columns.coded([each.name for each in Status], status),
        "computed_in": columns.coded([run for run in runs if run], np.array(origin)),
        "key": np.concatenate([slot.keys for slot in slots]),
        "attempts": np.concatenate([outcome.attempts for outcome in outcomes]),
        "seconds": np.concatenate([outcome.seconds for outcome in outcomes]),
        **{name: _notes(notes, name, count) for name in ("error", "traceback", "warning")},
        **dict(zip(CELL_SUMS, sums, strict=True)),
    }
    record.put(f"cells-{part}", columns.table(schema.DETAIL["cells"], common | cells))


def _chunked(
    fold: Fold, outcomes: Sequence[Outcome], groups: list[int], sizes: Objects, weights: bool
) -> pa.ChunkedArray:
    """One chunk a row group, so that a large fold's forecasts are written without a copy."""
    chunks = []
    for start, stop in itertools.pairwise(groups):
        flats, lengths = [], []
        for outcome, size in zip(outcomes[start:stop], sizes[start:stop], strict=True):
            if not weights:
                whole = size.sum() == fold.size
                flats.append(outcome.change[... if whole else fold.places(np.flatnonzero(size))])
            elif outcome.weights is not None:
                flats.append(outcome.weights[size].ravel())
            width = 0 if outcome.weights is None else outcome.weights.shape[1]
            lengths.append(size * width if weights else size)
        flat = flats[0] if len(flats) == 1 else np.concatenate(flats or [np.empty(0, np.float32)])
        kind = schema.DETAIL["predictions"].field("change").type
        chunks.append(columns.lists(flat, offsets_of(np.concatenate(lengths)), kind))
    return pa.chunked_array(chunks)


def _notes(notes: dict[int, Note], name: str, count: int) -> pa.Array:
    codes, texts = np.full(count, -1), dict[str, int]()
    for row, note in notes.items():
        if text := getattr(note, name):
            codes[row] = texts.setdefault(text, len(texts))
    return columns.coded(list(texts), codes)


def restore(
    slot: Slot, fold: Fold, symbols: Ints, cells: pa.Table, predictions: pa.Table | None
) -> None:
    """Takes stored rows, one for each of `symbols`. Failed cells come without predictions."""
    outcome = slot.outcome
    outcome.attempts[symbols] = columns.to_numpy(cells["attempts"])
    outcome.seconds[symbols] = columns.to_numpy(cells["seconds"])
    slot.computed_in[symbols] = cells["computed_in"].to_pylist()
    texts = [cells[name] for name in ("error", "traceback", "warning")]
    if any(column.null_count < len(cells) for column in texts):
        for symbol, *note in zip(symbols.tolist(), *(c.to_pylist() for c in texts), strict=True):
            outcome.notes |= {symbol: Note(*note)} if any(note) else {}
    if predictions is None:
        outcome.status[symbols] = Status.failed.value
        return
    sums = np.array([columns.from_lists(cells[name])[0] for name in CELL_SUMS])
    change, (flat, offsets) = (columns.from_lists(predictions[c]) for c in ("change", "weights"))
    weights = None
    if len(flat):
        sizes = np.diff(offsets)
        weights = np.full((len(symbols), sizes.max()), np.nan, np.float32)
        weights[sizes > 0] = flat.reshape(-1, sizes.max())
    kind = next(filter(None, predictions["weight_kind"].to_pylist()), None)
    sums = sums.reshape(len(CELL_SUMS), len(symbols), -1)
    outcome.fill(fold, symbols, sums, change[0].copy(), weights, kind)
