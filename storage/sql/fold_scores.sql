SELECT fold, candidate, {{averages}}, avg(train_rmse) AS train_rmse, avg(train_r2) AS train_r2
FROM (SELECT fold, candidate, {{metrics}} FROM _sums WHERE n > 0 AND fold >= 0)
GROUP BY fold, candidate
ORDER BY fold, candidate
