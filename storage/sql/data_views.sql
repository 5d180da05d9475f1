CREATE VIEW bars AS
SELECT dataset, symbol, ts, open, high, low, close, adj_close, volume, extra, labels, version
FROM _bars AS bar
ANTI JOIN (SELECT dataset, symbol, ts, replaces FROM _bars WHERE replaces > 0) AS newer
    ON newer.dataset = bar.dataset AND newer.symbol = bar.symbol AND newer.ts = bar.ts
    AND newer.replaces > bar.version;

CREATE VIEW data_issues AS
SELECT dataset, symbol, ts, kind, detail, version
FROM _issues
SEMI JOIN (SELECT dataset, max(edition) AS edition FROM _issues GROUP BY dataset)
    USING (dataset, edition)
WHERE kind IS NOT NULL;

-- A later split or dividend rescales stored prices, so the outcome is put on the issued scale.
CREATE VIEW forecasts AS
WITH closes AS (
    SELECT
        dataset, symbol, target_column, adjusted, ts,
        row_number() OVER (PARTITION BY dataset, symbol, target_column, adjusted ORDER BY ts) AS i,
        CASE target_column
            WHEN 'close' THEN close WHEN 'open' THEN open WHEN 'high' THEN high WHEN 'low' THEN low
            WHEN 'adj_close' THEN adj_close WHEN 'volume' THEN volume
            ELSE map_extract(extra, target_column)[1]
        END * CASE WHEN adjusted THEN coalesce(adj_close / nullif(close, 0), 1) ELSE 1 END AS price
    FROM bars
    JOIN (SELECT DISTINCT dataset, symbol, target_column, adjusted FROM _forecasts)
        USING (dataset, symbol)
    ANTI JOIN (SELECT dataset, symbol, ts FROM data_issues WHERE kind = 'unfinished')
        USING (dataset, symbol, ts)
)
SELECT
    f.experiment, f.symbol, f.ts, f.horizon, f.candidate,
    f.predicted_close, f.lower, f.upper,
    CASE
        WHEN origin.price > 0 AND f.last_close > 0
            AND f.target_column IN ('open', 'high', 'low', 'close', 'adj_close')
        THEN later.price * (f.last_close / origin.price)
        ELSE later.price
    END AS actual_close,
    actual_close - f.predicted_close AS error,
    actual_close BETWEEN f.lower AND f.upper AS covered,
    f.level, f.last_close, coalesce(later.ts, f.expected_ts) AS target_ts, f.issued_at, f.run_id
FROM _forecasts AS f
LEFT JOIN closes AS origin USING (dataset, symbol, target_column, adjusted, ts)
LEFT JOIN closes AS later
    ON later.dataset = f.dataset AND later.symbol = f.symbol AND later.adjusted = f.adjusted
    AND later.target_column = f.target_column AND later.i = origin.i + f.horizon;
