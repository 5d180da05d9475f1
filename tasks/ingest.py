"""Reads sources into a dataset."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from walkfold.engine.bars import Bars, Finding, as_text
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.keys import digest_of
from walkfold.engine.lengths import shift, to_ts
from walkfold.engine.reading import ReadOptions
from walkfold.engine.spec import Data
from walkfold.ingest.sources import fetch
from walkfold.storage import runs
from walkfold.storage.datasets import Dataset
from walkfold.storage.workspace import Workspace


@dataclass(eq=False)
class Snapshot:
    """A dataset as of one version, and how it came to be."""

    dataset: Dataset
    version: int
    added: int = 0
    revised: int = 0
    left_out: int = 0
    findings: list[Finding] = field(default_factory=list)  # the new ones

    @cached_property
    def bars(self) -> Bars:
        if (bars := self.dataset.load(self.version)) is None:
            raise WalkfoldError(
                f"The workspace has no dataset {self.dataset.name!r}. Load it with "
                "`walkfold ingest FILE --dataset NAME`, or name its files in `data.sources`."
            )
        return bars


def ingest(
    dataset: Dataset,
    sources: Sequence[str],
    folder: Path,
    options: ReadOptions,
    now: int,
    *,
    store: bool = True,
) -> Snapshot:
    """Takes all the sources or none. To `store`, the caller holds the workspace's lock."""
    documents = [document for source in sources for document in fetch(source, folder)]
    prints = [document.fingerprint for document in documents]
    fingerprint = digest_of(prints, options.model_dump(), version("walkfold"))
    before = dataset.version
    if not documents or (all(prints) and dataset.has_read(fingerprint)):
        return Snapshot(dataset, before)

    from walkfold.ingest.merge import upsert
    from walkfold.ingest.quality import KINDS, inspect
    from walkfold.ingest.read import read

    reading = read(documents, options)
    del documents
    merge = upsert(stored := dataset.load(before), reading.bars)
    # A new header changes no bar, but the next run must still find the column by it.
    renamed = stored is not None and _headers(stored) != _headers(merge.bars)
    changed = bool(merge.added.any() or merge.revised.any() or renamed)
    # What the bars show is found anew each time. What happened while reading stays on record.
    known = dataset.findings()
    history = [finding for finding in known if finding.kind not in KINDS]
    findings = [*history, *reading.findings, *merge.findings, *inspect(merge.bars, now)]
    after = before + changed
    if store:
        # Findings first: after a crash the bars are read again, but a revision is seen only once.
        if set(findings) != set(known):
            dataset.store_findings({finding: known.get(finding, after) for finding in findings})
        if changed:
            dataset.append(merge.bars, merge.added, merge.revised)
        if not any(finding.kind == "unfinished" for finding in findings):
            dataset.note_read(fingerprint)
    snapshot = Snapshot(
        dataset,
        after,
        int(merge.added.sum()),
        int(merge.revised.sum()),
        reading.left_out,
        [finding for finding in dict.fromkeys(findings) if finding not in known],
    )
    snapshot.bars = merge.bars
    return snapshot


def _headers(bars: Bars) -> object:
    return bars.numbers.keys(), bars.labels.keys(), bars.aliases


def ingest_into(
    workspace: Workspace, dataset: str, sources: Sequence[str], options: ReadOptions
) -> Snapshot:
    with runs.writing(workspace):
        return ingest(Dataset(workspace, dataset), sources, Path.cwd(), options, to_ts(runs.now()))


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
