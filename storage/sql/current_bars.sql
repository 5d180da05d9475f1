-- Continues a WITH whose `changes` are the rows of some versions, and gives the bars that they leave.
stored AS NOT MATERIALIZED (
    SELECT bar.*
    FROM changes AS bar
    ANTI JOIN (SELECT dataset, symbol, ts, replaces FROM changes WHERE replaces > 0) AS newer
        ON newer.dataset = bar.dataset AND newer.symbol = bar.symbol AND newer.ts = bar.ts
        AND newer.replaces > bar.version
    WHERE bar.change = 'bar'
),
-- For the bars that one version stored, the product of the later restatements, span by span.
scales AS (
    SELECT
        f.dataset, f.symbol, own.version, f.ts AS through,
        lag(f.ts, 1, TIMESTAMP '-infinity') OVER earlier AS since,
        product(f.close) OVER later AS price, product(f.adj_close) OVER later AS adj_close,
        product(f.volume) OVER later AS volume, max(f.version) OVER later AS restated
    FROM changes AS f
    JOIN (SELECT DISTINCT dataset, symbol, version FROM changes WHERE change = 'bar') AS own
        ON own.dataset = f.dataset AND own.symbol = f.symbol AND own.version < f.version
    WHERE f.change = 'restated'
    WINDOW
        earlier AS (PARTITION BY f.dataset, f.symbol, own.version ORDER BY f.ts),
        later AS (PARTITION BY f.dataset, f.symbol, own.version ORDER BY f.ts DESC)
)
SELECT
    bar.dataset, bar.symbol, bar.ts,
    bar.open * coalesce(s.price, 1) AS open, bar.high * coalesce(s.price, 1) AS high,
    bar.low * coalesce(s.price, 1) AS low, bar.close * coalesce(s.price, 1) AS close,
    bar.adj_close * coalesce(s.adj_close, 1) AS adj_close,
    bar.volume * coalesce(s.volume, 1) AS volume,
    bar.extra, bar.labels, coalesce(s.restated, bar.version) AS version, bar.source
FROM stored AS bar
LEFT JOIN scales AS s
    ON s.dataset = bar.dataset AND s.symbol = bar.symbol AND s.version = bar.version
    AND bar.ts > s.since AND bar.ts <= s.through
