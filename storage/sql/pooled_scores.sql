-- Each metric over a symbol and horizon's test rows of all folds together; then symbols and
-- horizons count equally. Means of per-fold figures mislead: short folds dominate them.
SELECT candidate, {{averages}}, sum(n)::BIGINT AS n
FROM (
    SELECT candidate, n, {{test_metrics}}
    FROM (
        SELECT
            candidate, {{added_sums}}, sum(n * mean) / sum(n) AS mean,
            sum(sst) + sum(n * mean * mean) - sum(n * mean) ** 2 / sum(n) AS sst
        FROM _sums
        WHERE n > 0 AND (fold < 0) = $holdout
        GROUP BY candidate, symbol, horizon
    )
)
GROUP BY candidate
