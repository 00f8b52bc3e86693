"""The LightGCN network. Nodes are the users followed by the items."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import torch

from recsys_core.datasets.interactions import Interactions
from recsys_core.training.context import Context
from recsys_core.training.loop import device
from recsys_core.training.losses import bpr_loss
from recsys_core.training.sampling import draw_triples
from recsys_core.training.sparse_ops import Graph, margins

if TYPE_CHECKING:
    from recsys_core.models.lightgcn import LightGcnSettings

Objective = Callable[[int], torch.Tensor]


@dataclass(frozen=True)
class View:
    """What one pass through the encoder sees."""

    graph: Graph
    perturb: Callable[[torch.Tensor], torch.Tensor] | None = None
    """Applied to the output of every layer."""


class GraphNetwork:
    def __init__(self, data: Interactions, settings: "LightGcnSettings", context: Context) -> None:
        self.data, self.settings, self.rng = data, settings, context.rng()
        self.intact = View(Graph(data.matrix))
        start = self.rng.standard_normal((data.n_users + data.n_items, settings.width), dtype=np.float32) * 0.1
        self.embeddings = torch.tensor(start, device=device(), requires_grad=True)
        share = 1 / (settings.layers + settings.own_vector)
        self.layer_weights = [share * settings.own_vector, *[share] * settings.layers]

    def encode(self, view: View) -> torch.Tensor:
        if view.perturb is None:
            return view.graph.propagate(self.embeddings, self.layer_weights)
        vectors, total = self.embeddings, self.embeddings * self.layer_weights[0]
        for weight in self.layer_weights[1:]:
            vectors = view.perturb(view.graph.propagate(vectors))
            total = total.add_(vectors, alpha=weight)
        return total

    def next_triples(self) -> np.ndarray:
        triples = draw_triples(self.data.matrix, self.settings.batch_size or 0, self.settings.balance, self.rng)
        triples[1:] += self.data.n_users
        return triples

    def ranking_loss(self, triples: np.ndarray) -> torch.Tensor:
        return bpr_loss(margins(self.encode(self.intact), triples)) + self.penalty(triples)

    def penalty(self, triples: np.ndarray) -> torch.Tensor:
        """On layer 0 alone, and on each node as often as the batch holds it."""
        uses = np.bincount(triples.ravel(), minlength=len(self.embeddings)).astype(np.float32)
        weights = torch.as_tensor(uses * (self.settings.l2 / 2 / max(triples.shape[1], 1)), device=device())
        return (weights @ self.embeddings.square()).sum()

    @torch.no_grad()
    def export(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Final user and item vectors, and each item's message to its users."""
        n_users = self.data.n_users
        final = self.encode(self.intact).cpu().numpy()
        messages = self.intact.graph.weighted_hops(self.embeddings, [*self.layer_weights[1:], 0]).cpu().numpy()
        return final[:n_users], final[n_users:], messages[n_users:]
