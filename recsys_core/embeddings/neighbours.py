"""Nearness in the full space: by cosine, or by distance for a metric model.

Vectors are first placed so that plain distance gives the right order in both geometries.
"""

import numpy as np


def place(vectors: np.ndarray, geometry: str = "cosine") -> np.ndarray:
    """On the unit sphere for cosine. A zero vector stays zero, and counts as not placed."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.asarray(
        vectors / np.where(lengths > 0, lengths, 1) if geometry == "cosine" else vectors, dtype=np.float32
    )


def blended_halves(vectors: np.ndarray, blend: float) -> np.ndarray:
    """For vectors of two unit halves: scaled so that a cosine is the blend of the halves' cosines."""
    return vectors * np.repeat(np.sqrt([1 - blend, blend], dtype=np.float32), vectors.shape[1] // 2)


def by_nearness(points: np.ndarray, point: np.ndarray, geometry: str = "cosine") -> tuple[np.ndarray, np.ndarray]:
    """All rows of `points`, nearest first, and their cosines or distances."""
    values = points @ point if geometry == "cosine" else np.linalg.norm(points - point, axis=1)
    order = np.argsort(-values if geometry == "cosine" else values, kind="stable")
    return order, values[order]


def nearest(
    points: np.ndarray, row: int, n: int, geometry: str = "cosine", among: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The `n` placed rows nearest to `row`, which is never its own neighbour, and their cosines or distances."""
    among = np.flatnonzero(points.any(axis=1)) if among is None else among
    among = among[(among != row) & points[row].any()]
    order, values = by_nearness(points[among], points[row], geometry)
    return among[order[:n]], values[:n]
