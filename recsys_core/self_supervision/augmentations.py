"""Augmentations of the training graph. Each makes one random view at a given strength."""

from collections.abc import Callable

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from recsys_core.datasets.interactions import row_of_entries
from recsys_core.models.graph_network import GraphNetwork, View
from recsys_core.training.loop import torch_generator
from recsys_core.training.sparse_ops import Graph

_DIRECTIONS = 1024


def drop_edges(pairs: sparse.csr_array, rate: float, rng: np.random.Generator) -> sparse.csr_array:
    return _keep_entries(pairs, rng.random(pairs.nnz, dtype=np.float32) >= rate)


def drop_nodes(pairs: sparse.csr_array, rate: float, rng: np.random.Generator) -> sparse.csr_array:
    users, items = (rng.random(n) >= rate for n in pairs.shape)
    return _keep_entries(pairs, users[row_of_entries(pairs)] & items[pairs.indices])


def _keep_entries(pairs: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    starts = np.append(np.int32(0), np.cumsum(kept, dtype=np.int32))[pairs.indptr]
    return sparse.csr_array((pairs.data[kept], pairs.indices[kept], starts), shape=pairs.shape)


def add_noise(vectors: torch.Tensor, length: float, generator: torch.Generator) -> torch.Tensor:
    """Move each row by `length`, in a random direction that keeps its signs."""
    # Rows pick from a fresh pool, since drawing a direction for each costs more than the propagation itself.
    pool = torch.rand((_DIRECTIONS, vectors.shape[1]), generator=generator, device=vectors.device)
    picks = torch.randint(_DIRECTIONS, (len(vectors),), generator=generator, device=vectors.device)
    noise = (functional.normalize(pool, dim=1) * length).index_select(0, picks)
    return vectors + noise.copysign_(vectors.detach())


Augmentation = Callable[[GraphNetwork, float, np.random.Generator], View]


def _structural(change: Callable[[sparse.csr_array, float, np.random.Generator], sparse.csr_array]) -> Augmentation:
    return lambda network, rate, rng: View(Graph(change(network.data.matrix, rate, rng)))


def _noisy_view(network: GraphNetwork, length: float, rng: np.random.Generator) -> View:
    generator = torch_generator(rng)
    return View(network.intact.graph, lambda vectors: add_noise(vectors, length, generator))


AUGMENTATIONS: dict[str, Augmentation] = {
    "none": lambda network, strength, rng: network.intact,
    "edge-dropout": _structural(drop_edges),
    "node-dropout": _structural(drop_nodes),
    "noise": _noisy_view,
}
