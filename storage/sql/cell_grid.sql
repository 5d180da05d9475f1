-- The worst status among each task's cells.
SELECT
    candidate, fold,
    arg_min(status, list_position(['failed', 'pending', 'done', 'skipped'], status)) AS status
FROM cells
GROUP BY candidate, fold
ORDER BY candidate NOT IN ('naive', 'drift'), candidate, fold
