"""Prefect flows, and the life of the server that they run on."""
