"""Tasks that tell what belongs together from what does not."""

from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from recsys_core.datasets.arrays import offsets
from recsys_core.models.views import INTACT
from recsys_core.self_supervision.augmentations.contract import Draw
from recsys_core.self_supervision.augmentations.features import clusters
from recsys_core.self_supervision.backbones import Backbone, GraphBackbone, SequenceBackbone, rows_of
from recsys_core.self_supervision.tasks.base import SomeBackbone, Task
from recsys_core.training.losses import info_nce, jensen_shannon, mean, uniformity

_PROTOTYPE_WEIGHT = 0.1
_WARM_UP_STEPS = 20


class Contrast(Task[SomeBackbone]):
    def __init__(self, backbone: SomeBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        layers: list[nn.Module] = [] if settings.head == "none" else [self.linear()]
        self.head = nn.Sequential(*layers, *([nn.ReLU(), self.linear()] if settings.head == "mlp" else []))

    def contrast(
        self, anchors: torch.Tensor, candidates: torch.Tensor, answers: np.ndarray | None = None
    ) -> torch.Tensor:
        """Each anchor should pick the candidate that `answers` names, or else the one in its own row."""
        anchors, candidates, temperature = self.head(anchors), self.head(candidates), self.settings.temperature
        answers = np.arange(len(anchors)) if answers is None else answers
        if self.settings.ssl_loss == "infonce":
            return info_nce(anchors, candidates, temperature, answers)
        others = (answers + self.rng.integers(1, max(len(candidates), 2), len(answers))) % max(len(candidates), 1)
        return jensen_shannon(
            *(
                functional.cosine_similarity(anchors, rows_of(candidates, rows)) / temperature
                for rows in (answers, others)
            )
        )

    def contrast_each_kind(self, first: list[torch.Tensor], second: list[torch.Tensor]) -> torch.Tensor:
        return torch.stack(list(map(self.contrast, first, second))).sum()


class ViewContrast(Contrast[Backbone]):
    """At the level of structure, of features or of the model, as the augmentation has it."""

    def loss(self) -> torch.Tensor:
        return self.contrast_each_kind(*(self.backbone.entities(views.next()) for views in (self.first, self.views)))


class LayerContrast(Contrast[GraphBackbone]):
    def loss(self) -> torch.Tensor:
        backbone = self.backbone
        backbone.encoded, first_layer = backbone.network.encode_with_first_layer(self.views.next())
        return self.contrast_each_kind(backbone.sampled(backbone.encoded), backbone.sampled(first_layer))


class TargetContrast(Contrast[SequenceBackbone]):
    def __init__(self, backbone: SequenceBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        data = backbone.data
        following = np.flatnonzero(np.diff(data.user, prepend=-1) == 0)
        self.events = following[np.argsort(data.item[following], kind="stable")]
        """Those with something before them, by item."""
        self.starts = offsets(data.item[self.events], data.n_items)

    def loss(self) -> torch.Tensor:
        backbone, data = self.backbone, self.backbone.data
        users = backbone.users[: self.settings.contrast_size]
        own = self.rng.integers(data.sequence_starts[users] + 1, data.sequence_starts[users + 1])
        # Two sequences with one next item would be each other's negatives.
        items, distinct = np.unique(data.item[own], return_index=True)
        others = self.events[self.rng.integers(self.starts[items], self.starts[items + 1])]
        first, second = (
            backbone.whole([self._before(event) for event in events], views.next())
            for events, views in ((own[distinct], self.first), (others, self.views))
        )
        return self.contrast(first, second)

    def _before(self, event: int) -> np.ndarray:
        data = self.backbone.data
        return data.item[max(data.sequence_starts[data.user[event]], event - self.settings.length) : event]


class SummaryContrast(Contrast[Backbone]):
    def __init__(self, backbone: Backbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.judge = self.linear()

    def loss(self) -> torch.Tensor:
        real, corrupted = (self.backbone.outputs(view)[0] for view in (INTACT, self.views.next()))
        summary = self.judge((real.sum(dim=0, keepdim=True) / max(len(real), 1)).sigmoid())
        right, wrong = (
            functional.cosine_similarity(self.head(vectors), summary) / self.settings.temperature
            for vectors in (real, corrupted)
        )
        if self.settings.ssl_loss == "infonce":
            return mean(functional.softplus(wrong.logsumexp(dim=0) - right))
        return jensen_shannon(right, wrong)


class NeighbourhoodContrast(Contrast[GraphBackbone]):
    """A node's own vector against what two hops gather from its kind, and against its cluster's centre."""

    def __init__(self, backbone: GraphBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.draws, self.steps = [Draw(1, self.rng, backbone.data) for _ in range(2)], 0

    def loss(self) -> torch.Tensor:
        backbone, self.steps = self.backbone, self.steps + 1
        own = backbone.sampled(backbone.table)
        loss = self.contrast_each_kind(
            backbone.sampled(backbone.network.graph.propagate(backbone.table, (0, 0, 1))), own
        )
        if self.steps > _WARM_UP_STEPS:
            tables, firsts = backbone.table.detach().split(list(backbone.data.shape)), (0, backbone.data.n_users)
            for vectors, nodes, table, first, draw in zip(own, backbone.nodes, tables, firsts, self.draws, strict=True):
                centroids, labels = clusters(table, draw)
                loss = loss + _PROTOTYPE_WEIGHT * self.contrast(vectors, centroids, labels.cpu().numpy()[nodes - first])
        return loss


class StretchContrast(Contrast[SequenceBackbone]):
    """A sequence with a stretch masked should pick out that stretch."""

    def loss(self) -> torch.Tensor:
        network, around, stretches = self.backbone.network, [], []
        for items in self.backbone.sample:
            length = self.rng.integers(1, max(len(items) // 2, 1) + 1)
            start = self.rng.integers(len(items) - length + 1)
            stretches.append(items[start : start + length])
            around.append(items.copy())
            around[-1][start : start + length] = network.mask_token
        states = network.last_states(around + stretches, causal=False)
        return self.contrast(states[: len(around)], states[len(around) :])


def context_contrast(backbone: Any, settings: Any) -> Task:
    return (NeighbourhoodContrast if settings.backbone == "graph" else StretchContrast)(backbone, settings)


class AlignUniform(Task[Backbone]):
    def loss(self) -> torch.Tensor:
        first, second = (functional.normalize(vectors, dim=1) for vectors in self.backbone.pairs(INTACT))
        spread = sum(uniformity(vectors[: self.settings.contrast_size]) for vectors in (first, second)) / 2
        return mean(2 - 2 * (first * second).sum(dim=1)) + self.settings.uniformity * spread
