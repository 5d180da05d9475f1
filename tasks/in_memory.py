"""A backtest with no workspace: the same steps, and the tables kept in memory."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from walkfold.engine.bars import Bars, Finding
from walkfold.engine.errors import WalkfoldError
from walkfold.engine.lengths import to_ts
from walkfold.experiment.experiment_file import ExperimentFile
from walkfold.experiment.models import expand_models
from walkfold.experiment.spec import Experiment
from walkfold.ingest.quality import inspect
from walkfold.runtime.workers.pool import Workers
from walkfold.storage import runs, schema
from walkfold.storage.columns import table_of_rows
from walkfold.storage.findings import issues_table
from walkfold.storage.record import MemoryRecord
from walkfold.storage.versions import bars_table
from walkfold.tasks.backtest import Backtest
from walkfold.tasks.pipeline import no_progress, opening
from walkfold.tasks.runner import DirectRunner


def backtest_bars(spec: Experiment, bars: Bars, findings: Sequence[Finding] = ()) -> MemoryRecord:
    started = runs.now()
    record = MemoryRecord(runs.run_id_at(started))
    with closing(DirectRunner()) as runner, Workers(spec.run.workers) as workers:
        candidate_set = expand_models(ExperimentFile(spec, Path.cwd(), "backtest"), workers)
        for join in (join for each in candidate_set.features for join in each.joins.values()):
            if join.dataset:
                raise WalkfoldError(
                    f"A join of dataset {join.dataset!r} needs a workspace. Put its series in the "
                    "frame as a symbol or a column, or use `walkfold.run`."
                )
        datasets = {spec.dataset: bars}
        backtest = Backtest(
            spec, candidate_set, datasets, to_ts(started), runner, workers, no_progress
        )
        cells = backtest.evaluate(backtest.plan(), record, None, record.run_id)
        workers.files.refuse_changes()
    row = (
        opening(spec) | backtest.ending(cells) | {"started_at": started, "finished_at": runs.now()}
    )
    record.put("run", table_of_rows(schema.RUN, [row]))
    record.deferred = {
        "versions": lambda: bars_table(spec.dataset, bars),
        "issues": lambda: issues_table(
            spec.dataset, dict.fromkeys([*findings, *inspect(bars, to_ts(started))], 1), 1
        ),
    }
    return record
