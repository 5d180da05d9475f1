SELECT * EXCLUDE (run_id) FROM stability ORDER BY wins DESC, family LIMIT $most
