"""A run in which nothing has changed: every table is the last run's."""

from walkfold.storage.columns import texts
from walkfold.storage.files import link
from walkfold.storage.record import FolderRecord
from walkfold.storage.runs import Draft, Entry

_KEPT = ("status", "data_end", "cells_total", "cells_skipped", "cells_failed", "cells_pending")


def repeat(draft: Draft, last: Entry) -> None:
    source = FolderRecord(draft.workspace.run(last.run_id))
    for name in sorted(set(source.names()) - {"run", "leaderboard", "new_findings"}, reverse=True):
        # In this order `cells` go last, so that a crash leaves none without its predictions.
        link(source.path(name), draft.record.path(name))
    board = source.get("leaderboard")
    place, roots = board.column_names.index("root_run_id"), texts([draft.run_id] * len(board))
    draft.record.put("leaderboard", board.set_column(place, "root_run_id", roots))
    [row] = source.get("run", [*_KEPT, "cells_computed", "cells_reused"]).to_pylist()
    reused = row["cells_computed"] + row["cells_reused"]
    draft.commit(row | {"cells_computed": 0, "cells_reused": reused})
