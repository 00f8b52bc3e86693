"""Several tasks at once: side by side, or with one feeding another."""

from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import nn

from recsys_core.models.views import View
from recsys_core.parallel import blocks
from recsys_core.self_supervision.augmentations.contract import Draw
from recsys_core.self_supervision.backbones import Backbone, GraphBackbone, SequenceBackbone, rows_of
from recsys_core.self_supervision.parts import default_weight
from recsys_core.self_supervision.tasks.base import Task, make_task
from recsys_core.self_supervision.tasks.contrastive import Contrast
from recsys_core.training.sparse_ops import Graph

_VIEW_CONTRAST = {"graph": "node-contrast", "sequence": "sequence-contrast"}
_GUESSES = 32
_REFILL_EVERY = 10


class Weighted(Task[Backbone]):
    """Each part has the weight that it would have alone."""

    def __init__(self, backbone: Backbone, settings: Any, names: list[str], **made: Task) -> None:
        super().__init__(backbone, settings)
        parts = {name: make_task(backbone, settings.model_copy(update={"task": name})) for name in names} | made
        self.parts = [
            (default_weight(name, settings.backbone, backbone.data.density), task) for name, task in parts.items()
        ]
        self.layers = nn.ModuleList(parts.values())

    def loss(self) -> torch.Tensor:
        return torch.stack([weight * task.loss() for weight, task in self.parts]).sum()


def parallel(backbone: Backbone, settings: Any) -> Task:
    return Weighted(backbone, settings, ["similarity-labels", _VIEW_CONTRAST[settings.backbone], "rebuild-structure"])


def attribute_hybrid(backbone: Backbone, settings: Any) -> Task:
    return Weighted(backbone, settings, ["rebuild-attributes", "rebuild-structure", "context-contrast"])


def collaborative(backbone: Any, settings: Any) -> Task:
    refilled = (RefilledGraphs if settings.backbone == "graph" else RefilledSequences)(backbone, settings)
    return Weighted(backbone, settings, ["rebuild-structure"], **{_VIEW_CONTRAST[settings.backbone]: refilled})


class RefilledGraphs(Contrast[GraphBackbone]):
    """Each hidden edge comes back leading to the model's pick among some random items."""

    def __init__(self, backbone: GraphBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.draws = [Draw(0, self.rng, backbone.data) for _ in range(2)]

    def loss(self) -> torch.Tensor:
        views = [draw.kept("view", self._refilled, _REFILL_EVERY) for draw in self.draws]
        return self.contrast_each_kind(*map(self.backbone.entities, views))

    @torch.no_grad()
    def _refilled(self) -> View:
        data, view = self.backbone.data, View(graph=self.views.new_graph())
        assert view.graph
        vectors, users = self.backbone.network.encode(view), (data.matrix - view.graph.pairs).nonzero()[0]
        items = np.empty_like(users)
        for block in blocks(len(users), 1024):
            guesses = self.rng.integers(data.n_items, size=_GUESSES)
            scores = rows_of(vectors, users[block]) @ rows_of(vectors, guesses + data.n_users).T
            items[block] = guesses[scores.argmax(dim=1).cpu().numpy()]
        added = sparse.csr_array((np.ones(len(users), dtype=np.float32), (users, items)), shape=data.shape)
        return View(graph=Graph(view.graph.pairs.maximum(added.sign())))


class RefilledSequences(Contrast[SequenceBackbone]):
    """Each masked place takes the model's pick among the items of the batch."""

    def loss(self) -> torch.Tensor:
        network, sample = self.backbone.network, self.backbone.sample
        masked = self.backbone.seen(sample + sample, self.views.next())
        tokens, guesses = np.concatenate(masked), np.unique(np.concatenate(sample))
        places = np.flatnonzero(tokens == network.mask_token)
        with torch.no_grad():
            scores = network.states(masked, wanted=places, causal=False) @ rows_of(self.backbone.table, guesses).T
            scores += rows_of(network.bias, guesses)
        tokens[places] = guesses[scores.argmax(dim=1).cpu().numpy()]
        refilled = np.split(tokens, np.cumsum(list(map(len, masked)))[:-1])
        first, second = network.last_states(refilled).tensor_split(2)
        return self.contrast(first, second)
