"""All that the page shows. Each part has a limit, so that no run makes the file large."""

import json

from walkfold.engine.bars import PRICES
from walkfold.report.correlations import beside_target
from walkfold.report.fold_spans import fold_spans
from walkfold.report.outcomes import outcomes
from walkfold.report.overview import overview
from walkfold.report.packing import evenly
from walkfold.report.series import PriceSeries, chosen_series
from walkfold.report.source import ReportedRun, Row, query

MOST_CANDIDATES = 1_000
MOST_FOLD_SCORES = 2_000
MOST_SYMBOL_SKILLS = 2_000
MOST_LINE_POINTS = 4_000
MOST_LISTED = 500
_WHOLE_TABLES = ("checks", "horizon_verdicts", "selections", "skill_by_year", "trading")


def content(source: ReportedRun) -> Row:
    [verdict] = source.table("verdicts")
    series, symbols = chosen_series(source)
    board = source.rows(query("leaderboard"), best=verdict["candidate"], most=MOST_CANDIDATES)
    board = source.with_metrics(board, "test")
    folds = source.table("folds")
    skills = source.rows("SELECT * EXCLUDE (run_id) FROM skill_by_symbol ORDER BY skill DESC")
    facts = {"symbols": symbols, "fixed_origin": source.fixed_origin, "adjusted": _adjusted(source)}
    return {name: source.table(name) for name in _WHOLE_TABLES} | {
        "run": source.run | facts,
        "verdict": verdict,
        "overview": overview(source),
        "leaderboard": [row | {"params": _varied(row["params"])} for row in board],
        "holdout": source.with_metrics(source.table("holdout"), "holdout"),
        "metrics": [(name, m.title, m.format, m.in_report) for name, m in source.metrics.items()],
        "stability": source.rows(query("stability"), most=MOST_LISTED),
        "folds": folds,
        "fold_spans": fold_spans(source, series),
        "fold_scores": source.rows(
            query("fold_scores"), best=verdict["candidate"], most=MOST_FOLD_SCORES // len(folds)
        ),
        "skill_by_symbol": [skills[i] for i in evenly(len(skills), MOST_SYMBOL_SKILLS)],
        "scored_symbols": len(skills),
        "prices": [_price(each) for each in series],
        "outcomes": outcomes(source, series, verdict["candidate"]),
        "correlation": beside_target(source, series),
        "equity": source.rows(query("equity"), most=MOST_LINE_POINTS),
        "failures": source.rows(query("failures")),
        "issue_kinds": source.rows(query("issue_kinds")),
        "issues": source.rows(query("issues"), most=MOST_LISTED),
        **_forecasts(source),
    }


def _adjusted(source: ReportedRun) -> bool:
    differs = "SELECT 1 FROM _versions WHERE dataset = $dataset AND change = 'bar'"
    differs += " AND adj_close <> close LIMIT 1"
    return (
        source.setting("data", "adjust", True)
        and source.target in PRICES
        and bool(source.rows(differs))
    )


def _varied(params: str) -> list[tuple[str, object]]:
    """As pairs, so that a parameter's name is never a key of the page's own objects."""
    return list(json.loads(params).items())


def _price(series: PriceSeries) -> Row:
    kept = evenly(len(series.ts), MOST_LINE_POINTS)
    line = {"ts": series.ts[kept], "close": series.close[kept]}
    return {"symbol": series.symbol, "bars": len(series.ts), **line}


def _forecasts(source: ReportedRun) -> Row:
    """Scoring them reads every bar, so it waits for proof that there are any."""
    if not source.rows("SELECT 1 FROM _forecasts WHERE experiment = $experiment LIMIT 1"):
        return {"forecasts": [], "matured": []}
    return {
        "forecasts": source.rows(query("forecasts"), most=MOST_LISTED),
        "matured": source.rows(query("matured")),
    }
