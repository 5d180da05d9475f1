SELECT
    left(error, 1000) AS error, count(*) AS cells,
    list_sort(list(DISTINCT fold))[:13] AS folds,
    list_sort(list(DISTINCT candidate))[:13] AS candidates,
    list_sort(list(DISTINCT symbol))[:13] AS symbols,
    right(min(traceback), 4000) AS traceback,
    count(*) OVER () AS total
FROM failures
GROUP BY failures.error
ORDER BY cells DESC, error
LIMIT 30
