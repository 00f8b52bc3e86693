"""The model contract, and one file for each method."""
