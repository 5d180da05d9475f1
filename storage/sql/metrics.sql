-- Every metric from its sums, for one fold or for folds added together. Undefined is NULL.
-- Rounded, so that a forecast equal to a baseline has a skill of exactly 0.
round(1 - sse / nullif(naive_sse, 0), 12) + 0 AS skill,
round(1 - sse / nullif(drift_sse, 0), 12) + 0 AS skill_vs_drift,
sse / n AS mse,
sqrt(sse / n) AS rmse,
sae / n AS mae,
CASE WHEN isfinite(sape) THEN sape / n END AS mape,
CASE WHEN sst > 1e-14 * n * mean * mean THEN 1 - sse / sst END AS r2,
-- A constant's variance comes out as rounding, not as 0.
CASE
    WHEN sum_pp - sum_p * sum_p / n > 1e-10 * sum_pp + 1e-20 * naive_sse
        AND naive_sse - sum_a * sum_a / n > 1e-10 * naive_sse
    THEN (sum_pa - sum_p * sum_a / n)
        / sqrt((sum_pp - sum_p * sum_p / n) * (naive_sse - sum_a * sum_a / n))
END AS ic,
hits / nullif(calls, 0) AS hit_rate
