"""Finds or starts the Prefect API that a flow reports to."""
