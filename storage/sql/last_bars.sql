SELECT symbol, max(ts) AS ts
FROM _bars
WHERE dataset = $dataset AND version <= $until
GROUP BY symbol
ORDER BY ts DESC, symbol
