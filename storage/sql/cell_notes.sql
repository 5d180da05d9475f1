SELECT
    CASE WHEN status = 'skipped' THEN 'Skipped' ELSE 'Warning' END AS kind,
    count(*) AS cells,
    array_to_string(list_sort(list(DISTINCT symbol))[:8], ', ') AS symbols,
    arg_max(coalesce(warning, error), fold) AS text
FROM cells
WHERE status = 'skipped' OR warning IS NOT NULL
-- Notes that differ only in their numbers are one note.
GROUP BY kind, regexp_replace(coalesce(warning, error), '[0-9][0-9.,e+-]*', '', 'g')
ORDER BY cells DESC
