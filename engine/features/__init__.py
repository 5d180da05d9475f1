"""Columns that a model may know at each bar."""
