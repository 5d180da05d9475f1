-- The three designs beside the baselines
SELECT rank, candidate, skill, rmse, mape FROM latest_leaderboard ORDER BY rank;

-- The lags that partial autocorrelation chose, and in how many folds
SELECT lag, count(*) AS folds
FROM selected_lags
WHERE model = 'lags' AND run_id IN (SELECT run_id FROM latest_leaderboard)
GROUP BY lag
ORDER BY lag;
