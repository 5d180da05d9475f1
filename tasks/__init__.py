"""One Prefect task for each step of a run, and what only those steps use."""
