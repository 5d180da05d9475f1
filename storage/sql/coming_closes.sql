SELECT symbol, ts, last_close, horizon, expected_ts, predicted_close, lower, upper, level, candidate
FROM _forecasts
WHERE experiment = $experiment
QUALIFY ts = max(ts) OVER (PARTITION BY symbol)
ORDER BY symbol, horizon
