"""What is forecast, and what forecasts are scored against."""
