CREATE VIEW targets AS
SELECT
    run_id, symbol, ts, horizon, target_ts, forward_close,
    CASE
        WHEN kind = 'close' THEN forward_close
        WHEN forward_close <= 0 OR close <= 0 THEN NULL
        WHEN kind = 'return' THEN forward_close / close - 1
        ELSE ln(forward_close / close)
    END AS target
FROM (
    SELECT *, lead(ts, horizon) OVER own AS target_ts, lead(close, horizon) OVER own AS forward_close
    FROM (
        SELECT
            run_id, symbol, kind, stretch, ts, nullif(close, 'nan') AS close,
            unnest(horizons) AS horizon
        FROM (
            -- A NULL close is no bar: it marks a long hole, which no target crosses.
            SELECT *, count(*) FILTER (close IS NULL) OVER so_far AS stretch
            FROM (
                SELECT run_id, symbol, kind, horizons, unnest(ts) AS ts, unnest(close) AS close
                FROM _series
            )
            WINDOW so_far AS (PARTITION BY run_id, symbol ORDER BY ts ROWS UNBOUNDED PRECEDING)
        ) AS marked
        WHERE marked.close IS NOT NULL
    )
    WINDOW own AS (PARTITION BY run_id, symbol, horizon, stretch ORDER BY ts)
);
