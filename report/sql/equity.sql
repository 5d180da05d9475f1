-- About $most evenly spaced bars, with the first and the last.
SELECT ts, strategy, strategy_before_costs, buy_and_hold, total
FROM (SELECT *, row_number() OVER (ORDER BY ts) AS i, count(*) OVER () AS total FROM equity)
WHERE (i - 1) % ceil(total / $most)::BIGINT = 0 OR i = total
ORDER BY ts
