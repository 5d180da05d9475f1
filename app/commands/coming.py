"""What the `forecast` command prints."""

from walkfold.commands.console import percent, records, say
from walkfold.commands.summaries import show_overview
from walkfold.storage.catalog import Catalog, sql
from walkfold.storage.record import FolderRecord
from walkfold.storage.workspace import Workspace

_MATURED = """
    SELECT count(covered) AS n, avg(covered::INT) AS share FROM forecasts
    WHERE experiment = $experiment
"""
_NEW = "SELECT count(*) AS n FROM _forecasts WHERE run_id = $run"
_ROWS = 60


def show_forecasts(workspace: Workspace, run_id: str, experiment: str) -> None:
    with Catalog.of(workspace) as catalog:
        rows = catalog.rows(sql("coming_closes"), experiment=experiment)
        [matured] = catalog.rows(_MATURED, experiment=experiment)
        [new] = catalog.rows(_NEW, run=run_id)
    show_overview(record := FolderRecord(workspace.run(run_id)))
    if not rows:
        return
    names = ", ".join(dict.fromkeys(row["candidate"] for row in rows))
    say(f"Forecasts by {names}, with {rows[0]['level']:.0%} intervals:", "bold")
    headers = {"symbol": "symbol", "ts": "from", "last_close": "close", "horizon": "bars"}
    headers |= {"expected_ts": "for about", "predicted_close": "forecast"}
    headers |= {"lower": "lower", "upper": "upper"}
    records([{header: row[name] for name, header in headers.items()} for row in rows[:_ROWS]])
    if len(rows) > _ROWS:
        say(f"… and {len(rows) - _ROWS:,} more in the table `forecasts`.")
    if not new["n"]:
        say("This run issued none: these were issued before, and are never rewritten.")
    if record.path("horizon_verdicts").exists():
        replayed = [
            f"{percent(row['interval_coverage'], 1)[1:]} at horizon {row['horizon']}"
            for row in record.get("horizon_verdicts").to_pylist()
            if row["interval_coverage"] is not None
        ]
        if replayed:
            say(f"\nIn the backtest, the best model's intervals held {', '.join(replayed[:8])}.")
    if matured["n"]:
        say(f"Of {matured['n']:,} issued intervals that have matured, {matured['share']:.1%} held.")
    [verdict] = record.get("verdicts").to_pylist()
    say(f"Verdict: {verdict['verdict']}. {verdict['explanation']}")
