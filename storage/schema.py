"""The columns of every Parquet file in a workspace. A run's id is in its folder's name."""

import pyarrow as pa

from walkfold.engine.outcome import CELL_SUMS

FORMAT = 1
METRICS = ("skill", "skill_vs_drift", "mse", "rmse", "mae", "mape", "r2", "ic", "hit_rate")
ROW_SUMS = ("n", "mean", "sst", "sum_a", "naive_sse", "drift_sse", "drift", "train_n", "train_sst")

_TYPES = {
    "text": pa.string(),
    "int": pa.int32(),
    "long": pa.int64(),
    "key": pa.uint64(),
    "double": pa.float64(),
    "float": pa.float32(),
    "bool": pa.bool_(),
    "time": pa.timestamp("us"),
}


def _schema(*groups: str) -> pa.Schema:
    """Each group is a type and its columns' names; `[]` after the type makes it a list."""
    fields = []
    for group in groups:
        kind, *names = group.split()
        item = _TYPES[kind.removesuffix("[]")]
        listed = pa.list_(pa.field("element", item, nullable=False))
        fields += [(name, listed if kind.endswith("[]") else item) for name in names]
    return pa.schema(fields)


_METRICS = "double " + " ".join(METRICS)

RUN = _schema(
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
    "folds": _schema(
        "int fold", "time train_start train_end test_start test_end", "bool complete", "int symbols"
    ),
    "paths": _schema("int path fold", "time test_start test_end"),
    "candidates": _schema(
        "text candidate model params", "bool baseline", "text family", "int seed", "text[] features"
    ),
    "leaderboard": _schema(
        "text experiment",
        "int rank",
        "text candidate model params",
        _METRICS,
        "double " + " ".join(f"{metric}_std" for metric in METRICS),
        "long n cells_failed",
        "text root_run_id",
    ),
    "holdout": _schema("text candidate model", _METRICS, "long n"),
    "fold_scores": _schema("int fold", "text candidate", _METRICS, "double train_rmse train_r2"),
    "stability": _schema("text model family", "int repeats wins", "double mean std"),
    "verdicts": _schema(
        "text experiment candidate verdict",
        "double p_vs_naive p_vs_drift",
        "int horizon trials",
        "double selection_skill selection_skill_vs_drift pbo",
        "text grid_edge",
        "bool no_slope",
        "text explanation",
    ),
    "horizon_verdicts": _schema(
        "int horizon",
        "text verdict",
        "double p_vs_naive p_vs_drift skill skill_vs_drift",
        "double dm_vs_naive dm_p_vs_naive cw_vs_naive cw_p_vs_naive",
        "double dm_vs_drift dm_p_vs_drift cw_vs_drift cw_p_vs_drift",
        "double rank_ic rank_ic_t interval_level interval_coverage",
        "text challenger explanation",
    ),
    "selections": _schema("int fold", "text candidate", "double skill"),
    "skill_by_symbol": _schema("text symbol", "long n", "double skill skill_vs_drift"),
    "skill_by_year": _schema("int year", "long n", "double skill skill_vs_drift"),
    "trading": _schema(
        "text account candidate",
        "int horizon",
        "double cost_bps total_return annual_return annual_volatility sharpe sharpe_before_costs",
        "double max_drawdown turnover exposure net_exposure break_even_bps deflated_sharpe",
    ),
}

# One or more files a run, named by their content so that the next run can link them.
DETAIL = {
    "series": _schema("text symbol kind", "int[] horizons", "time[] ts", "double[] close"),
    "rows": _schema(
        "int fold",
        "text symbol kind",
        "int[] horizons",
        "time[] ts",
        "double[] base actual " + " ".join(ROW_SUMS),
        "text[] selected_by selected",
        "int[] selected_lag",
    ),
    # `cell` is the symbol; a pooled cell has a row for each symbol, and '*' on the first alone.
    "cells": _schema(
        "int fold",
        "text symbol cell candidate status computed_in",
        "key key",
        "int attempts",
        "double seconds",
        "text error traceback warning",
        "double[] " + " ".join(CELL_SUMS),
    ),
    # In the order of `cells`.
    "predictions": _schema(
        "int fold", "text symbol candidate weight_kind", "float[] change weights"
    ),
    "losses": _schema("text candidate", "time[] ts", "double[] loss"),
    "equity": _schema("time ts", "double strategy strategy_before_costs buy_and_hold"),
}

BARS = pa.schema(
    [
        *_schema(
            "text dataset symbol",
            "time ts",
            "double open high low close adj_close volume",
            "int version replaces",
        ),
        ("extra", pa.map_(pa.string(), pa.float64())),
        ("labels", pa.map_(pa.string(), pa.string())),
    ]
)
ISSUES = _schema("text dataset symbol", "time ts", "text kind detail", "int version edition")
FORECASTS = _schema(
    "text experiment symbol",
    "time ts",
    "int horizon",
    "text candidate",
    "double last_close predicted_close lower upper level",
    "time expected_ts issued_at",
    "text run_id dataset target_column",
    "bool adjusted",
)

PER_RUN = {"run": RUN, **SUMMARY, **DETAIL}
# Each in a folder of its name.
SHARED = {"bars": BARS, "issues": ISSUES, "forecasts": FORECASTS, "journal": JOURNAL}
