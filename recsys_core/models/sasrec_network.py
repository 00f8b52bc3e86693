"""SASRec's transformer. Tokens are kept flat, and padded only for attention, since most histories are short."""

from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from recsys_core.models.encoder_network import EncoderNetwork
from recsys_core.training.losses import softmax_loss

if TYPE_CHECKING:
    from recsys_core.models.sasrec import SasRecSettings


class _Block(nn.Module):
    def __init__(self, settings: "SasRecSettings") -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.network = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.norms, self.dropout = (
            nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)]),
            nn.Dropout(settings.dropout or 0),
        )

    def forward(self, tokens: torch.Tensor, slots: torch.Tensor, rows: int, allowed: torch.Tensor) -> torch.Tensor:
        """`slots` places each token in a table of `rows`; `allowed` says which slots of its row each may read."""
        length = allowed.shape[-1]
        padded = tokens.new_zeros(rows * length, 3 * tokens.shape[1]).index_copy(0, slots, self.project(tokens))
        query, key, value = padded.view(rows, length, 3, self.heads, -1).permute(2, 0, 3, 1, 4)
        read = functional.scaled_dot_product_attention(query, key, value, allowed)
        read = read.transpose(1, 2).reshape(rows * length, -1).index_select(0, slots)
        tokens = self.norms[0](tokens + self.dropout(self.merge(read)))
        return self.norms[1](tokens + self.dropout(self.network(tokens)))


class SasRecNetwork(EncoderNetwork):
    least_history = 2

    def __init__(self, n_items: int, settings: "SasRecSettings") -> None:
        super().__init__()
        self.settings = settings
        self.items, self.places = nn.Embedding(n_items, settings.width), nn.Embedding(settings.length, settings.width)
        self.entry = nn.Sequential(nn.LayerNorm(settings.width), nn.Dropout(settings.dropout or 0))
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.layers))
        for layer in self.modules():
            if isinstance(layer, nn.Embedding | nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
            if isinstance(layer, nn.Linear):
                nn.init.zeros_(layer.bias)

    def _states(self, sequences: list[np.ndarray]) -> torch.Tensor:
        """The state after each token of each sequence, in order. Sequences hold at least one token in all."""
        sizes = np.array([len(sequence) for sequence in sequences])
        places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        starts, rows = _pack(sizes, length := int(sizes.max()))
        slots = np.repeat(starts, sizes) + places
        owner = np.full(rows * length, -1)
        owner[slots] = np.repeat(np.arange(len(sizes)), sizes)
        owners = self.indices(owner).view(rows, 1, length)
        allowed = (owners[..., None] == owners[..., None, :]).tril()
        tokens = self.entry(self.items(self.indices(np.concatenate(sequences))) + self.places(self.indices(places)))
        for block in self.blocks:
            tokens = block(tokens, self.indices(slots), rows, allowed)
        return tokens

    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor:
        span = self.settings.length + 1
        starts = [rng.integers(max(len(history) - span, 0) + 1) for history in histories]
        stretches = [
            history[start : start + span] for history, start in zip(histories, starts, strict=True) if len(history) > 1
        ]
        if not stretches:
            return self.items.weight.sum() * 0
        states, answers = (
            self._states([stretch[:-1] for stretch in stretches]),
            np.concatenate([stretch[1:] for stretch in stretches]),
        )
        if not self.settings.negatives:
            return softmax_loss(states, self.items.weight, self.indices(answers))
        sampled = rng.integers(len(self.items.weight), size=self.settings.negatives)
        compared, answers = np.unique(np.append(answers, sampled), return_inverse=True)
        return softmax_loss(states, self.items(self.indices(compared)), self.indices(answers[: len(states)]))

    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        latest = [history[-self.settings.length :] for history in histories]
        sizes = np.array([len(history) for history in latest])
        return self._states(latest)[self.indices(np.cumsum(sizes) - 1)] * self.indices(sizes > 0)[:, None]

    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.items.weight, torch.zeros(len(self.items.weight))


def _pack(sizes: np.ndarray, length: int) -> tuple[np.ndarray, int]:
    """Lay sequences end to end in rows of `length`, longest first. Returns each one's first slot, and the rows."""
    starts, used = np.empty(len(sizes), dtype=np.int64), 0
    for n in np.argsort(-sizes, kind="stable"):
        if used % length + sizes[n] > length:
            used += length - used % length
        starts[n], used = used, used + sizes[n]
    return starts, -(-used // length)
