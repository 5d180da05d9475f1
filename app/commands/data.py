"""What the `data` commands do and print."""

from collections.abc import Callable

import numpy as np

from walkfold.commands.console import records, say
from walkfold.engine.bars import as_text
from walkfold.engine.contents import BY_HAND, SOURCE, Source
from walkfold.engine.errors import WalkfoldError, suggest
from walkfold.engine.lengths import to_datetime
from walkfold.storage import runs
from walkfold.storage.datasets import DamagedDatasetError, Dataset
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot

_SOURCES = 30


def find_dataset(workspace: Workspace, name: str | None) -> Dataset:
    """Without a name, the only one."""
    known = {dataset.name: dataset for dataset in Dataset.all_in(workspace)}
    if not known:
        raise WalkfoldError(f"{workspace.root} has no dataset. `walkfold ingest FILE` makes one.")
    if name is None and len(known) > 1:
        raise WalkfoldError(f"Name one with --dataset: {', '.join(known)}.")
    if name is not None and name not in known:
        raise WalkfoldError(f"There is no dataset {name!r}. {suggest(name, known)}")
    return known[name or next(iter(known))]


def show_datasets(workspace: Workspace, name: str | None) -> None:
    datasets = [find_dataset(workspace, name)] if name else Dataset.all_in(workspace)
    if not datasets:
        say("There is no dataset yet. `walkfold ingest FILE` or `walkfold run` makes one.")
    for dataset in datasets:
        snapshot = Snapshot.of(dataset)
        say(f"Dataset {dataset.name}, version {snapshot.version}: {holdings(snapshot)}.", "bold")
        bars, sources = snapshot.contents.layers[0], snapshot.contents.sources
        counts = np.bincount(bars.numbers.get(SOURCE, np.empty(0)).astype(np.int64)).tolist()
        rows = [
            {"source": each.name, "bars": dict(enumerate(counts)).get(each.id, 0)}
            | {"named by": _users(each), "undelivered history": each.has_history}
            | {"read with": ", ".join(f"{key}={value}" for key, value in each.options.items())}
            for each in (sources if name else sources[-_SOURCES:])
        ]
        records(rows)
        if len(rows) < len(sources):
            say(f"… and {len(sources) - len(rows):,} more sources, which --dataset lists.")


def _users(source: Source) -> str:
    return ", ".join("ingest" if u == BY_HAND else u for u in source.users) or "none: kept"


def holdings(snapshot: Snapshot) -> str:
    if not len(bars := snapshot.contents.bars):
        return "no bars"
    symbols = f"{len(bars.symbols):,} symbol{'s' if len(bars.symbols) > 1 else ''}"
    names = ", ".join([*bars.symbols[:6], *(["…"] if len(bars.symbols) > 6 else [])])
    span = f"from {as_text(bars.ts.min())} to {as_text(bars.ts.max())}"
    return f"{len(bars):,} bars of {symbols} ({names}), {span}"


def show_log(dataset: Dataset) -> None:
    """As far as its files are whole."""
    try:
        _log(dataset, dataset.version)
    except DamagedDatasetError as damage:
        _log(dataset, damage.last_whole)
        raise


def _log(dataset: Dataset, last: int) -> None:
    records(
        [
            {"version": each.number, "stored (UTC)": to_datetime(each.stored_at)}
            | {"added": each.added, "revised": each.revised, "deleted": each.deleted}
            | {"symbols restated": each.restated, "by": each.action[:200]}
            for each in (link.version for link in dataset.chain(last))
        ]
    )


def edit(workspace: Workspace, name: str | None, change: Callable[[Dataset], Snapshot]) -> None:
    with runs.writing(workspace.existing()):
        snapshot = change(dataset := find_dataset(workspace, name))
    say(
        f"Dataset {dataset.name}, version {snapshot.version}: {snapshot.added:,} bars added, "
        f"{snapshot.revised:,} revised, {snapshot.deleted:,} deleted."
    )
    say(f"It holds {holdings(snapshot)}.")
    if snapshot.added or snapshot.revised or snapshot.deleted:
        say("A run takes again what its sources deliver. `walkfold data undo` goes back a step.")
