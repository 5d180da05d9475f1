-- As the leaderboard defines it, so that the horizons average to the leaderboard's figure.
SELECT horizon, avg(skill) AS skill, avg(skill_vs_drift) AS skill_vs_drift
FROM (
    SELECT
        horizon,
        1 - sum(sse) / nullif(sum(naive_sse), 0) AS skill,
        1 - sum(sse) / nullif(sum(drift_sse), 0) AS skill_vs_drift
    FROM _sums
    WHERE candidate = $best AND fold >= 0 AND n > 0
    GROUP BY horizon, symbol
)
GROUP BY horizon
ORDER BY horizon
