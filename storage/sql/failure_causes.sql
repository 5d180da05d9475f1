SELECT
    error, count(*) AS cells,
    list_sort(list(DISTINCT fold)) AS folds,
    list_sort(list(DISTINCT candidate)) AS candidates,
    list_sort(list(DISTINCT symbol)) AS symbols
FROM failures
GROUP BY error
ORDER BY cells DESC, error
