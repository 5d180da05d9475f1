SELECT symbol, any_value(horizons) AS horizons, count(skill) > 0 AS scored
FROM _series LEFT JOIN skill_by_symbol USING (symbol)
GROUP BY symbol
ORDER BY any_value(skill) DESC NULLS LAST, symbol
