SELECT
    "rank", candidate, model, leaderboard.params::TEXT AS params, baseline,
    skill, skill_std, skill_vs_drift, rmse, mse, mae, mape, r2, ic, hit_rate, cells_failed,
    count(*) OVER () AS total
FROM leaderboard JOIN (SELECT candidate, baseline FROM candidates) USING (candidate)
QUALIFY baseline OR candidate = $best
    OR row_number() OVER (ORDER BY "rank" NULLS LAST, candidate) <= $most
ORDER BY "rank" NULLS LAST, candidate
