"""How vectors lie on the sphere: what contrastive losses are said to improve."""

import numpy as np
from scipy import sparse

from recsys_core.embeddings.neighbours import place
from recsys_core.evaluation.exposure import evenly_spaced

_SAMPLE = 1_000


def alignment(users: np.ndarray, items: np.ndarray, pairs: sparse.csr_array) -> float:
    """The mean squared distance within known pairs, on the unit sphere: 0 at best, and 4 at worst."""
    entries = evenly_spaced(pairs.nnz, 5 * _SAMPLE)
    rows = np.searchsorted(pairs.indptr, entries, side="right") - 1
    return float(((place(users[rows]) - place(items[pairs.indices[entries]])) ** 2).sum(axis=1).mean())


def uniformity(vectors: np.ndarray) -> float:
    """0 when all point one way, and near -4 when they are spread evenly in many dimensions."""
    units = place(vectors[evenly_spaced(len(vectors), _SAMPLE)])
    kernel, n = np.exp(4 * units @ units.T - 4), len(units)
    return float(np.log(max(kernel.sum() - kernel.trace(), 1e-12) / (n * (n - 1)))) if n > 1 else 0.0


def angles(vectors: np.ndarray) -> np.ndarray:
    """Each vector's direction in the plane that holds most of the unit vectors. It is not centred, so a crowd shows."""
    units = place(vectors)
    axes = np.linalg.eigh(units.T @ units)[1][:, ::-1][:, :2]
    plane = np.pad(units @ axes, ((0, 0), (0, 2 - axes.shape[1])))
    plane *= np.where(plane.sum(axis=0) < 0, -1, 1)
    return np.asarray(np.arctan2(plane[:, 1], plane[:, 0]))
