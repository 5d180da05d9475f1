SELECT symbol, ts, last_close, horizon, expected_ts, predicted_close, lower, upper, level, candidate
FROM _forecasts
WHERE experiment = $experiment
QUALIFY ts = max(ts) OVER (PARTITION BY symbol)
    AND run_id = max(run_id) OVER (PARTITION BY symbol, ts, horizon)
ORDER BY symbol, horizon
