"""Stored datasets and runs, and the jobs that make them."""
