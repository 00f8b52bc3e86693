"""Losses, each a mean over its batch."""

from typing import Any

import torch
from torch.nn import functional

_CHUNK_ROWS = 256


def bpr_loss(margins: torch.Tensor) -> torch.Tensor:
    return functional.softplus(-margins).sum() / max(len(margins), 1)


def info_nce(first: torch.Tensor, second: torch.Tensor, temperature: float) -> torch.Tensor:
    """Row n of `first` should pick out row n of `second`, by cosine. The rows must be distinct entities."""
    first, second = functional.normalize(first, dim=1), functional.normalize(second, dim=1)
    return softmax_loss(first / temperature, second, torch.arange(len(first), device=first.device))


def softmax_loss(queries: torch.Tensor, keys: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
    """Cross-entropy of `queries @ keys.T` against `answers`."""
    return _SoftmaxLoss.apply(queries, keys, answers)


class _SoftmaxLoss(torch.autograd.Function):
    """Takes loss and gradient chunk by chunk, so the logits stay in cache and are never stored whole."""

    @staticmethod
    def forward(context: Any, queries: torch.Tensor, keys: torch.Tensor, answers: torch.Tensor) -> torch.Tensor:
        loss, for_queries, for_keys = queries.new_zeros(()), torch.empty_like(queries), torch.zeros_like(keys)
        for start in range(0, len(queries), _CHUNK_ROWS):
            rows = slice(start, start + _CHUNK_ROWS)
            slopes = torch.softmax(queries[rows] @ keys.T, dim=1)
            right = (torch.arange(len(slopes), device=slopes.device), answers[rows])
            loss -= slopes[right].clamp_min(1e-30).log().sum()
            slopes[right] -= 1
            torch.mm(slopes, keys, out=for_queries[rows])
            for_keys.addmm_(slopes.T, queries[rows])
        context.gradients, context.rows = (for_queries, for_keys), max(len(queries), 1)
        return loss / context.rows

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor, None]:
        scale = gradients[0] / context.rows
        return context.gradients[0] * scale, context.gradients[1] * scale, None
