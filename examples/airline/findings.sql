-- The optimum is flat, and every point of the grid beats the baselines
SELECT rank, candidate, mape, mape_std FROM latest_leaderboard ORDER BY rank;
