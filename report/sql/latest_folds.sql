-- The holdout, and the newest folds that between them hold $most test rows of a symbol.
WITH sizes AS (
    SELECT fold, max(list_sum(n) / len(n)) AS size
    FROM _rows
    SEMI JOIN (FROM _cells WHERE candidate = $candidate AND status = 'done') USING (fold)
    GROUP BY fold
    HAVING size > 0
)
SELECT fold
FROM sizes
QUALIFY sum(size) OVER (PARTITION BY fold < 0 ORDER BY fold DESC) - size < $most
ORDER BY fold
