"""Issued forecasts, which are never rewritten."""

from collections.abc import Mapping, Sequence
from typing import Any

from walkfold.storage import data_schema
from walkfold.storage.catalog import Catalog
from walkfold.storage.columns import table_of_rows
from walkfold.storage.files import write_parquet
from walkfold.storage.runs import now
from walkfold.storage.workspace import Workspace

_ISSUED = """
    SELECT symbol, epoch_us(ts) AS ts, horizon FROM _forecasts
    WHERE experiment = $experiment AND ts >= make_timestamp($since)
"""


def issue(workspace: Workspace, run_id: str, rows: Sequence[Mapping[str, Any]]) -> int:
    """Stores those not issued before, and counts them. Call it under the lock."""
    if not rows:
        return 0
    with Catalog.of(workspace) as catalog:
        values = {"experiment": rows[0]["experiment"], "since": min(row["ts"] for row in rows)}
        issued = set(catalog.execute(_ISSUED, values).fetchall())
    stamp = {"run_id": run_id, "issued_at": now()}
    new = [{**r, **stamp} for r in rows if (r["symbol"], r["ts"], r["horizon"]) not in issued]
    if new:
        path = workspace.root / "forecasts" / f"{run_id}.parquet"
        write_parquet(path, table_of_rows(data_schema.FORECASTS, new))
    return len(new)
