"""What a merge did to a symbol's stored bars, and where its sources disagree."""

from collections.abc import Callable, Collection, Iterator

import numpy as np

from walkfold.engine.arrays import Ints
from walkfold.engine.bars import Finding, as_text
from walkfold.engine.changes import differs, places_in
from walkfold.engine.contents import BY_HAND
from walkfold.engine.errors import WalkfoldError
from walkfold.ingest.history import History
from walkfold.ingest.revision import Revision

# These are seen only once, so they stay on record.
KINDS = ("revised", "deleted", "restated", "conflict")
# A symbol with more bars of a kind than this gets one finding for them all.
MAX_FINDINGS = 10


def of_revision(stored: History, revision: Revision, guessed: Collection[int]) -> list[Finding]:
    """`guessed` are the sources that named the symbol only by a file's name."""
    symbol, old, new = revision.symbol, stored.resolved(), revision.history.resolved()
    findings = list(_conflicts(revision, guessed)) if new is not revision.history else []
    for each in revision.found:
        factors = {"close": each.price, "adj_close": each.adj_close, "volume": each.volume}
        shown = [f"{n} × {f:.6g}" for n, f in factors.items() if f != 1 and n in new.columns]
        detail = (
            f"{revision.sources[each.source].name} restated its bars, as after a split or "
            f"dividend, so all up to here were rescaled: {', '.join(shown)}"
        )
        findings.append(Finding(symbol, each.through, "restated", detail))
    for each in revision.applied:
        old = old.restated(each)
    places = places_in(new.ts, old.ts)
    was, now = old[places >= 0], new[places[places >= 0]]

    def changes(row: int) -> str:
        names = (*now.headers.numbers[:-1], *now.headers.labels)
        values = ((*side.numbers[:-1, row], *side.labels[:, row]) for side in (was, now))
        pairs = zip(names, *values, strict=True)
        return ", ".join([f"{name} {a} → {b}" for name, a, b in pairs if differs(a, b)][:6])

    revised, deleted = np.flatnonzero(now.changed_from(was)), np.flatnonzero(places < 0)
    findings += _listed(symbol, "revised", now.ts, revised, changes)
    why = "its source delivers the bars around it, but not this one"
    return findings + _listed(symbol, "deleted", old.ts, deleted, lambda _: why)


def _listed(
    symbol: str, kind: str, ts: Ints, rows: Ints, describe: Callable[[int], str]
) -> list[Finding]:
    if len(rows) <= MAX_FINDINGS:
        return [Finding(symbol, int(ts[row]), kind, describe(row)) for row in rows.tolist()]
    detail = f"{len(rows):,} bars up to {as_text(ts[rows[-1]])}; this one: {describe(rows[0])}"
    return [Finding(symbol, int(ts[rows[0]]), kind, detail)]


def _conflicts(revision: Revision, guessed: Collection[int]) -> Iterator[Finding]:
    history = revision.history
    if (close := history.columns.get("close")) is None:
        return
    shared = np.flatnonzero((np.diff(history.ts) == 0) & ~np.isnan(np.diff(close)))
    apart = np.abs(close[shared + 1] - close[shared]) / np.abs(close[shared]).clip(1e-300)
    if not len(rows := shared[apart > 1e-4]):
        return
    under, over = (revision.sources[int(history.source[row])] for row in (rows[-1], rows[-1] + 1))
    if (under.id in guessed or over.id in guessed) and (apart > 0.02).sum() > 0.5 * len(shared) + 2:
        raise WalkfoldError(
            f"{under.name} and {over.name} are both taken for the symbol {revision.symbol!r}, "
            f"going by a file's name, but {len(rows):,} of their {len(shared):,} common closes "
            "differ. Give each file a symbol column or its symbol's name, or remove one."
        )
    if over.users != (BY_HAND,):  # that is a revision, and found as one
        yield from _listed(
            revision.symbol,
            "conflict",
            history.ts,
            rows,
            lambda row: (
                f"{revision.sources[int(history.source[row + 1])].name} has the close "
                f"{close[row + 1]}, which stands, and "
                f"{revision.sources[int(history.source[row])].name} has {close[row]}"
            ),
        )
