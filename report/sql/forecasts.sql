-- Each symbol's newest forecasts, of those issued by this run or before it.
SELECT *, count(*) OVER () AS total
FROM (
    SELECT
        symbol, ts, last_close, horizon, target_ts, predicted_close, lower, upper, level,
        actual_close, candidate
    FROM forecasts
    WHERE experiment = $experiment AND run_id <= $run_id
    QUALIFY ts = max(ts) OVER (PARTITION BY symbol)
        AND run_id = max(run_id) OVER (PARTITION BY symbol, ts, horizon)
)
ORDER BY symbol, horizon
LIMIT $most
