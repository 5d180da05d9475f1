"""A run with no workspace, whose tables stay in memory."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from walkfold.engine.bars import Bars, Finding
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import to_ts
from walkfold.experiment.experiment_file import ExperimentFile
from walkfold.experiment.spec import Experiment
from walkfold.ingest.quality import inspect
from walkfold.storage import runs, schema
from walkfold.storage.columns import table_of_rows
from walkfold.storage.findings import issues_table
from walkfold.storage.fits import Fits
from walkfold.storage.record import MemoryRecord
from walkfold.storage.versions import bars_table
from walkfold.tasks.runs.run import Row, Run


class MemoryRun(Run):
    def __init__(self, spec: Experiment, bars: Bars, findings: Sequence[Finding] = ()) -> None:
        super().__init__(None)
        self.experiment = ExperimentFile(spec, Path.cwd(), "backtest")
        self._bars, self._findings, self._started = bars, findings, runs.now()
        self.now, self._record = to_ts(self._started), MemoryRecord(runs.run_id_at(self._started))

    @property
    def record(self) -> MemoryRecord:
        return self._record

    def _open(self) -> None:
        self._start_workers()
        self.candidate_set = self._expand_models()
        self.fits = self._stack.enter_context(closing(Fits(None, self.spec.name)))
        for join in (join for each in self.candidate_set.features for join in each.joins.values()):
            if join.dataset:
                raise WalkfoldError(
                    f"A join of dataset {join.dataset!r} needs a workspace. Put its series in the "
                    "frame as a symbol or a column, or use `walkfold.run`."
                )

    def datasets(self) -> Mapping[str, Bars]:
        return {self.spec.dataset: self._bars}

    def commit(self, ending: Row, forecasts: Sequence[Row], open_fits: Sequence[int]) -> None:
        row = self._opening() | ending | {"started_at": self._started, "finished_at": runs.now()}
        self.record.put("run", table_of_rows(schema.RUN, [row]))
        name, bars, findings, now = self.spec.dataset, self._bars, self._findings, self.now
        self.record.deferred = {
            "versions": lambda: bars_table(name, bars),
            "issues": lambda: issues_table(
                name, dict.fromkeys([*findings, *inspect(bars, now)], 1), 1
            ),
        }
