"""Augmentations of a table of vectors, and of the encoder itself."""

from typing import TYPE_CHECKING

import numpy as np

from recsys_core.models.views import beside, drop_entries
from recsys_core.parallel import blocks
from recsys_core.self_supervision.augmentations.contract import Draw

if TYPE_CHECKING:
    from torch import Tensor

_DIRECTIONS = 512
_MOST_CLUSTERS = 1000
_RECLUSTER_EVERY = 25


def drop_features(vectors: "Tensor", draw: Draw) -> "Tensor":
    return drop_entries(vectors, draw.strength, draw.rng, rescale=False)


def shuffle_rows(vectors: "Tensor", draw: Draw) -> "Tensor":
    rows = np.arange(len(vectors))
    moved = np.flatnonzero(draw.rng.random(len(rows)) < draw.strength)
    rows[moved] = draw.rng.permutation(moved)
    return vectors.index_select(0, beside(vectors, rows))


def mix_rows(vectors: "Tensor", draw: Draw) -> "Tensor":
    others = vectors.index_select(0, beside(vectors, draw.rng.permutation(len(vectors))))
    return vectors.lerp(others, beside(vectors, draw.rng.random((len(vectors), 1), dtype=np.float32)) * draw.strength)


def add_noise(vectors: "Tensor", draw: Draw) -> "Tensor":
    """Move each row by the strength, in a random direction that keeps its signs."""
    # Rows pick from a fresh pool, since drawing a direction for each costs more than a hop.
    pool = beside(vectors, draw.rng.random((_DIRECTIONS, vectors.shape[1]), dtype=np.float32))
    pool *= draw.strength / pool.norm(dim=1, keepdim=True)
    noise = pool.index_select(0, beside(vectors, draw.rng.integers(_DIRECTIONS, size=len(vectors))))
    return noise.copysign_(vectors.detach()).add_(vectors)


def move_to_centroids(vectors: "Tensor", draw: Draw) -> "Tensor":
    centroids, labels = clusters(vectors, draw)
    return vectors.lerp(centroids.index_select(0, labels), draw.strength)


def clusters(vectors: "Tensor", draw: Draw) -> tuple["Tensor", "Tensor"]:
    """Centroids, and each row's. The centroids follow the vectors; who belongs to which is decided now and then."""
    labels = draw.kept("clusters", lambda: _k_means(vectors.detach(), draw.rng), _RECLUSTER_EVERY)
    return _centroids(vectors, labels), labels


def _centroids(vectors: "Tensor", labels: "Tensor") -> "Tensor":
    sizes = labels.bincount()
    return vectors.new_zeros(len(sizes), vectors.shape[1]).index_add(0, labels, vectors) / sizes[:, None]


def _k_means(vectors: "Tensor", rng: np.random.Generator) -> "Tensor":
    """Three rounds from random rows, on the vectors' own device. No cluster is empty."""
    seeds = rng.permutation(len(vectors))[: np.clip(len(vectors) // 10, 1, _MOST_CLUSTERS)]
    centroids, labels = vectors[beside(vectors, seeds)], beside(vectors, np.arange(len(vectors)))
    for _ in range(3):
        offsets = centroids.square().sum(dim=1) / 2
        for rows in blocks(len(vectors), 2048):
            labels[rows] = offsets.addmm(vectors[rows], centroids.T, alpha=-1).argmin(dim=1)
        labels = labels.unique(return_inverse=True)[1]
        centroids = _centroids(vectors, labels)
    return labels


def mask_neurons(outputs: "Tensor", draw: Draw) -> "Tensor":
    return drop_entries(outputs, draw.strength, draw.rng)


def drop_layers(n_layers: int, draw: Draw) -> np.ndarray:
    return draw.rng.random(n_layers) >= draw.strength
