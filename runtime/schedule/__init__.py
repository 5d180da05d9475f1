"""`walkfold serve`: the deployments, and the runs that come due."""
