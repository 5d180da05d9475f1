-- Means over folds, as the study reports them. The naive forecast wins on both schemes.
SELECT experiment, candidate, avg(fold_rmse) AS rmse, avg(fold_r2) AS r2
FROM (
    SELECT experiment, candidate, fold, sqrt(avg(s.mse)) AS fold_rmse, avg(s.r2) AS fold_r2
    FROM scores AS s JOIN latest_leaderboard USING (run_id, candidate)
    WHERE part = 'test' AND candidate IN ('converged', 'naive')
    GROUP BY ALL
)
GROUP BY ALL
ORDER BY experiment, rmse;

-- How often each point of the grid wins, over 30 seeds
SELECT experiment, family, wins, repeats
FROM stability JOIN (SELECT DISTINCT run_id, experiment FROM latest_leaderboard) USING (run_id)
QUALIFY row_number() OVER (PARTITION BY experiment ORDER BY wins DESC, family) <= 5
ORDER BY experiment, wins DESC, family;
