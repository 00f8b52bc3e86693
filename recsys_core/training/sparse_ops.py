"""Sparse operations with gradients. On a CPU they are numba kernels, which are faster than torch's own."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse

from recsys_core.kernels import add_scaled, kernel
from recsys_core.parallel import THREADS, balanced_rows, blocks, spread


class Graph:
    """The users-then-items adjacency, scaled by D^(-1/2) on both sides. An isolated node has a zero row."""

    def __init__(self, pairs: sparse.csr_array) -> None:
        user_scale, item_scale = (np.maximum(pairs.sum(axis=axis), 1e-12) ** -0.5 for axis in (1, 0))
        weights = pairs.data * np.repeat(user_scale, np.diff(pairs.indptr)) * item_scale[pairs.indices]
        scaled = sparse.csr_array((weights.astype(np.float32), pairs.indices, pairs.indptr), shape=pairs.shape)
        by_item = scaled.T.tocsr()
        self.starts = np.concatenate([scaled.indptr, by_item.indptr[1:] + scaled.nnz]).astype(np.int32)
        self.neighbours = np.concatenate([scaled.indices + pairs.shape[0], by_item.indices]).astype(np.int32)
        self.weights = np.concatenate([scaled.data, by_item.data])
        self.row_ranges = balanced_rows(self.starts)

    def propagate(self, vectors: torch.Tensor, layer_weights: Sequence[float] = (0, 1)) -> torch.Tensor:
        """The sum over l of `layer_weights[l]` times the vectors after l hops."""
        return _Propagation.apply(vectors, self, layer_weights)

    def weighted_hops(self, vectors: torch.Tensor, layer_weights: Sequence[float]) -> torch.Tensor:
        """By Horner's rule, so that no layer is stored and each hop is one pass over memory."""
        vectors = vectors.detach().contiguous()
        total, scale = vectors, layer_weights[-1]
        for weight in reversed(layer_weights[:-1]):
            total, scale = self._hop(total, scale, vectors, weight), 1
        return total

    def _hop(self, moved: torch.Tensor, scale: float, base: torch.Tensor, base_scale: float) -> torch.Tensor:
        if moved.device.type != "cpu":
            return (self._on_device @ moved) * scale + base * base_scale
        result = torch.empty(moved.shape)
        graph = (self.starts, self.neighbours, self.weights)
        terms = (moved.numpy(), np.float32(scale), base.numpy(), np.float32(base_scale))
        spread(lambda rows: _hop_rows(rows.start, rows.stop, *graph, *terms, result.numpy()), self.row_ranges)
        return result

    @cached_property
    def _on_device(self) -> torch.Tensor:
        arrays = [torch.as_tensor(array) for array in (self.starts, self.neighbours, self.weights)]
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            return torch.sparse_csr_tensor(arrays[0], arrays[1], arrays[2], [len(self.starts) - 1] * 2, device="cuda")


class _Propagation(torch.autograd.Function):
    """The graph is symmetric, so the gradient is one more propagation."""

    @staticmethod
    def forward(context: Any, vectors: torch.Tensor, graph: Graph, layer_weights: Sequence[float]) -> torch.Tensor:
        context.graph, context.layer_weights = graph, layer_weights
        return graph.weighted_hops(vectors, layer_weights)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        return context.graph.weighted_hops(gradients[0], context.layer_weights), None, None


@kernel
def _hop_rows(
    first: int,
    stop: int,
    starts: np.ndarray,
    neighbours: np.ndarray,
    weights: np.ndarray,
    vectors: np.ndarray,
    scale: np.float32,
    base: np.ndarray,
    base_scale: np.float32,
    result: np.ndarray,
) -> None:
    total = np.zeros(vectors.shape[1], dtype=np.float32)
    for row in range(first, stop):
        entry, end = starts[row], starts[row + 1]
        # Four neighbours at a time, so that the sum is loaded and stored a quarter as often.
        while entry + 4 <= end:
            a, b = vectors[neighbours[entry]], vectors[neighbours[entry + 1]]
            c, d = vectors[neighbours[entry + 2]], vectors[neighbours[entry + 3]]
            wa, wb, wc, wd = weights[entry], weights[entry + 1], weights[entry + 2], weights[entry + 3]
            for n in range(len(total)):
                total[n] += wa * a[n] + wb * b[n] + wc * c[n] + wd * d[n]
            entry += 4
        for last in range(entry, end):
            add_scaled(total, weights[last], vectors[neighbours[last]])
        for n in range(len(total)):
            result[row, n] = scale * total[n] + base_scale * base[row, n]
            total[n] = 0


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
        user, positive, negative = triples[0, n], triples[1, n], triples[2, n]
        if for_users:
            add_scaled(result[user], slopes[n], vectors[positive])
            add_scaled(result[user], -slopes[n], vectors[negative])
        else:
            add_scaled(result[positive], slopes[n], vectors[user])
            add_scaled(result[negative], -slopes[n], vectors[user])
