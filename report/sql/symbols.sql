SELECT symbol, any_value(horizons) AS horizons
FROM _series LEFT JOIN skill_by_symbol USING (symbol)
GROUP BY symbol
ORDER BY any_value(skill) DESC NULLS LAST, symbol
