"""The LightGCN network. Nodes are the users followed by the items."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import TYPE_CHECKING

import numpy as np
import torch

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.views import INTACT, View
from recsys_core.training.context import Context
from recsys_core.training.loop import device
from recsys_core.training.losses import bpr_loss
from recsys_core.training.sampling import draw_triples
from recsys_core.training.sparse_ops import Graph, margins, squared_lengths

if TYPE_CHECKING:
    from recsys_core.models.lightgcn import LightGcnSettings


class GraphNetwork:
    def __init__(self, data: Interactions, settings: "LightGcnSettings", context: Context) -> None:
        self.data, self.settings, self.rng = data, settings, context.rng()
        self.graph = Graph(data.matrix)
        start = self.rng.standard_normal((data.n_users + data.n_items, settings.width), dtype=np.float32) * 0.1
        self.embeddings = torch.tensor(start, device=device(), requires_grad=True)
        share = 1 / (settings.layers + settings.own_vector)
        self.layer_weights = [share * settings.own_vector, *[share] * settings.layers]
        self.item_head: Callable[[torch.Tensor], torch.Tensor] | None = None
        """Applied to the final item vectors, by a recipe that scores with more than a dot product."""

    def encode(self, view: View = INTACT) -> torch.Tensor:
        if view.hidden:
            return self.encode_with_first_layer(view)[0]
        graph, inputs, weights = self._seen(view)
        return graph.propagate(inputs, weights)

    def encode_with_first_layer(self, view: View) -> tuple[torch.Tensor, torch.Tensor]:
        graph, vectors, weights = self._seen(view)
        layers = [vectors]
        for _ in weights[1:]:
            vectors = graph.propagate(layers[-1])
            layers.append(view.hidden(vectors) if view.hidden else vectors)
        # The layers that count have equal shares, so one scaling serves all, forwards and backwards.
        first, *others = (layer for layer, weight in zip(layers, weights, strict=True) if weight)
        return reduce(iadd, others, first.clone()).mul_(max(weights)), layers[1]

    def _seen(self, view: View) -> tuple[Graph, torch.Tensor, list[float]]:
        """The graph, the layer-0 vectors and each layer's share of the mean."""
        weights = self.layer_weights
        if view.layers and (kept := np.array(weights) * np.append(True, view.layers(len(weights) - 1))).any():
            weights = (kept / kept.sum()).tolist()
        return view.graph or self.graph, view.inputs(self.embeddings) if view.inputs else self.embeddings, weights

    def next_triples(self) -> np.ndarray:
        triples = draw_triples(self.data.matrix, self.settings.batch_size or 0, self.settings.balance, self.rng)
        triples[1:] += self.data.n_users
        return triples

    def ranking_loss(self, triples: np.ndarray, vectors: torch.Tensor | None = None) -> torch.Tensor:
        return bpr_loss(margins(self.encode() if vectors is None else vectors, triples)) + self.penalty(triples)

    def penalty(self, triples: np.ndarray) -> torch.Tensor:
        """On layer 0 alone, and on each node as often as the batch holds it."""
        uses = np.bincount(triples.ravel(), minlength=len(self.embeddings)).astype(np.float32)
        weights = torch.as_tensor(uses * (self.settings.l2 / 2 / max(triples.shape[1], 1)), device=device())
        return weights @ squared_lengths(self.embeddings)

    @torch.no_grad()
    def export(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Final user and item vectors, and each item's message to its users."""
        n_users = self.data.n_users
        users, items = self.encode().split(list(self.data.shape))
        items = self.item_head(items) if self.item_head else items
        messages = self.graph.weighted_hops(self.embeddings, [*self.layer_weights[1:], 0]).cpu().numpy()
        return users.cpu().numpy(), items.cpu().numpy(), messages[n_users:]
