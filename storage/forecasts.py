"""Issued forecasts, which are never rewritten."""

from collections.abc import Mapping, Sequence
from math import isclose, nan
from typing import Any

from walkfold.storage import data_schema
from walkfold.storage.catalog import Catalog
from walkfold.storage.columns import table_of_rows
from walkfold.storage.files import write_parquet
from walkfold.storage.runs import now
from walkfold.storage.workspace import Workspace

_ISSUED = """
    SELECT symbol, epoch_us(ts) AS ts, horizon, arg_max(last_close, run_id) FROM _forecasts
    WHERE experiment = $experiment AND ts >= make_timestamp($since)
    GROUP BY ALL
"""


def issue(workspace: Workspace, run_id: str, rows: Sequence[Mapping[str, Any]]) -> int:
    """Stores those not issued before from the same close, and counts them. Needs the lock."""
    if not rows:
        return 0
    with Catalog.of(workspace) as catalog:
        values = {"experiment": rows[0]["experiment"], "since": min(row["ts"] for row in rows)}
        issued = {row[:3]: row[3] for row in catalog.execute(_ISSUED, values).fetchall()}
    stamp = {"run_id": run_id, "issued_at": now()}
    new = [
        {**row, **stamp}
        for row in rows
        if not isclose(
            issued.get((row["symbol"], row["ts"], row["horizon"]), nan), row["last_close"]
        )
    ]
    if new:
        path = workspace.root / "forecasts" / f"{run_id}.parquet"
        write_parquet(path, table_of_rows(data_schema.FORECASTS, new))
    return len(new)
