"""The SQL that the metrics yield: parts of the views, and the query for a metric over rows."""

from collections.abc import Iterable

import duckdb

from walkfold.engine.metrics.registry import COLUMNS, Metric

_NO_ROWS = """(
    SELECT '' AS symbol, 0 AS fold, '' AS candidate, NULL::TIMESTAMP AS ts, 0 AS horizon,
        0e0 AS predicted, 0e0 AS actual, 0e0 AS predicted_close
    LIMIT 0
)"""


def _each(template: str, names: Iterable[str]) -> str:
    return ", ".join(template.format(name=name, metric=COLUMNS.get(name)) for name in names)


_SUMS = dict.fromkeys(name for metric in COLUMNS.values() for name in metric.sums)
_ERRORS_FIRST = sorted(COLUMNS, key=lambda name: COLUMNS[name].better != "lower" and name != "r2")
# What `{{name}}` stands for in the .sql files.
FRAGMENTS = {
    "sums": _each("unnest({name}) AS {name}", [*_SUMS, "train_n", "train_sst", "train_sse"]),
    "added_sums": _each("sum({name}) AS {name}", (s for s in _SUMS if s not in ("mean", "sst"))),
    "metrics": _each("{metric.sql} AS {name}, {metric.train_sql} AS train_{name}", COLUMNS),
    "metric_columns": _each("{name}", COLUMNS),
    "test_metrics": _each("{metric.sql} AS {name}", COLUMNS),
    "by_part": _each("CASE WHEN train THEN train_{name} ELSE {name} END AS {name}", _ERRORS_FIRST),
    # Skill weighs symbols, as engine/stats/skill.py says.
    "averages": _each("avg({name}) AS {name}", (m for m in COLUMNS if not m.startswith("skill"))),
}


def over_rows(metric: Metric, holdout: bool, rows: str = "predictions") -> str:
    """Each candidate's value. The metric's text is parsed first, so it stays one expression."""
    aggregate = duckdb.SQLExpression(f"({metric.sql}\n)")
    return f"""
        SELECT candidate, avg(value) FILTER (NOT isnan(value))
        FROM (
            SELECT candidate, {aggregate} AS value FROM {rows}
            WHERE actual IS NOT NULL AND fold {"<" if holdout else ">="} 0
            GROUP BY {", ".join(("candidate", *metric.by))}
        )
        GROUP BY candidate
    """


def fault_of(metric: Metric) -> str | None:
    """Tried where there is no table and no file, so a metric that passes reads its rows alone."""
    try:
        with duckdb.connect(config={"enable_external_access": False}) as connection:
            connection.execute(over_rows(metric, False, _NO_ROWS))
    except duckdb.Error as error:
        return str(error).partition("\n")[0].rstrip(".!")
    return None
