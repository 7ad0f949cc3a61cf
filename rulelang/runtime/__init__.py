"""Runs a rule base on one case, on tables in memory, on files and on a cluster."""
