"""A run of an experiment on what its sources deliver today."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from functools import cached_property
from importlib.metadata import version

from walkfold.engine.digests import digest_of
from walkfold.engine.lengths import to_ts
from walkfold.engine.splits.schemes import Layout
from walkfold.experiment.experiment_file import ExperimentFile, stored_form
from walkfold.storage import runs, schema
from walkfold.storage.columns import table_of_rows
from walkfold.storage.datasets import Dataset
from walkfold.storage.findings import load_findings
from walkfold.storage.reusable import ReusableCells
from walkfold.storage.workspace import Workspace
from walkfold.tasks.data.snapshots import Snapshot
from walkfold.tasks.data.update import refuse_stale, update
from walkfold.tasks.runs.manifest import Manifest, latest_manifest, reusable_after
from walkfold.tasks.runs.run import Row
from walkfold.tasks.runs.stored_run import StoredRun


class NewRun(StoredRun):
    # The experiment's newest run that got as far as a plan, and what that run noted.
    last: runs.Entry | None
    before: Manifest | None

    def __init__(
        self,
        experiment: ExperimentFile,
        workspace: Workspace,
        workers: int | None = None,
        forecast: bool = False,
        fresh: bool = False,
    ) -> None:
        """With `forecast`, it also issues the coming closes. With `fresh`, it reuses nothing."""
        super().__init__(workspace, workers)
        self.experiment, self._fresh = experiment, fresh
        self.forecasts = forecast and experiment.spec.target.horizons != (0,)

    def _open(self) -> None:
        self._start_workers()
        self._stack.enter_context(runs.writing(self.workspace))
        _ = self.draft  # from here on, whatever stops the run is on record
        self._look_back()
        self.workers.files.start_storing()
        self._open_fits()
        if self._fresh:
            self.fits.keep_only(())

    def _look_back(self) -> None:
        self.candidate_set, every = self._expand_models(), runs.entries(self.workspace)
        self.forecasts &= self.candidate_set.target.has_close
        self.last, self.before = latest_manifest(self.workspace, every, self.spec.name)
        self.layout = self.before.layout_for(self.spec) if self.before else None
        if not self._fresh:
            folders = reusable_after(self.workspace, every, self.spec.name, self.before)
            self.reusable = ReusableCells(folders)

    def read_sources(self) -> None:
        own = self._read(store=True)
        self.draft.row["data_version"] = own.version
        # Those made since the experiment's last run, by this one or by another command.
        since = self.before.versions.get(own.dataset.name, 0) if self.before else 0
        new = {*own.findings, *(f for f, v in load_findings(own.dataset).items() if v > since)}
        chosen = self.spec.data.symbols
        if kinds := Counter(f.kind for f in new if not chosen or f.symbol in (None, *chosen)):
            rows = [{"kind": kind, "n": n} for kind, n in sorted(kinds.items())]
            self.record.put("new_findings", table_of_rows(schema.SUMMARY["new_findings"], rows))

    def _read(self, store: bool) -> Snapshot:
        spec, data, self.now = self.spec, self.spec.data, to_ts(runs.now())
        dataset, folder = Dataset(self.workspace, spec.dataset), self.experiment.folder
        own = update(dataset, spec.name, data.sources, folder, data.options, self.now, store=store)
        if data.max_stale:
            refuse_stale(own.bars, data, self.now)
        joins = (join for each in self.candidate_set.features for join in each.joins.values())
        names = sorted({join.dataset for join in joins if join.dataset} - {spec.dataset})
        self.snapshots = {name: Snapshot.of(Dataset(self.workspace, name)) for name in names}
        self.snapshots[spec.dataset] = own
        return own

    def repeats(self) -> bool:
        if self.forecasts or self._fresh or not (self.last and self.before and self.signature):
            return False
        same = self.before.signature == self.signature and self.last.status == "complete"
        return same and runs.is_intact(self.workspace, self.last.run_id)

    @cached_property
    def signature(self) -> str | None:
        """Equal for two runs that must give the same tables. None if that cannot be known."""
        # A custom feature may read anything, and an unfinished bar ends without any change.
        findings = (f for each in self.snapshots.values() for f in load_findings(each.dataset))
        if self.candidate_set.custom or any(finding.kind == "unfinished" for finding in findings):
            return None
        decisive = {k: v for k, v in stored_form(self.spec).items() if k not in ("run", "schedule")}
        # As written, not sorted: the order of features decides a forest, and that of a grid a tie.
        written = json.dumps(decisive, default=str)
        seed, keys = self.spec.run.seed, self.candidate_set.keys
        checksums = {name: snapshot.checksum for name, snapshot in self.snapshots.items()}
        return digest_of(written, seed, keys, checksums, version("walkfold"))

    def note_plan(self, folds: int, layout: Layout | None) -> None:
        before = self.before
        manifest = Manifest.of(
            self.workspace,
            self.experiment,
            now=self.now,
            keys=self.candidate_set.keys,
            folds=folds,
            versions={name: snapshot.version for name, snapshot in self.snapshots.items()},
            layout=asdict(layout) if layout else None,
            signature=self.signature,
            fresh_run_id=self.draft.run_id if self._fresh else before and before.fresh_run_id,
        )
        self.draft.describe(asdict(manifest))

    def commit(self, ending: Row, forecasts: Sequence[Row], open_fits: Sequence[int]) -> None:
        super().commit(ending, forecasts, open_fits)
        self.fits.keep_only(open_fits)
        self.prune()

    def prune(self) -> None:
        if self.spec.run.keep:
            runs.prune(self.workspace, self.spec.run.keep, self.spec.name)
