"""Nearness by cosine, in the full space."""

import numpy as np


def unit_rows(vectors: np.ndarray) -> np.ndarray:
    """A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(vectors / np.where(lengths > 0, lengths, 1), dtype=np.float32)


def nearest(units: np.ndarray, row: int, n: int, among: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
    """The `n` rows of `units` closest to `row`, which is never its own neighbour, and their cosines."""
    among = np.arange(len(units)) if among is None else among
    cosines = (units @ units[row])[among]
    order = np.argsort(-cosines, kind="stable")
    order = order[(among[order] != row) & (cosines[order] != 0)][:n]
    return among[order], cosines[order]
