"""The columns of a run's Parquet files. A run's id is in its folder's name."""

import pyarrow as pa

from walkfold.engine.metrics.registry import COLUMNS, ROW_SUMS
from walkfold.engine.outcome import CELL_SUMS
from walkfold.storage.column_types import schema_of
from walkfold.storage.data_schema import DATA

_METRICS = "double " + " ".join(COLUMNS)

RUN = schema_of(
    "text experiment parent_run_id status",
    "time started_at finished_at data_end",
    "long cells_total cells_computed cells_reused cells_failed cells_skipped cells_pending",
    "bool leaky trains_on_later_data",
    "text error spec prefect_flow_run_id root_run_id dataset",
    "int data_version",
)
JOURNAL = pa.schema([("run_id", pa.string()), *RUN])

# One file a run. They stay when `gc` drops the details.
SUMMARY = {
    "folds": schema_of(
        "int fold", "time train_start train_end test_start test_end", "bool complete", "int symbols"
    ),
    "new_findings": schema_of("text kind", "long n"),
    "feature_costs": schema_of("text feature", "long rows_lost"),
    "paths": schema_of("int path fold", "time test_start test_end"),
    "candidates": schema_of(
        "text candidate model params", "bool baseline", "text family", "int seed", "text[] features"
    ),
    "leaderboard": schema_of(
        "text experiment",
        "int rank",
        "text candidate model params",
        _METRICS,
        "double " + " ".join(f"{metric}_std" for metric in COLUMNS),
        "long n cells_failed",
        "text root_run_id",
    ),
    "holdout": schema_of("text candidate model", _METRICS, "long n"),
    "fold_scores": schema_of("int fold", "text candidate", _METRICS, "double train_rmse train_r2"),
    "metrics": schema_of("text candidate part metric", "double value"),
    "stability": schema_of("text model family", "int repeats wins", "double mean std"),
    "verdicts": schema_of(
        "text experiment candidate verdict",
        "double p_vs_naive p_vs_drift",
        "int horizon trials",
        "double selection_skill selection_skill_vs_drift pbo",
        "text grid_edge",
        "bool no_slope",
        "text explanation",
    ),
    "horizon_verdicts": schema_of(
        "int horizon",
        "text verdict",
        "double p_vs_naive p_vs_drift skill skill_vs_drift",
        "double dm_vs_naive dm_p_vs_naive cw_vs_naive cw_p_vs_naive",
        "double dm_vs_drift dm_p_vs_drift cw_vs_drift cw_p_vs_drift",
        "double rank_ic rank_ic_t interval_level interval_coverage",
        "text challenger explanation",
    ),
    "checks": schema_of("text name", "bool passed", "text detail"),
    "selections": schema_of("int fold", "text candidate", "double skill"),
    "skill_by_symbol": schema_of("text symbol", "long n", "double skill skill_vs_drift"),
    "skill_by_year": schema_of("int year", "long n", "double skill skill_vs_drift"),
    "trading": schema_of(
        "text account candidate",
        "int horizon",
        "double cost_bps total_return annual_return annual_volatility sharpe sharpe_before_costs",
        "double max_drawdown turnover exposure net_exposure break_even_bps deflated_sharpe",
    ),
}

# One or more files a run, named by their content so that the next run can link them.
DETAIL = {
    "series": schema_of("text symbol kind", "int[] horizons", "time[] ts", "double[] close"),
    # Of a custom target, as SQL cannot derive them from the series.
    "target_values": schema_of("text symbol", "int horizon", "time[] ts", "double[] target"),
    "rows": schema_of(
        "int fold",
        "text symbol kind",
        "int[] horizons",
        "time[] ts",
        "double[] base actual " + " ".join(ROW_SUMS),
        "text[] selected_by selected",
        "int[] selected_lag",
    ),
    # `cell` is the symbol; a pooled cell has a row for each symbol, and '*' on the first alone.
    "cells": schema_of(
        "int fold",
        "text symbol cell candidate status computed_in",
        "key key",
        "int attempts",
        "double seconds",
        "text error traceback warning",
        "double[] " + " ".join(CELL_SUMS),
    ),
    # In the order of `cells`.
    "predictions": schema_of(
        "int fold", "text symbol candidate weight_kind", "float[] change weights"
    ),
    "losses": schema_of("text candidate", "time[] ts", "double[] loss"),
    "skill_weights": schema_of("int fold", "text symbol", "int[] horizons wild", "double[] weight"),
    "equity": schema_of("time ts", "double strategy strategy_before_costs buy_and_hold"),
}

PER_RUN = {"run": RUN, **SUMMARY, **DETAIL}
# Each in a folder of its name.
SHARED = {**DATA, "journal": JOURNAL}
