CASE WHEN train_n > 0 AND isfinite(train_sse) THEN train_sse / train_n END AS train_mse,
CASE WHEN train_sst > 0 AND isfinite(train_sse) THEN 1 - train_sse / train_sst END AS train_r2
