"""Sparse operations with gradients, written out because torch's own are slow or copy too much."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from recsys_core.kernels import add_scaled, kernel, prefetch
from recsys_core.parallel import THREADS, blocks, spread
from recsys_core.training.loop import device

_AHEAD = 6


def _on_device(matrix: sparse.csr_array, where: torch.device) -> list[torch.Tensor]:
    parts = (matrix.indices, np.int32), (matrix.indptr[:-1], np.int32), (matrix.data, np.float32)
    return [torch.as_tensor(array.astype(kind, copy=False), device=where) for array, kind in parts]


def _product(matrix: list[torch.Tensor], table: torch.Tensor) -> torch.Tensor:
    """Summing bags of embeddings is torch's fastest sparse product by far."""
    return functional.embedding_bag(matrix[0], table.contiguous(), matrix[1], mode="sum", per_sample_weights=matrix[2])


class Graph:
    """The users-then-items adjacency, scaled by D^(-1/2) on both sides. An isolated node has a zero row."""

    def __init__(self, pairs: sparse.csr_array) -> None:
        user_scale, item_scale = (np.maximum(pairs.sum(axis=axis), 1e-12) ** -0.5 for axis in (1, 0))
        weights = pairs.data * np.repeat(user_scale, np.diff(pairs.indptr)) * item_scale[pairs.indices]
        scaled = sparse.csr_array((weights.astype(np.float32), pairs.indices, pairs.indptr), shape=pairs.shape)
        by_item = scaled.T.tocsr()
        starts = np.concatenate([scaled.indptr, by_item.indptr[1:] + scaled.nnz])
        neighbours = np.concatenate([scaled.indices + pairs.shape[0], by_item.indices])
        adjacency = sparse.csr_array(
            (np.concatenate([scaled.data, by_item.data]), neighbours, starts), [sum(pairs.shape)] * 2
        )
        self.pairs, self.edges = pairs, _on_device(adjacency, device())

    def propagate(self, vectors: torch.Tensor, layer_weights: Sequence[float] = (0, 1)) -> torch.Tensor:
        """The sum over l of `layer_weights[l]` times the vectors after l hops."""
        return _Propagation.apply(vectors, self, layer_weights)

    def weighted_hops(self, vectors: torch.Tensor, layer_weights: Sequence[float]) -> torch.Tensor:
        """By Horner's rule, so that no layer is stored."""
        vectors = vectors.detach()
        total = vectors if layer_weights[-1] == 1 else vectors * layer_weights[-1]
        for weight in reversed(layer_weights[:-1]):
            total = _product(self.edges, total)
            total = total.add_(vectors, alpha=weight) if weight else total
        return total


class _Propagation(torch.autograd.Function):
    """The graph is symmetric, so the gradient is one more propagation."""

    @staticmethod
    def forward(context: Any, vectors: torch.Tensor, graph: Graph, layer_weights: Sequence[float]) -> torch.Tensor:
        context.graph, context.layer_weights = graph, layer_weights
        return graph.weighted_hops(vectors, layer_weights)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.graph.weighted_hops(gradients[0], context.layer_weights), None, None


def sparse_times(matrix: sparse.csr_array, table: torch.Tensor) -> torch.Tensor:
    return _SparseProduct.apply(table, matrix)


class _SparseProduct(torch.autograd.Function):
    """The gradient is a product with the transpose. Torch's own would sort every entry."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor, matrix: sparse.csr_array) -> torch.Tensor:
        context.matrix = matrix
        return _product(_on_device(matrix, table.device), table.detach())

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        return _product(_on_device(context.matrix.T.tocsr(), gradients[0].device), gradients[0]), None


def squared_lengths(table: torch.Tensor) -> torch.Tensor:
    return _SquaredLengths.apply(table)


class _SquaredLengths(torch.autograd.Function):
    """Squaring and summing would pass over the whole table six times."""

    @staticmethod
    def forward(context: Any, table: torch.Tensor) -> torch.Tensor:
        context.save_for_backward(table)
        return table.norm(dim=1).square()

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        return context.saved_tensors[0] * (2 * gradients[0][:, None])


def margins(vectors: torch.Tensor, triples: np.ndarray) -> torch.Tensor:
    """For rows (user, positive, negative) of `vectors`: the positive's score minus the negative's."""
    if vectors.device.type == "cpu":
        return _Margins.apply(vectors, triples)
    user, positive, negative = vectors[torch.as_tensor(triples, device=vectors.device)]
    return (user * (positive - negative)).sum(dim=1)


class _Margins(torch.autograd.Function):
    """Gathering would copy three vectors for each of many thousands of triples."""

    @staticmethod
    def forward(context: Any, vectors: torch.Tensor, triples: np.ndarray) -> torch.Tensor:
        context.arrays = (vectors.detach().contiguous().numpy(), triples)
        result = np.empty(triples.shape[1], dtype=np.float32)
        ranges = blocks(len(result), len(result) // THREADS + 1)
        spread(lambda part: _margins(part.start, part.stop, *context.arrays, result), ranges)
        return torch.from_numpy(result)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None]:
        vectors, triples = context.arrays
        result, slopes = torch.zeros(vectors.shape), gradients[0].contiguous().numpy()
        # User rows and item rows never overlap, so two threads add in a fixed order and repeat exactly.
        spread(lambda for_users: _margin_gradient(for_users, vectors, triples, slopes, result.numpy()), (True, False))
        return result, None


@kernel
def _margins(first: int, stop: int, vectors: np.ndarray, triples: np.ndarray, result: np.ndarray) -> None:
    for n in range(first, stop):
        for side in (1, 2):
            prefetch(vectors, triples[side, min(n + _AHEAD, stop - 1)])
        user, positive, negative = vectors[triples[0, n]], vectors[triples[1, n]], vectors[triples[2, n]]
        margin = np.float32(0)
        for d in range(len(user)):
            margin += user[d] * (positive[d] - negative[d])
        result[n] = margin


@kernel
def _margin_gradient(
    for_users: bool, vectors: np.ndarray, triples: np.ndarray, slopes: np.ndarray, result: np.ndarray
) -> None:
    for n in range(len(slopes)):
        user, positive, negative, slope = triples[0, n], triples[1, n], triples[2, n], slopes[n]
        for side in (1, 2):
            prefetch(vectors if for_users else result, triples[side, min(n + _AHEAD, len(slopes) - 1)])
        if slope == 0:
            continue
        if for_users:
            for d in range(vectors.shape[1]):
                result[user, d] += slope * (vectors[positive, d] - vectors[negative, d])
        else:
            add_scaled(result[positive], slope, vectors[user])
            add_scaled(result[negative], -slope, vectors[user])
