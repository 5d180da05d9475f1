"""After a fold's fan-out: its cells become the run's files."""

from collections import Counter

import numpy as np

from walkfold.engine.outcome import Status
from walkfold.storage.cells import put_cells
from walkfold.tasks.plan import StoredFold
from walkfold.tasks.prepare import FoldWork
from walkfold.tasks.step import task
from walkfold.tasks.tables.fold_tables import put_losses, put_rows


@task("store", "{work.name} · store")
def store(work: FoldWork) -> StoredFold:
    plan, fold, slots, record = work.plan, work.fold, work.slots, work.plan.run.record
    status = np.array([slot.outcome.status for slot in slots])
    done, failed, pending, skipped = (
        status == each.value
        for each in (Status.done, Status.failed, Status.pending, Status.skipped)
    )
    # Only a fold with every cell done has content that its name can promise.
    part = f"{fold.part}-{record.run_id}" if (failed | pending).any() else fold.part
    put_rows(record, part, plan.problem, work.shared, fold.candidates)
    put_losses(record, part, plan.fold_set, work.shared.truth, slots)
    put_cells(record, part, fold.fold, plan.problem.panel.bars.symbols, slots)
    counts = Counter(
        computed=fold.count(done & fold.cells.todo),
        reused=fold.count(fold.cells.reuse),
        failed=fold.count(failed),
        selected_failed=fold.count(failed & fold.cells.todo),
        pending=fold.count(pending),
        skipped=fold.count(skipped),
    )
    lacking = ((failed | pending) & fold.counted).sum(axis=1).tolist()
    work.release()
    return StoredFold(
        fold.fold.number, part, counts, +Counter(dict(zip(work.places, lacking, strict=True)))
    )
