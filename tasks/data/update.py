"""Reads sources into a dataset."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from walkfold.engine.bars import Bars, Finding, as_text
from walkfold.engine.changes import rows_by_symbol
from walkfold.engine.contents import BY_HAND, SOURCE, Contents, Source
from walkfold.engine.digests import digest_of
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import shift, to_ts
from walkfold.experiment.spec import Data
from walkfold.ingest import provenance
from walkfold.ingest.options import ReadOptions
from walkfold.ingest.sources import Document, fetch
from walkfold.storage import runs
from walkfold.storage.datasets import Dataset
from walkfold.storage.files import read_if_whole, write_json
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot

if TYPE_CHECKING:
    from walkfold.ingest.reading import Reading


def update(
    dataset: Dataset,
    user: str,
    sources: Sequence[str],
    folder: Path,
    options: ReadOptions,
    now: int,
    *,
    store: bool = True,
) -> Snapshot:
    """Takes all the sources or none. To `store`, the caller holds the workspace's lock.

    `user` is the experiment that names them, or BY_HAND.
    """
    latest, given = Snapshot.of(dataset), options.model_dump(mode="json", exclude_none=True)
    wanted = {
        (s.address, s.key): (s, t) for t in sources if (s := provenance.named(t, given, user))
    }
    fetched = [(source, fetch(written, folder)) for source, written in wanted.values()]
    prints = [document.fingerprint for _, documents in fetched for document in documents]
    fingerprint = digest_of(prints, [*wanted], given, version("walkfold"))
    # These very sources made the current version, so parsing can be spared.
    memo = dataset.workspace.root / "cache" / f"{dataset.stem}-{digest_of(user)}.json"
    if not fetched or (all(prints) and read_if_whole(memo) == [fingerprint, latest.checksum]):
        return latest

    from walkfold.ingest.merge import merge

    before = latest.contents
    read = list(_read(before, fetched, options, now))
    panels = [(source, reading.bars) for source, reading in read]
    arranged, ids = provenance.arrange(before, panels, user, dataset.name)
    readings = {i: reading for i, (_, reading) in zip(ids, read, strict=True)}
    gone = provenance.renamed(before, [bars for _, bars in panels])
    merged = merge(before, arranged, readings, lambda s, rows: np.full(len(rows), s in gone))
    delivered = {symbol for reading in readings.values() for symbol in reading.bars.symbols}
    noticed = [finding for reading in readings.values() for finding in reading.findings]
    noticed += [*merged.findings, *_stale(merged.contents, readings, delivered)]
    anew = not {each.id for each in before.sources} <= {each.id for each in arranged}
    snapshot = latest.followed_by(
        merged.contents,
        f"run of {user}" if user else f"ingest {' '.join(address for address, _ in wanted)}",
        now,
        applied=merged.applied,
        noticed=noticed,
        is_void=lambda finding: _is_void(finding, delivered, anew),
        store=store,
    )
    snapshot.left_out = sum(reading.left_out for reading in readings.values())
    provisional = any(reading.provisional for reading in readings.values())
    if store and not provisional and not snapshot.bars.unfinished(now).any():
        write_json(memo, [fingerprint, snapshot.checksum])
    return snapshot


def _read(
    before: Contents, fetched: list[tuple[Source, list[Document]]], options: ReadOptions, now: int
) -> Iterator[tuple[Source, "Reading"]]:
    """Empties `fetched`, so that each source's bytes are freed once they are read."""
    from walkfold.ingest.read import read
    from walkfold.ingest.screening import screen

    orders = {each.address: each.date_order for each in before.sources}
    stored = before.bars if len(before.bars) else None
    while fetched:
        source, documents = fetched.pop(0)
        reading = read(documents, options, orders.get(source.address))
        yield source, screen(reading, stored, now)


def _stale(
    contents: Contents, readings: "dict[int, Reading]", delivered: set[str]
) -> Iterator[Finding]:
    """The symbols that their source has stopped delivering. One that it never did is refused."""
    bars, rows = contents.layers[0], rows_by_symbol(contents.bars)
    causes = {s: cause for reading in readings.values() for s, cause in reading.undelivered.items()}
    for symbol in causes.keys() - rows.keys():
        raise WalkfoldError(causes[symbol])
    names = {each.id: each.name for each in contents.sources if each.users != (BY_HAND,)}
    for symbol in sorted(rows.keys() - delivered):
        source = int(bars.numbers[SOURCE][last := rows[symbol].stop - 1])
        if symbol in causes or (source in readings and source in names):
            cause = causes.get(symbol) or f"{names[source]} no longer delivers it."
            yield Finding(symbol, int(bars.ts[last]), "stale", f"{cause} Its stored bars stay.")


def _is_void(finding: Finding, delivered: set[str], anew: bool) -> bool:
    """Of an earlier finding. `anew` says that a source has left, or is read in another way."""
    from walkfold.ingest.merge_findings import KINDS

    passing = (
        finding.kind in ("stale", "held_back", "extra_row", "future")
        and finding.symbol in delivered
    )
    return passing or (anew and finding.kind not in KINDS)


def ingest_into(
    workspace: Workspace, dataset: str, sources: Sequence[str], options: ReadOptions
) -> Snapshot:
    with runs.writing(workspace):
        now = to_ts(runs.now())
        return update(Dataset(workspace, dataset), BY_HAND, sources, Path.cwd(), options, now)


def refuse_stale(bars: Bars, data: Data, now: int) -> None:
    """Of the chosen symbols' newest bar. One delisted symbol does not stop a panel."""
    if not data.max_stale:
        return
    last = zip(bars.symbols, bars.ts[bars.offsets[1:] - 1], strict=True)
    newest = max((ts for symbol, ts in last if symbol in (data.symbols or [symbol])), default=now)
    if shift(newest + bars.period, data.max_stale) < now:
        raise WalkfoldError(
            f"The data is stale: its newest bar is of {as_text(newest)}, and `data.max_stale` "
            f"allows {data.max_stale} after a bar's end. Check the sources, or allow more."
        )
