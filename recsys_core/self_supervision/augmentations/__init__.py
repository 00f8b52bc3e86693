"""Augmentations: each makes one random view of a sequence, a graph, a table of vectors or the encoder itself."""
