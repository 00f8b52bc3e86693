"""Measurements of speed and memory. Run each from the repository root: python -m benchmarks.NAME."""
