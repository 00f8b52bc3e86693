"""The candidate tower of `two-stage`."""

import numpy as np
import torch
from torch import nn

from recsys_core.models.encoder_network import EncoderNetwork
from recsys_core.training.softmax import softmax_loss

_LENGTH = 50
_EXAMPLES_PER_USER = 4
_LOOK_AHEAD = 10


class TowerNetwork(EncoderNetwork):
    least_history = 2

    def __init__(self, n_items: int, width: int, is_ordered: bool) -> None:
        super().__init__()
        self.is_ordered = is_ordered
        self.watched = nn.EmbeddingBag(n_items, width, mode="mean")
        self.tower = nn.Sequential(
            nn.LayerNorm(width), nn.Dropout(0.3), nn.Linear(width, 4 * width), nn.ReLU(), nn.Linear(4 * width, width)
        )
        self.outputs = nn.Parameter(0.02 * torch.randn(n_items, width))
        nn.init.normal_(self.watched.weight, std=0.02)

    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor:
        """Every user gives as many examples: what came before a cut, and an item from soon after it."""
        inputs, answers = [], []
        for history in histories * _EXAMPLES_PER_USER:
            history = history if self.is_ordered else rng.permutation(history)
            cut = rng.integers(1, len(history)) if self.is_ordered else len(history) - 1
            inputs.append(history[:cut])
            answers.append(history[rng.integers(cut, min(cut + _LOOK_AHEAD, len(history)))])
        if not inputs:
            return self.outputs.sum() * 0
        return softmax_loss(self.encode(inputs), self.outputs, np.array(answers))

    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        latest = [history[-_LENGTH:] for history in histories] if self.is_ordered else histories
        starts = np.cumsum([0, *map(len, latest[:-1])])
        return self.tower(self.watched(self.indices(np.concatenate(latest)), self.indices(starts)))

    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.outputs, torch.zeros(len(self.outputs))
