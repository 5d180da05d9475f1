SELECT symbol, ts, last_close, horizon, expected_ts, predicted_close, lower, upper, level, candidate
FROM _forecasts
WHERE experiment = $experiment
QUALIFY ts = max(ts) OVER (PARTITION BY symbol)
    AND run_id = max(run_id) OVER (PARTITION BY symbol, ts, horizon)
    -- Not those of a symbol that has ended.
    AND max(expected_ts) OVER (PARTITION BY symbol) + INTERVAL 30 DAY >= max(ts) OVER ()
ORDER BY symbol, horizon
