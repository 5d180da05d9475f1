"""All that decides a run's tables: the experiment, its models' code, the bars and the time."""

import json
from collections import Counter
from dataclasses import dataclass
from importlib.metadata import version
from typing import TYPE_CHECKING, Self

from walkfold.engine.digests import digest_of
from walkfold.engine.lengths import to_ts
from walkfold.experiment.experiment_file import ExperimentFile, stored_form
from walkfold.experiment.models import CandidateSet
from walkfold.experiment.spec import Experiment
from walkfold.runtime.workers.pool import Workers
from walkfold.storage import runs, schema
from walkfold.storage.columns import table_of_rows
from walkfold.storage.datasets import Dataset
from walkfold.storage.findings import load_findings
from walkfold.storage.record import Record
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot
from walkfold.tasks.data.update import ingest, refuse_stale
from walkfold.tasks.manifest import Manifest
from walkfold.tasks.runner import Progress, Runner

if TYPE_CHECKING:
    from walkfold.tasks.backtest import Backtest


@dataclass(frozen=True, eq=False)
class RunInputs:
    experiment: ExperimentFile
    candidate_set: CandidateSet
    snapshots: dict[str, Snapshot]  # the experiment's own dataset, and those that it joins
    now: int

    @classmethod
    def read(
        cls,
        workspace: Workspace,
        experiment: ExperimentFile,
        candidate_set: CandidateSet,
        store: bool,
    ) -> Self:
        """Reads the sources again."""
        spec, data, now = experiment.spec, experiment.spec.data, to_ts(runs.now())
        dataset = Dataset(runs.migrated(workspace), spec.dataset)
        folder = experiment.folder
        own = ingest(dataset, spec.name, data.sources, folder, data.options, now, store=store)
        if data.max_stale:
            refuse_stale(own.bars, data, now)
        names = {join.dataset for each in candidate_set.features for join in each.joins.values()}
        joined = [Dataset(workspace, name) for name in sorted(filter(None, names))]
        snapshots = {other.name: Snapshot.of(other) for other in joined}
        return cls(experiment, candidate_set, snapshots | {spec.dataset: own}, now)

    @classmethod
    def pinned(
        cls,
        workspace: Workspace,
        experiment: ExperimentFile,
        candidate_set: CandidateSet,
        manifest: Manifest,
    ) -> Self:
        """As an earlier run saw them."""
        snapshots = {
            name: Snapshot.of(Dataset(workspace, name), pinned)
            for name, pinned in manifest.versions.items()
        }
        return cls(experiment, candidate_set, snapshots, manifest.now)

    @property
    def spec(self) -> Experiment:
        return self.experiment.spec

    @property
    def versions(self) -> dict[str, int]:
        return {name: snapshot.version for name, snapshot in self.snapshots.items()}

    def signature(self) -> str | None:
        """Equal for two runs that must give the same tables. None if that cannot be known."""
        # A custom feature may read anything, and an unfinished bar ends without any change.
        findings = (
            f for snapshot in self.snapshots.values() for f in load_findings(snapshot.dataset)
        )
        if self.candidate_set.custom or any(finding.kind == "unfinished" for finding in findings):
            return None
        decisive = {k: v for k, v in stored_form(self.spec).items() if k not in ("run", "schedule")}
        # As written, not sorted: the order of features decides a forest, and that of a grid a tie.
        written = json.dumps(decisive, default=str)
        seed, keys = self.spec.run.seed, self.candidate_set.keys
        checksums = {name: snapshot.checksum for name, snapshot in self.snapshots.items()}
        return digest_of(written, seed, keys, checksums, version("walkfold"))

    def put_new_findings(self, record: Record, before: Manifest | None) -> None:
        """Those made since the experiment's last run, by this one or by another command."""
        own = self.snapshots[self.spec.dataset]
        since = before.versions.get(own.dataset.name, 0) if before else 0
        new = {*own.findings, *(f for f, v in load_findings(own.dataset).items() if v > since)}
        chosen = self.spec.data.symbols
        kinds = Counter(f.kind for f in new if not chosen or f.symbol in (None, *chosen))
        if kinds:
            rows = [{"kind": kind, "n": n} for kind, n in sorted(kinds.items())]
            record.put("new_findings", table_of_rows(schema.SUMMARY["new_findings"], rows))

    def backtest(
        self, before: Manifest | None, runner: Runner, workers: Workers, progress: Progress
    ) -> "Backtest":
        """On the folds of the run `before`, where those still apply."""
        from walkfold.tasks.backtest import Backtest  # a run that repeats another needs no numba

        datasets = {name: snapshot.bars for name, snapshot in self.snapshots.items()}
        layout = before.layout_for(self.spec) if before and self._reads_as(before) else None
        return Backtest(
            self.spec,
            self.candidate_set,
            datasets,
            self.now,
            runner,
            workers,
            progress,
            layout=layout,
        )

    def _reads_as(self, before: Manifest) -> bool:
        """Folds that were laid over misread times, or over another file, are not kept."""
        was, now = before.spec["data"], stored_form(self.spec)["data"]
        options = (was.get(key) == now.get(key) for key in ("timezone", "date_format", "sheet"))
        return all(options) and (not was["sources"] or bool({*was["sources"]} & {*now["sources"]}))
