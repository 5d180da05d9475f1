-- Each metric over a symbol and horizon's test rows of all folds together; then symbols and
-- horizons count equally. Means of per-fold figures mislead: short folds dominate them.
SELECT candidate, {{averages}}, sum(n)::BIGINT AS n
FROM (
    SELECT candidate, n, {{metrics}}
    FROM (
        SELECT
            candidate, sum(n) AS n, sum(n * mean) / sum(n) AS mean,
            sum(sst) + sum(n * mean * mean) - sum(n * mean) ** 2 / sum(n) AS sst,
            sum(sum_a) AS sum_a, sum(naive_sse) AS naive_sse, sum(drift_sse) AS drift_sse,
            sum(sse) AS sse, sum(sae) AS sae, sum(sape) AS sape,
            sum(sum_p) AS sum_p, sum(sum_pp) AS sum_pp, sum(sum_pa) AS sum_pa,
            sum(hits) AS hits, sum(calls) AS calls
        FROM _sums
        WHERE n > 0 AND (fold < 0) = $holdout
        GROUP BY candidate, symbol, horizon
    )
)
GROUP BY candidate
