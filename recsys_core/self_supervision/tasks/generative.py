"""Tasks that rebuild the original from a corrupted copy."""

from typing import Any

import numpy as np
import torch
from scipy import sparse

from recsys_core.datasets.dataset import holds
from recsys_core.models.tfidf import TfIdf
from recsys_core.models.views import View
from recsys_core.self_supervision.backbones import Backbone, GraphBackbone, SequenceBackbone, rows_of
from recsys_core.self_supervision.tasks.base import Task
from recsys_core.training.losses import bpr_loss
from recsys_core.training.softmax import softmax_loss
from recsys_core.training.sparse_ops import margins

_MOST_TERMS = 1000
_ONLY_LAST = 0.1
"""The share of sequences in which a model that fills in sees what it will see in use: a mask at the end."""


class RebuildEdges(Task[GraphBackbone]):
    def loss(self) -> torch.Tensor:
        backbone, view = self.backbone, self.views.next()
        assert view.graph
        users, items, _ = triples = backbone.triples
        hidden = ~holds(view.graph.pairs, users, items - backbone.data.n_users)
        return bpr_loss(margins(backbone.network.encode(view), np.ascontiguousarray(triples[:, hidden])))


class RebuildItems(Task[SequenceBackbone]):
    def loss(self) -> torch.Tensor:
        network, sample = self.backbone.network, self.backbone.sample
        masked = self.backbone.seen(sample, self.views.next())
        if network.fills_in:
            for n in np.flatnonzero(self.rng.random(len(sample)) < _ONLY_LAST):
                masked[n] = np.append(sample[n][:-1], network.mask_token)
        places = np.flatnonzero(np.concatenate(masked) == network.mask_token)
        states = network.states(masked, network.with_dropout(self.rng), places, causal=False)
        return network.item_loss(states, np.concatenate(sample)[places], self.rng)


def rebuild_structure(backbone: Any, settings: Any) -> Task:
    return (RebuildEdges if settings.backbone == "graph" else RebuildItems)(backbone, settings)


class RebuildFeatures(Task[Backbone]):
    """The squared error on the changed entries, as a share of their own squares."""

    def __init__(self, backbone: Backbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.decoder = self.linear()

    def loss(self) -> torch.Tensor:
        table = self.backbone.table
        corrupted = self.views.changed_table(table)
        outputs, rows = self.backbone.outputs(View(inputs=lambda _: corrupted))
        original = rows_of(table.detach(), rows)
        changed = rows_of(corrupted.detach(), rows) != original
        errors = (self.decoder(outputs) - original).square()
        return (errors * changed).sum() / (original.square() * changed).sum().clamp_min(1e-12)


class RebuildAttributes(Task[SequenceBackbone]):
    def __init__(self, backbone: SequenceBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        terms = TfIdf().fit(backbone.data).by_item
        common = np.argsort(-np.bincount(terms.indices, minlength=terms.shape[1]), kind="stable")[:_MOST_TERMS]
        terms = terms[:, common]
        self.terms = (sparse.diags_array(1 / terms.sum(axis=1).clip(1e-12)) @ terms).tocsr()
        self.decoder = self.linear(len(common))

    def loss(self) -> torch.Tensor:
        network, sample = self.backbone.network, self.backbone.sample
        masked = self.backbone.seen(sample, self.views.next())
        states = network.states(masked, network.with_dropout(self.rng), causal=False)
        return softmax_loss(states, self.decoder.weight, self.terms[np.concatenate(sample)])
