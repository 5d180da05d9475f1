-- Skill is not among them: it weighs symbols, as engine/stats/skill.py says.
avg(mse) AS mse, avg(rmse) AS rmse, avg(mae) AS mae, avg(mape) AS mape,
avg(r2) AS r2, avg(ic) AS ic, avg(hit_rate) AS hit_rate
