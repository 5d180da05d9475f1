SELECT
    horizon, level, count(*) AS matured, avg(covered::INT) AS coverage,
    avg(abs(error / nullif(actual_close, 0))) AS mape,
    avg(abs(last_close / nullif(actual_close, 0) - 1)) AS naive_mape
FROM forecasts
WHERE experiment = $experiment AND run_id <= $run_id AND actual_close IS NOT NULL
GROUP BY horizon, level
ORDER BY horizon, level
