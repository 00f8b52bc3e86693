"""A disturbed pass through an encoder: what dropout and every augmentation come down to."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from torch import Tensor

    from recsys_core.training.sparse_ops import Graph

Change = Callable[["Tensor"], "Tensor"]


@dataclass(frozen=True)
class View:
    """What is left at None stays as it is."""

    graph: "Graph | None" = None
    sequence: Callable[[np.ndarray], np.ndarray] | None = None
    inputs: Change | None = None
    """Applied to the table of embeddings."""
    hidden: Change | None = None
    """Applied to the output of every layer."""
    layers: Callable[[int], np.ndarray] | None = None
    """Which of so many layers take part."""


INTACT = View()


def beside(vectors: "Tensor", array: np.ndarray) -> "Tensor":
    """The array on the same device. Torch loads late, so that augmentations can be listed without it."""
    import torch

    return torch.as_tensor(array, device=vectors.device)


def drop_entries(vectors: "Tensor", rate: float, rng: np.random.Generator, rescale: bool = True) -> "Tensor":
    """Dropout in steps of 1/256: one random byte for each entry is several times faster than torch's own."""
    edge, size = min(round(rate * 256), 255), vectors.numel()
    kept = rng.bit_generator.random_raw(size // 8 + 1).view(np.uint8)[:size].reshape(vectors.shape) >= edge
    return vectors * beside(vectors, kept * np.float32(256 / (256 - edge) if rescale else 1))
