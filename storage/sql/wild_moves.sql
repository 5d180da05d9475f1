-- Among the symbols' folds with wild test rows, how often each winner's error is the greater.
WITH wild AS (
    SELECT symbol, fold, candidate, sse
    FROM _sums JOIN skill_weights USING (symbol, fold, horizon)
    WHERE wild AND fold >= 0 AND horizon = $horizon
)
SELECT
    winner.candidate AS winner, loser.candidate AS loser,
    count(*) AS moves, count(*) FILTER (winner.sse > loser.sse) AS lost
FROM wild AS winner JOIN wild AS loser USING (symbol, fold)
WHERE list_contains($winners, winner.candidate) AND list_contains($losers, loser.candidate)
    AND winner.sse <> loser.sse
GROUP BY ALL
ORDER BY lost / moves DESC, winner, loser
