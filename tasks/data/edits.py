"""Changes that a user makes to a dataset by hand. Each is a new version. They need the lock."""

import shlex
from dataclasses import replace

import numpy as np

from walkfold.engine.arrays import Bools
from walkfold.engine.contents import Contents, Source, address_of
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.lengths import Moment, just_after, to_ts
from walkfold.engine.sections import Section
from walkfold.ingest.history import History
from walkfold.ingest.merge import merge
from walkfold.storage import runs
from walkfold.storage.datasets import DamagedDatasetError, Dataset
from walkfold.storage.findings import load_findings
from walkfold.tasks.data.snapshots import Snapshot


class Conditions(Section):
    """The bars that meet every condition given. The dates are inclusive."""

    source: str | None = None
    symbols: tuple[str, ...] = ()
    start: Moment | None = None
    end: Moment | None = None

    def __str__(self) -> str:
        given: list[tuple[str, object]] = [
            ("source", self.source),
            *(("symbol", symbol) for symbol in self.symbols),
        ]
        given += [("start", self.start), ("end", self.end)]
        return shlex.join(
            word for key, value in given if value for word in (f"--{key}", f"{value}")
        )


def undo(dataset: Dataset, to: int | None) -> Snapshot:
    """By default to the contents before the last change that is not undone already."""
    try:
        latest = Snapshot.of(dataset)
    except DamagedDatasetError as damage:
        if to is None or to > damage.last_whole:
            raise
        dataset.set_aside(after=damage.last_whole)
        latest = Snapshot.of(dataset, damage.last_whole)
    versions = {link.version.number: link.version for link in latest.chain or ()}
    if to is None:
        to = latest.version
        while to and (restored := versions[to].restores) is not None:
            to = restored
        if not to:
            raise WalkfoldError(f"Every change to the dataset {dataset.name!r} is undone already.")
        to = versions[to].parent
    elif to and to not in versions:
        raise WalkfoldError(
            f"The dataset {dataset.name!r} has no version {to}. `walkfold data log` lists them."
        )
    first = {finding for finding, version in load_findings(dataset).items() if version <= to}
    return latest.followed_by(
        Snapshot.of(dataset, to).contents,
        f"undo to version {to}",
        to_ts(runs.now()),
        is_void=lambda finding: finding not in first,
        restores=to,
    )


def drop(dataset: Dataset, part: Conditions) -> Snapshot:
    latest = Snapshot.of(dataset)
    before = latest.contents
    source = _source(before, part.source) if part.source else None
    for symbol in sorted({*part.symbols} - {*before.bars.symbols}):
        known = suggest(symbol, before.bars.symbols)
        raise WalkfoldError(f"The dataset {dataset.name!r} has no symbol {symbol!r}. {known}")

    def leaves(symbol: str, history: History) -> Bools:
        rows = np.full(len(history), symbol in (part.symbols or [symbol]))
        if source:
            rows &= history.source == source.id
        if part.start:
            rows &= history.ts >= to_ts(part.start)
        if part.end:
            rows &= history.ts < just_after(part.end)
        return rows

    after = merge(before, before.sources, {}, leaves).contents
    snapshot = latest.followed_by(after, f"drop {part}", to_ts(runs.now()))
    if snapshot.version == latest.version:
        raise WalkfoldError(f"The dataset {dataset.name!r} has no bar that matches {part}.")
    return snapshot


def keep(dataset: Dataset, name: str) -> Snapshot:
    """A source's bars then stay, whatever any experiment names."""
    latest = Snapshot.of(dataset)
    before = latest.contents
    kept = _source(before, name)
    sources = tuple(replace(e, users=()) if e is kept else e for e in before.sources)
    action = f"keep {Conditions(source=name)}"
    return latest.followed_by(replace(before, sources=sources), action, to_ts(runs.now()))


def _source(contents: Contents, name: str) -> Source:
    by_name = {each.name: each for each in contents.sources}
    if not (found := by_name.get(name) or by_name.get(address_of(name))):
        shown = address_of(name)
        raise WalkfoldError(f"The dataset has no source {shown!r}. {suggest(shown, by_name)}")
    return found
