SELECT
    "rank", candidate, model, leaderboard.params::TEXT AS params, baseline,
    {{metric_columns}}, skill_std, cells_failed,
    count(*) OVER () AS total
FROM leaderboard JOIN (SELECT candidate, baseline FROM candidates) USING (candidate)
QUALIFY baseline OR candidate = $best
    OR row_number() OVER (ORDER BY "rank" NULLS LAST, candidate) <= $most
ORDER BY "rank" NULLS LAST, candidate
