-- The kinds take turns, so that a common one hides no other.
SELECT symbol, ts, kind, left(detail, 300) AS detail
FROM data_issues
WHERE dataset = $dataset AND version <= coalesce($data_version, version)
ORDER BY row_number() OVER (PARTITION BY kind ORDER BY ts DESC, symbol), kind
LIMIT $most
