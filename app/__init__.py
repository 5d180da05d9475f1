"""Nightly walk-forward backtests of forecasting models."""
