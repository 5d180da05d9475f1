"""Folds in time."""
