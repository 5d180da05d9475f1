"""What a run was given, in the sentences that the terminal and the report share."""

import json
from collections.abc import Sequence

from walkfold.report.source import ReportedRun

_LISTED = 6


def overview(source: ReportedRun) -> list[str]:
    target = json.loads(source.run["spec"]).get("target", {})
    kind = target.get("kind", "return").replace("close", "value").replace("_", " ")
    horizons = [str(horizon) for horizon in sorted(target.get("horizons", [1]))]
    ahead = "each step of the test windows" if source.fixed_origin else f"horizon {horizons[0]}"
    ahead = f"horizons {_listed(horizons)}" if len(horizons) > 1 else ahead
    named = target.get("custom") or f"the {kind}"
    lines = [f"Target: {named} of {target.get('column', 'close')}, at {ahead}."]
    if symbols := [row["symbol"] for row in source.rows("SELECT DISTINCT symbol FROM _series")]:
        lines.append(f"Symbols: {_listed(sorted(symbols))}.")
    if found := [f"{row['n']:,} {row['kind']}" for row in source.table("new_findings")]:
        lines.append(f"New in data_issues: {', '.join(found)}.")
    if costs := source.table("feature_costs"):
        lost = [f"{row['feature']} ({row['rows_lost']:,})" for row in costs]
        lines.append(f"Rows left out for every model, as a feature is unknown: {_listed(lost)}.")
    return lines


def _listed(items: Sequence[str]) -> str:
    more = f" and {len(items) - _LISTED:,} more" if len(items) > _LISTED else ""
    return ", ".join(items[:_LISTED]) + more
