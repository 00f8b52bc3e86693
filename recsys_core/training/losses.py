"""Losses, each a mean over its batch."""

import numpy as np
import torch
from torch.nn import functional

from recsys_core.training.softmax import softmax_loss


def mean(values: torch.Tensor) -> torch.Tensor:
    """0 for an empty batch."""
    return values.sum() / max(len(values), 1)


def bpr_loss(margins: torch.Tensor) -> torch.Tensor:
    return mean(functional.softplus(-margins))


def info_nce(
    anchors: torch.Tensor, candidates: torch.Tensor, temperature: float, answers: np.ndarray | None = None
) -> torch.Tensor:
    """By cosine, each anchor should pick out its answer, or else its own row. Candidates must be distinct entities."""
    anchors, candidates = functional.normalize(anchors, dim=1), functional.normalize(candidates, dim=1)
    return softmax_loss(anchors / temperature, candidates, np.arange(len(anchors)) if answers is None else answers)


def jensen_shannon(right: torch.Tensor, wrong: torch.Tensor) -> torch.Tensor:
    """On the scores of positive and of negative pairs."""
    return bpr_loss(right) + bpr_loss(-wrong)


def uniformity(units: torch.Tensor) -> torch.Tensor:
    """ln mean exp(-2 squared distance) between unit vectors. Pairing the two halves costs a quarter."""
    first, second = units.tensor_split(2)
    if not len(second):
        return units.sum() * 0
    return torch.addmm(units.new_tensor(-4), first, second.T, alpha=4).exp().mean().log()
