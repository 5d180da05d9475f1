"""Changes to datasets, by a run or by a command."""
