SELECT fold, candidate, {{averages}}, avg(sqrt(train_mse)) AS train_rmse, avg(train_r2) AS train_r2
FROM (SELECT fold, candidate, {{metrics}}, {{train_metrics}} FROM _sums WHERE n > 0 AND fold >= 0)
GROUP BY fold, candidate
ORDER BY fold, candidate
