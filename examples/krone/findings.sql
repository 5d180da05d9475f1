-- Each model's best, with R² over all test months. K-fold flatters the regression, yet naive wins.
SELECT experiment, candidate, r2, skill
FROM latest_leaderboard
WHERE model <> 'drift'
QUALIFY row_number() OVER (PARTITION BY experiment, model ORDER BY rank) = 1
ORDER BY experiment, rank;

-- Correlation of the rate with gas exports some months earlier
SELECT lag, round(corr(rate, gas), 3) AS correlation
FROM (
    SELECT lag, extra['PerEURO'] AS rate,
        lag(extra['ExpNatGas'], lag) OVER (PARTITION BY lag ORDER BY ts) AS gas
    FROM bars, (SELECT unnest([0, 5, 10, 15]) AS lag)
    WHERE dataset = 'krone'
)
GROUP BY lag
ORDER BY lag;

-- The same at a lag of 10, in a sliding window of 45 months
SELECT ts, round(corr(rate, gas) OVER months, 3) AS correlation
FROM (
    SELECT ts, extra['PerEURO'] AS rate, lag(extra['ExpNatGas'], 10) OVER (ORDER BY ts) AS gas
    FROM bars
    WHERE dataset = 'krone'
)
WINDOW months AS (ORDER BY ts ROWS 44 PRECEDING)
QUALIFY count(gas) OVER months = 45 AND month(ts) = 1
ORDER BY ts;
