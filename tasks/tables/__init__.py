"""The tables that the steps write."""
