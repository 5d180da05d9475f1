-- The worst status among each task's cells.
SELECT
    candidate, fold,
    arg_min(status, list_position(['failed', 'pending', 'done', 'skipped'], status)) AS status
FROM cells JOIN candidates USING (candidate)
GROUP BY baseline, candidate, fold
ORDER BY NOT baseline, candidate, fold
