-- Every numeric column as the run saw it: in its version of the data, and adjusted if it was.
WITH changes AS (
    SELECT * FROM _versions
    WHERE dataset = $dataset AND symbol IN $symbols AND ts >= $since AND layer = 0
        AND version <= coalesce($data_version, version)
), pinned AS (
    SELECT *, CASE WHEN $adjust THEN coalesce(adj_close / nullif(close, 0), 1) ELSE 1 END AS factor
    FROM (WITH {{current_bars}})
), long AS (
    SELECT
        symbol, ts,
        unnest(['volume', 'open', 'high', 'low', 'close'] || coalesce(map_keys(extra), [])) AS name,
        unnest(
            [volume, open * factor, high * factor, low * factor, close * factor]
            || coalesce(map_values(extra), [])
        ) AS "value",
        unnest(range(5 + coalesce(cardinality(extra), 0)::INT)) AS place
    FROM pinned
)
SELECT symbol, name, list(ts) AS ts, list("value") AS "value"
FROM long
WHERE isfinite("value")
GROUP BY symbol, name
ORDER BY max(place), name
