CREATE VIEW targets AS
SELECT
    run_id, symbol, ts, horizon, target_ts, forward_close,
    CASE
        WHEN kind = 'close' THEN forward_close
        WHEN kind = 'custom' THEN nullif(custom, 'nan')
        WHEN forward_close <= 0 OR close <= 0 THEN NULL
        WHEN kind = 'return' THEN forward_close / close - 1
        ELSE ln(forward_close / close)
    END AS target
FROM (
    SELECT
        *,
        CASE WHEN later_ts < coalesce(next_hole, 'infinity') THEN later_ts END AS target_ts,
        CASE WHEN target_ts IS NOT NULL THEN later_close END AS forward_close
    FROM (
        SELECT
            *,
            lead(ts, horizon) OVER own AS later_ts,
            lead(close, horizon) OVER own AS later_close,
            lead(hole IGNORE NULLS) OVER own AS next_hole
        FROM (
            -- A NULL among the stored closes is no bar: it marks a long hole.
            SELECT
                run_id, symbol, kind, ts, nullif(stored, 'nan') AS close,
                CASE WHEN stored IS NULL THEN ts END AS hole, unnest(horizons) AS horizon
            FROM (
                SELECT run_id, symbol, kind, horizons, unnest(ts) AS ts, unnest(close) AS stored
                FROM _series
            )
        )
        WINDOW own AS (PARTITION BY run_id, symbol, horizon ORDER BY ts)
    )
    WHERE hole IS NULL
)
LEFT JOIN (
    SELECT run_id, symbol, horizon, unnest(ts) AS ts, unnest(target) AS custom FROM _target_values
) USING (run_id, symbol, horizon, ts);
