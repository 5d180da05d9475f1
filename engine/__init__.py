"""Targets, features, folds, models and statistics: arrays in, arrays out."""
