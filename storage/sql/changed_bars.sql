-- By symbol, what the versions after $since and up to $until did. A bar that one of them added
-- and another revised counts as added.
SELECT
    symbol,
    count(*) FILTER (added) AS added,
    count(*) FILTER (NOT added) AS revised,
    min(ts) FILTER (NOT added) AS first_revised,
    max(ts) FILTER (NOT added) AS last_revised
FROM (
    SELECT symbol, ts, bool_or(replaces IS NULL) AS added
    FROM _bars
    WHERE dataset = $dataset AND version > $since AND version <= $until
    GROUP BY symbol, ts
)
GROUP BY symbol
ORDER BY symbol
