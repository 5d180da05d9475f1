-- A pooled cell, whose symbol is '*', belongs to every symbol.
SELECT 1
FROM cells JOIN candidates USING (candidate)
WHERE status IN ('failed', 'pending')
    AND coalesce(fold = $fold, true)
    AND coalesce($candidate IN (candidate, model), true)
    AND coalesce(symbol IN ($symbol, '*'), true)
LIMIT 1
