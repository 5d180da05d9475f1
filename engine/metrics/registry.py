"""Every metric. The tables' columns, the views, the ranking and what is shown follow from here."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from walkfold.engine.outcome import CELL_SUMS

ROW_SUMS = ("n", "mean", "sst", "sum_a", "naive_sse", "drift_sse", "drift", "train_n", "train_sst")


@dataclass(frozen=True)
class Metric:
    title: str
    # An aggregate over the rows of `predictions` in each group of `by`; the groups count equally.
    # With `from_sums`, an expression in the cells' sums. Undefined is NULL.
    sql: str
    better: str = "higher"
    format: str = ".5g"
    by: tuple[str, ...] = ("symbol", "horizon")
    # These are columns of stored tables, so there can be no more. Others are rows of `metrics`.
    from_sums: bool = False
    train_sql: str = "NULL"
    header: str | None = None  # in the terminal, which has room for few
    in_report: bool = True

    @property
    def sums(self) -> list[str]:
        return [name for name in re.findall(r"\w+", self.sql) if name in ROW_SUMS + CELL_SUMS]


def _summed(title: str, sql: str, **more: Any) -> Metric:
    return Metric(title, sql, from_sums=True, **more)


# Rounded, so that a forecast equal to a baseline has a skill of exactly 0.
_SKILL = "round(1 - sse / nullif({}, 0), 12) + 0"
# A constant's variance comes out as rounding, not as 0.
_IC = """CASE
    WHEN sum_pp - sum_p * sum_p / n > 1e-10 * sum_pp + 1e-20 * naive_sse
        AND naive_sse - sum_a * sum_a / n > 1e-10 * naive_sse
    THEN (sum_pa - sum_p * sum_a / n)
        / sqrt((sum_pp - sum_p * sum_p / n) * (naive_sse - sum_a * sum_a / n))
END"""
_TRAIN_MSE = "CASE WHEN train_n > 0 AND isfinite(train_sse) THEN train_sse / train_n END"
_TRAIN_R2 = "CASE WHEN train_sst > 0 AND isfinite(train_sse) THEN 1 - train_sse / train_sst END"
_MAPE = "CASE WHEN isfinite(sape) THEN sape / n END"
_R2 = "CASE WHEN sst > 1e-14 * n * mean * mean THEN 1 - sse / sst END"

METRICS = {
    "skill": _summed("Skill", _SKILL.format("naive_sse"), format="+z.2%", header="skill"),
    "skill_vs_drift": _summed(
        "Skill vs drift", _SKILL.format("drift_sse"), format="+z.2%", header="vs drift"
    ),
    "mse": _summed("MSE", "sse / n", better="lower", train_sql=_TRAIN_MSE, in_report=False),
    "rmse": _summed(
        "RMSE", "sqrt(sse / n)", better="lower", train_sql=f"sqrt({_TRAIN_MSE})", header="rmse"
    ),
    "mae": _summed("MAE", "sae / n", better="lower"),
    "mape": _summed("MAPE", _MAPE, better="lower", format=".2%"),
    "r2": _summed("R²", _R2, format=".4f", train_sql=_TRAIN_R2),
    "ic": _summed("IC", _IC, format="+.3f", header="ic"),
    "hit_rate": _summed("Hit rate", "hits / nullif(calls, 0)", format=".1%", header="hits"),
}
COLUMNS = {name: metric for name, metric in METRICS.items() if metric.from_sums}
HEADLINE = [name for name, metric in COLUMNS.items() if metric.header]


def with_own(entries: Mapping[str, Mapping[str, Any]]) -> dict[str, Metric]:
    """The built-in metrics, and then those of `score.metrics`."""
    return METRICS | {name: Metric(name, header=name, **keys) for name, keys in entries.items()}
