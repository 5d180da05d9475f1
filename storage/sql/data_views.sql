CREATE VIEW bars AS
WITH changes AS NOT MATERIALIZED (SELECT * FROM _versions WHERE layer = 0),
{{current_bars}};

CREATE VIEW data_issues AS
SELECT dataset, symbol, ts, kind, detail, version
FROM _issues
WHERE kind IS NOT NULL
QUALIFY version IS NOT NULL
    AND edition = max(edition) OVER (PARTITION BY dataset, symbol, ts, kind, detail);

-- A later split or dividend rescales stored prices, so the outcome is put on the issued scale.
-- A correction of the bar that was forecast from is no change of scale.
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
), issued AS (
    SELECT *, run_id < max(run_id) OVER (PARTITION BY experiment, symbol, ts, horizon) AS superseded
    FROM _forecasts
), corrected AS (
    SELECT f.run_id, f.symbol, f.ts, product(bar.correction) AS ratio
    FROM (
        SELECT DISTINCT run_id, dataset, symbol, ts, issued_at
        FROM _forecasts WHERE target_column IN ('close', 'adj_close')
    ) AS f
    JOIN _versions AS bar USING (dataset, symbol, ts)
    WHERE bar.correction > 0 AND bar.layer = 0 AND bar.stored_at > f.issued_at
    GROUP BY ALL
)
SELECT
    f.experiment, f.symbol, f.ts, f.horizon, f.candidate,
    f.predicted_close, f.lower, f.upper,
    CASE
        WHEN f.superseded THEN NULL
        -- After a long hole, the ticker may be another company's.
        WHEN later.ts - f.expected_ts > greatest(INTERVAL 30 DAY, 4 * (f.expected_ts - f.ts))
        THEN NULL
        WHEN origin.price > 0 AND f.last_close > 0
            AND f.target_column IN ('open', 'high', 'low', 'close', 'adj_close')
        THEN later.price * (f.last_close * coalesce(corrected.ratio, 1) / origin.price)
        ELSE later.price
    END AS actual_close,
    actual_close - f.predicted_close AS error,
    actual_close BETWEEN f.lower AND f.upper AS covered,
    f.level, f.last_close, coalesce(later.ts, f.expected_ts) AS target_ts, f.issued_at, f.run_id,
    f.superseded
FROM issued AS f
LEFT JOIN closes AS origin USING (dataset, symbol, target_column, adjusted, ts)
LEFT JOIN closes AS later
    ON later.dataset = f.dataset AND later.symbol = f.symbol AND later.adjusted = f.adjusted
    AND later.target_column = f.target_column AND later.i = origin.i + f.horizon
LEFT JOIN corrected
    ON corrected.run_id = f.run_id AND corrected.symbol = f.symbol AND corrected.ts = f.ts;
