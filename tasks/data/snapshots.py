"""A dataset as of one version, and the step from it to the next."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self

from walkfold.engine.bars import Bars, Finding
from walkfold.engine.changes import Changes
from walkfold.engine.contents import Contents, Restatement
from walkfold.engine.errors import WalkfoldError
from walkfold.storage.datasets import Dataset, Link
from walkfold.storage.findings import load_findings, store_findings
from walkfold.storage.versions import Version


@dataclass(eq=False)
class Snapshot:
    dataset: Dataset
    version: int
    # None if this version is only foreseen, and not stored.
    chain: list[Link] | None
    # How it came to be, if it did just now.
    added: int = 0
    revised: int = 0
    deleted: int = 0
    left_out: int = 0
    findings: list[Finding] = field(default_factory=list)  # the new ones

    @classmethod
    def of(cls, dataset: Dataset, version: int | None = None) -> Self:
        """By default the latest. Refuses a version whose files are damaged."""
        version = dataset.version if version is None else version
        return cls(dataset, version, dataset.chain(version))

    @property
    def checksum(self) -> str | None:
        return self.chain[-1].checksum if self.chain else None

    @cached_property
    def contents(self) -> Contents:
        return self.dataset.load(self.chain or ())

    @property
    def bars(self) -> Bars:
        if not len(self.contents.bars):
            raise WalkfoldError(
                f"The workspace has no bars in a dataset {self.dataset.name!r}. Load them with "
                "`walkfold ingest FILE --dataset NAME`, or name their files in `data.sources`."
            )
        return self.contents.bars

    def followed_by(
        self,
        after: Contents,
        action: str,
        now: int,
        *,
        applied: Sequence[Restatement] = (),
        noticed: Iterable[Finding] = (),
        is_void: Callable[[Finding], bool] = lambda _: False,
        restores: int | None = None,
        store: bool = True,
    ) -> "Snapshot":
        """The next version, unless nothing changes. To `store`, hold the workspace's lock.

        What was `noticed` on the way stays on record, until it is void or its symbol leaves.
        """
        from walkfold.ingest.quality import KINDS, inspect

        dataset, before = self.dataset, self.contents
        added, revised, deleted = Changes.between(before.bars, after.bars).counts
        changed = added or revised or restores is not None or not _is_same(before, after)
        number = dataset.version + 1 if changed else self.version
        # What the bars show is found anew each time.
        known, symbols = load_findings(dataset), {None, *after.bars.symbols}
        kept = [f for f in known if f.kind not in KINDS and f.symbol in symbols and not is_void(f)]
        findings = [*kept, *noticed, *inspect(after.bars, now)]
        chain = None if changed else self.chain
        if store:
            # Findings first: after a crash the bars are read again, but a revision is seen once.
            store_findings(dataset, known, {each: known.get(each, number) for each in findings})
        if store and changed and self.chain is not None:
            restated = len({each.symbol for each in applied})
            version = Version(
                dataset.name, number, now, action, added, revised, deleted, restated, restores
            )
            chain = [*self.chain, dataset.append(self.chain, version, before, after, applied)]
        new = [finding for finding in dict.fromkeys(findings) if finding not in known]
        snapshot = Snapshot(dataset, number, chain, added, revised, deleted, findings=new)
        snapshot.contents = after if changed else before
        return snapshot


def _is_same(before: Contents, after: Contents) -> bool:
    """The order of the sources alone is no change: it matters only where it changes a bar."""
    return (
        {each.id: each for each in before.sources} == {each.id: each for each in after.sources}
        and before.restatements == after.restatements
        and len(before.layers) == len(after.layers)
        and not any(any(c.counts) for c in map(Changes.between, before.layers, after.layers))
    )
