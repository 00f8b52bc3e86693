"""SASRec's transformer. Tokens are kept flat, and padded only for attention, since most histories are short."""

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from recsys_core.models.encoder_network import EncoderNetwork
from recsys_core.models.views import INTACT, Change, View, drop_entries
from recsys_core.training.softmax import sampled_softmax_loss

if TYPE_CHECKING:
    from recsys_core.models.sasrec import SasRecSettings


class _Block(nn.Module):
    def __init__(self, settings: "SasRecSettings") -> None:
        super().__init__()
        width, self.heads = settings.width, settings.heads
        self.project, self.merge = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.network = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.norms = nn.ModuleList([nn.LayerNorm(width), nn.LayerNorm(width)])

    def forward(
        self, tokens: torch.Tensor, packing: "_Packing", wanted: torch.Tensor | None, dropout: Change, feeds: bool
    ) -> torch.Tensor:
        """The new states of the `wanted` tokens, or of all. Unless it `feeds`, it skips its feed-forward layer."""
        slots, (rows, _, length, _) = packing.slots, packing.allowed.shape
        padded = tokens.new_zeros(rows * length, 3 * tokens.shape[1]).index_copy_(0, slots, self.project(tokens))
        query, key, value = (part.transpose(1, 2) for part in padded.view(rows, length, 3, self.heads, -1).unbind(2))
        read = functional.scaled_dot_product_attention(query, key, value, packing.allowed)
        if wanted is not None:
            tokens, slots = tokens.index_select(0, wanted), slots[wanted]
        read = read.transpose(1, 2).reshape(rows * length, -1).index_select(0, slots)
        tokens = self.norms[0](tokens + dropout(self.merge(read)))
        return self.norms[1](tokens + dropout(self.network(tokens)) if feeds else tokens)


class _Packing(NamedTuple):
    places: torch.Tensor
    """Of each token in its sequence."""
    slots: torch.Tensor
    """Of each token in a table whose rows each hold several sequences."""
    allowed: torch.Tensor
    """Which slots of its row each slot may read."""


class SasRecNetwork(EncoderNetwork):
    least_history = 2

    def __init__(self, popularity: np.ndarray, settings: "SasRecSettings") -> None:
        super().__init__()
        n_items = len(popularity)
        self.settings, self.mask_token = settings, n_items
        self.fills_in = False
        """Read both ways, and predict at a mask token put after the history, as BERT4Rec does."""
        self.items, self.places = nn.Embedding(n_items, settings.width), nn.Embedding(settings.length, settings.width)
        self.entry = nn.Sequential(nn.LayerNorm(settings.width))
        self.blocks = nn.ModuleList(_Block(settings) for _ in range(settings.layers))
        # Starting at popularity spares the network the long plateau on which it would learn just that.
        self.bias = nn.Parameter(torch.tensor(np.log(popularity.clip(1) / popularity.mean()), dtype=torch.float32))
        for layer in self.modules():
            if isinstance(layer, nn.Embedding | nn.Linear):
                nn.init.normal_(layer.weight, std=0.02)
            if isinstance(layer, nn.Linear):
                nn.init.zeros_(layer.bias)

    def states(
        self, sequences: list[np.ndarray], view: View = INTACT, wanted: np.ndarray | None = None, causal: bool = True
    ) -> torch.Tensor:
        """The state at each token of each sequence, in order, or at the `wanted` ones. There must be some token."""
        items, packing = self.indices(np.concatenate(sequences)), self._packing(sequences, causal)
        table = view.inputs(self.items.weight) if view.inputs else self.items.weight
        # The mask token is a vector of zeros, so it needs no row and can never be recommended.
        tokens = table.index_select(0, items.clamp(max=len(table) - 1)) * (items != self.mask_token)[:, None]
        dropout = view.hidden or nn.Identity()
        tokens = dropout(self.entry(tokens + self.places(packing.places)))
        feeds = view.layers(len(self.blocks)) if view.layers else [True] * len(self.blocks)
        for n, block in enumerate(self.blocks):
            only = self.indices(wanted) if wanted is not None and block is self.blocks[-1] else None
            tokens = block(tokens, packing, only, dropout, feeds[n])
        return tokens

    def _packing(self, sequences: list[np.ndarray], causal: bool) -> _Packing:
        sizes = np.array([len(sequence) for sequence in sequences])
        places = np.arange(sizes.sum()) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        starts, rows = _pack(sizes, length := int(sizes.max()))
        slots = np.repeat(starts, sizes) + places
        owner = np.full((rows, 1, length), -1, dtype=np.int32)
        owner.flat[slots] = np.repeat(np.arange(len(sizes)), sizes)
        allowed = (owner[..., None] == owner[..., None, :]) & (np.tri(length, dtype=bool) | (not causal))
        return _Packing(
            self.indices(places), self.indices(slots), torch.as_tensor(allowed, device=self.places.weight.device)
        )

    def stretches(self, histories: list[np.ndarray], rng: np.random.Generator, extra: int = 0) -> list[np.ndarray]:
        """A random part of each history: as many items as the network reads, and `extra` more."""
        span = self.settings.length + extra
        starts = rng.integers([max(len(history) - span, 0) + 1 for history in histories])
        return [history[start : start + span] for history, start in zip(histories, starts, strict=True)]

    def with_dropout(self, rng: np.random.Generator) -> View:
        return View(hidden=partial(drop_entries, rate=self.settings.dropout or 0, rng=rng))

    def loss(self, histories: list[np.ndarray], step: int, rng: np.random.Generator) -> torch.Tensor:
        if not histories:
            return self.items.weight.sum() * 0
        stretches = self.stretches(histories, rng, extra=1)
        states = self.states([stretch[:-1] for stretch in stretches], self.with_dropout(rng))
        return self.item_loss(states, np.concatenate([stretch[1:] for stretch in stretches]), rng)

    def item_loss(self, states: torch.Tensor, answers: np.ndarray, rng: np.random.Generator) -> torch.Tensor:
        return sampled_softmax_loss(states, self.items.weight, answers, self.bias, self.settings.negatives or 0, rng)

    def last_states(self, sequences: list[np.ndarray], view: View = INTACT, causal: bool = True) -> torch.Tensor:
        latest = [sequence[-self.settings.length :] for sequence in sequences]
        sizes = np.array([len(sequence) for sequence in latest])
        return self.states(latest, view, (np.cumsum(sizes) - 1).clip(0), causal) * self.indices(sizes > 0)[:, None]

    def encode(self, histories: list[np.ndarray]) -> torch.Tensor:
        if self.fills_in:
            return self.last_states([np.append(history, self.mask_token) for history in histories], causal=False)
        return self.last_states(histories)

    def output_layer(self) -> tuple[torch.Tensor, torch.Tensor]:
        return self.items.weight, self.bias


def _pack(sizes: np.ndarray, length: int) -> tuple[np.ndarray, int]:
    """Lay sequences end to end in rows of `length`, longest first. Returns each one's first slot, and the rows."""
    starts, used = np.empty(len(sizes), dtype=np.int64), 0
    for n in np.argsort(-sizes, kind="stable"):
        if used % length + sizes[n] > length:
            used += length - used % length
        starts[n], used = used, used + sizes[n]
    return starts, -(-used // length)
