-- Of the best candidate, the naive forecast, and up to 20 leaders, as far as $most allows.
SELECT candidate, fold, skill, rmse, r2, train_rmse, train_r2
FROM fold_scores JOIN (
    SELECT candidate, row_number() OVER (ORDER BY "rank" NULLS LAST, candidate) AS place
    FROM leaderboard
) USING (candidate)
WHERE candidate IN ($best, 'naive') OR place <= least($most, 20)
ORDER BY place, fold
