"""LightGCN and SASRec behind one face, so that most pretext tasks are written once for both."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.graph_network import GraphNetwork
from recsys_core.models.sasrec_network import SasRecNetwork
from recsys_core.models.views import View, beside

_MOST_PAIRS = 16_384


def rows_of(vectors: torch.Tensor, rows: np.ndarray) -> torch.Tensor:
    """Unlike plain indexing, its gradient adds up in a fixed order."""
    return vectors.index_select(0, beside(vectors, rows))


class Backbone(ABC):
    data: Interactions
    settings: Any
    rng: np.random.Generator
    """For the pretext task alone."""
    table: torch.Tensor
    """The embeddings."""
    parameters: list[torch.Tensor]

    @abstractmethod
    def advance(self) -> None:
        """Draw the next batch, and from it the pretext task's sample."""

    @abstractmethod
    def loss(self) -> torch.Tensor:
        """The recommendation loss on the batch."""

    def penalty(self) -> torch.Tensor | float:
        """The part of that loss which is regularisation."""
        return 0.0

    @abstractmethod
    def entities(self, view: View) -> list[torch.Tensor]:
        """The sample's distinct users and its items, or its sequences: a table for each kind."""

    @abstractmethod
    def outputs(self, view: View) -> tuple[torch.Tensor, np.ndarray]:
        """The encoder's output at some nodes or tokens, and the row of `table` that each came from."""

    @abstractmethod
    def pairs(self, view: View) -> tuple[torch.Tensor, torch.Tensor]:
        """Vectors that belong together, in random order: users and their items, or states and their next items."""


class GraphBackbone(Backbone):
    def __init__(self, network: GraphNetwork, settings: Any, rng: np.random.Generator) -> None:
        self.network, self.data, self.settings, self.rng = network, network.data, settings, rng
        self.table, self.parameters = network.embeddings, [network.embeddings]

    def advance(self) -> None:
        self.triples = self.network.next_triples()
        self.encoded: torch.Tensor | None = None
        """A task's pass that the recommendation loss is to use too."""
        size = self.triples.shape[1]
        self.sample = self.triples[:, self.rng.choice(size, min(self.settings.contrast_size, size), replace=False)]
        # A node drawn twice would be its own negative.
        self.nodes = [np.unique(self.sample[0]), np.unique(self.sample[1])]

    def loss(self) -> torch.Tensor:
        return self.network.ranking_loss(self.triples, self.encoded)

    def penalty(self) -> torch.Tensor:
        return self.network.penalty(self.triples)

    def sampled(self, vectors: torch.Tensor) -> list[torch.Tensor]:
        return list(rows_of(vectors, np.concatenate(self.nodes)).split(list(map(len, self.nodes))))

    def entities(self, view: View) -> list[torch.Tensor]:
        return self.sampled(self.network.encode(view))

    def outputs(self, view: View) -> tuple[torch.Tensor, np.ndarray]:
        return torch.cat(self.entities(view)), np.concatenate(self.nodes)

    def pairs(self, view: View) -> tuple[torch.Tensor, torch.Tensor]:
        # The order is the same for every call in a step.
        size = self.triples.shape[1]
        chosen = np.random.default_rng(size).choice(size, min(size, _MOST_PAIRS), replace=False)
        users, items = rows_of(self.network.encode(view), self.triples[:2, chosen].ravel()).tensor_split(2)
        return users, items


class SequenceBackbone(Backbone):
    """Its views pass without SASRec's own dropout, so that an augmentation is the only thing that makes them differ."""

    def __init__(
        self,
        network: SasRecNetwork,
        data: Interactions,
        batches: Iterator[np.ndarray],
        loss_rng: np.random.Generator,
        settings: Any,
        rng: np.random.Generator,
    ) -> None:
        self.network, self.data, self.settings, self.rng = network, data, settings, rng
        self.batches, self.loss_rng = batches, loss_rng
        self.table, self.parameters = network.items.weight, list(network.parameters())

    def advance(self) -> None:
        self.users = next(self.batches)
        self.histories = self.data.sequences(self.users)
        self.sample = self.network.stretches(self.histories[: self.settings.contrast_size], self.rng)

    def loss(self, histories: list[np.ndarray] | None = None) -> torch.Tensor:
        return self.network.loss(histories or self.histories, 0, self.loss_rng)

    def seen(self, sequences: list[np.ndarray], view: View) -> list[np.ndarray]:
        return [view.sequence(items)[-self.settings.length :] for items in sequences] if view.sequence else sequences

    def whole(self, sequences: list[np.ndarray], view: View) -> torch.Tensor:
        return self.network.last_states(self.seen(sequences, view), view)

    def entities(self, view: View) -> list[torch.Tensor]:
        return [self.whole(self.sample, view)]

    def outputs(self, view: View) -> tuple[torch.Tensor, np.ndarray]:
        return self.network.states(self.sample, view), np.concatenate(self.sample)

    def pairs(self, view: View) -> tuple[torch.Tensor, torch.Tensor]:
        following = np.concatenate([items[1:] for items in self.sample])
        if view.sequence or not len(following):
            # Such a view moves the places, so only the end of each sequence has a partner.
            starts, ends = (
                [items[:-1] if len(items) > 1 else items for items in self.sample],
                [items[-1] for items in self.sample],
            )
            return self.whole(starts, view), rows_of(self.table, np.array(ends))
        order = np.random.default_rng(len(following)).permutation(len(following))
        states = self.network.states([items[:-1] for items in self.sample], view, order)
        return states, rows_of(self.table, following[order])
