-- The views over the stored tables, whose names begin with an underscore.
-- Outside clients parse these again, so they keep to what DuckDB 1.1 knows.

{{data_views}}

CREATE VIEW runs AS
SELECT * REPLACE (spec::JSON AS spec)
FROM (SELECT * FROM _run UNION ALL SELECT * FROM _journal)
QUALIFY row_number() OVER (PARTITION BY run_id ORDER BY status = 'running') = 1;

CREATE VIEW candidates AS
SELECT * REPLACE (params::JSON AS params) FROM _candidates;

CREATE VIEW leaderboard AS
SELECT * EXCLUDE (root_run_id) REPLACE (params::JSON AS params) FROM _leaderboard;

-- A retry ranks with the run that it repairs, so retrying an old run does not make it the latest.
CREATE VIEW latest_leaderboard AS
SELECT * EXCLUDE (root_run_id) REPLACE (params::JSON AS params)
FROM _leaderboard
QUALIFY dense_rank() OVER (PARTITION BY experiment ORDER BY root_run_id DESC, run_id DESC) = 1
ORDER BY experiment, "rank" NULLS LAST, candidate;

{{targets_view}}

CREATE VIEW cells AS
SELECT
    run_id, cell AS symbol, fold, candidate, status,
    status = 'done' AND computed_in <> run_id AS reused,
    attempts, seconds, error, warning
FROM _cells
WHERE cell IS NOT NULL;

CREATE VIEW failures AS
SELECT
    run_id, cell AS symbol, fold, candidate, status, false AS reused,
    attempts, seconds, error, traceback
FROM _cells
WHERE cell IS NOT NULL AND status = 'failed';

CREATE VIEW _sums AS
SELECT run_id, symbol, fold, candidate, unnest(horizons) AS horizon, {{sums}}
FROM _cells JOIN _rows USING (run_id, fold, symbol)
WHERE status = 'done';

CREATE VIEW scores AS
SELECT
    run_id, symbol, fold, candidate, horizon,
    CASE WHEN train THEN 'train' WHEN fold < 0 THEN 'holdout' ELSE 'test' END AS part,
    (CASE WHEN train THEN train_n ELSE n END)::BIGINT AS n,
    {{by_part}}
FROM (
    SELECT *, unnest([false, true]) AS train
    FROM (SELECT run_id, symbol, fold, candidate, horizon, n, train_n, {{metrics}} FROM _sums)
)
WHERE CASE WHEN train THEN train_n > 0 ELSE n > 0 END;

CREATE VIEW skill_weights AS
SELECT
    run_id, symbol, fold, unnest(horizons) AS horizon, unnest(weight) AS weight,
    unnest(wild) = 1 AS wild
FROM _skill_weights;

-- A cell's forecasts are one list, horizon by horizon, of changes over the naive forecast.
CREATE VIEW predictions AS
SELECT
    run_id, symbol, fold, candidate,
    ts[i % len(ts) + 1] AS ts,
    horizons[i // len(ts) + 1] AS horizon,
    change + CASE WHEN kind = 'close' THEN base[i % len(ts) + 1] ELSE 0 END AS predicted,
    nullif(actual[i + 1], 'nan') AS actual,
    CASE kind
        WHEN 'close' THEN base[i % len(ts) + 1] + change
        WHEN 'return' THEN base[i % len(ts) + 1] * (1 + change)
        WHEN 'log_return' THEN base[i % len(ts) + 1] * exp(change)
    END AS predicted_close
FROM (
    SELECT
        run_id, symbol, fold, candidate, kind, ts, horizons, base, actual,
        unnest(change)::DOUBLE AS change, unnest(range(len(change))) AS i
    FROM _predictions JOIN _rows USING (run_id, fold, symbol)
);

CREATE VIEW coefficients AS
SELECT
    run_id, symbol, fold, candidate,
    horizons[i // len(features) + 1] AS horizon,
    features[i % len(features) + 1] AS feature,
    weight_kind AS kind, weight AS "value"
FROM (
    SELECT
        run_id, symbol, fold, candidate, weight_kind, horizons, features,
        unnest(weights)::DOUBLE AS weight, unnest(range(len(weights))) AS i
    FROM _predictions
    JOIN _rows USING (run_id, fold, symbol)
    JOIN _candidates USING (run_id, candidate)
)
WHERE NOT isnan(weight);

CREATE VIEW selected_lags AS
SELECT
    run_id, symbol, fold, unnest(selected_by) AS model,
    unnest(selected_lag) AS lag, unnest(selected) AS feature
FROM _rows;
