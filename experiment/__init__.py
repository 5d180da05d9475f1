"""The experiment file, its candidates, and users' code with its fingerprints."""
