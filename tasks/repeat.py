"""In place of all later steps, when nothing has changed: every table is the last run's."""

from dataclasses import asdict, replace

import pyarrow as pa

from walkfold.experiment.experiment_file import stored_form
from walkfold.storage.files import link
from walkfold.storage.record import FolderRecord
from walkfold.tasks.runs.new_run import NewRun
from walkfold.tasks.runs.run import RunBars, RunEnding
from walkfold.tasks.step import task

_KEPT = ("status", "data_end", "cells_total", "cells_skipped", "cells_failed", "cells_pending")


@task("repeat")
def repeat(bars: RunBars) -> RunEnding:
    run = bars.run
    assert isinstance(run, NewRun) and run.last and run.before
    source, draft = FolderRecord(run.workspace.run(run.last.run_id)), run.draft
    draft.describe(asdict(replace(run.before, spec=stored_form(run.spec))))
    for name in sorted(set(source.names()) - {"run", "leaderboard", "new_findings"}, reverse=True):
        # In this order `cells` go last, so that a crash leaves none without its predictions.
        link(source.path(name), draft.record.path(name))
    board = source.get("leaderboard")
    place, roots = board.column_names.index("root_run_id"), pa.repeat(draft.run_id, len(board))
    draft.record.put("leaderboard", board.set_column(place, "root_run_id", roots))
    [row] = source.get("run", [*_KEPT, "cells_computed", "cells_reused"]).to_pylist()
    reused = row["cells_computed"] + row["cells_reused"]
    draft.commit(row | {"cells_computed": 0, "cells_reused": reused})
    run.prune()
    return RunEnding(draft.run_id, run.spec.name, run.last.status)
