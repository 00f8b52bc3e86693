"""Tasks whose targets a model or a rule makes from the uncorrupted data."""

from functools import cached_property
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch.nn import functional

from recsys_core.datasets.dataset import holds
from recsys_core.models.encoder_network import as_rows
from recsys_core.models.views import beside
from recsys_core.parallel import blocks
from recsys_core.ranking.scorers import dot_scorer
from recsys_core.ranking.top_k import Ranker
from recsys_core.self_supervision.backbones import Backbone, GraphBackbone, SequenceBackbone, rows_of
from recsys_core.self_supervision.tasks.base import Task
from recsys_core.training.loop import Shadow
from recsys_core.training.losses import bpr_loss, mean
from recsys_core.training.sampling import draw_triples
from recsys_core.training.sparse_ops import margins

_INVENTED_EDGES, _INVENTED_WEIGHT = 2, 0.5
_SHORT_HISTORY, _INVENTED_ITEMS = 18, 5
_TARGET_RATE = 0.05


def best_unseen(users: np.ndarray, items: np.ndarray, seen: sparse.csr_array, k: int, bias: Any = 0) -> np.ndarray:
    """By dot product, with -1 where there is none."""
    scorer = dot_scorer(users, items, bias)
    return Ranker(seen, np.zeros(len(items))).lists(scorer, np.arange(len(users)), k).items


class InventEdges(Task[GraphBackbone]):
    """Invented pairs are only ever targets. The graph stays real, and so do the explanations."""

    def loss(self) -> torch.Tensor:
        return self.backbone.loss() - self.backbone.penalty()

    @cached_property
    def invented(self) -> sparse.csr_array:
        data = self.backbone.data
        best = best_unseen(*self.backbone.network.export()[:2], data.matrix, _INVENTED_EDGES)
        users, places = np.nonzero(best >= 0)
        return sparse.csr_array((np.ones(len(users)), (users, best[users, places])), shape=data.shape)

    def fine_tuning_loss(self) -> torch.Tensor:
        backbone, share = self.backbone, self.invented.nnz / self.backbone.data.matrix.nnz
        triples = draw_triples(self.invented, int(share * backbone.triples.shape[1]) + 1, 1, self.rng)
        triples = np.ascontiguousarray(triples[:, ~holds(backbone.data.matrix, triples[0], triples[2])])
        triples[1:] += backbone.data.n_users
        backbone.encoded = backbone.network.encode()
        return backbone.loss() + _INVENTED_WEIGHT * share * bpr_loss(margins(backbone.encoded, triples))


class InventEarlierItems(Task[SequenceBackbone]):
    """Learns to read backwards, then lengthens short histories at the front. In use it reads real items alone."""

    def loss(self) -> torch.Tensor:
        return self.backbone.loss([history[::-1] for history in self.backbone.histories])

    @cached_property
    def invented(self) -> dict[int, np.ndarray]:
        network, data = self.backbone.network, self.backbone.data
        users = np.flatnonzero(np.diff(data.sequence_starts) <= _SHORT_HISTORY)
        backwards, (items, bias) = [history[::-1] for history in data.sequences(users)], network.item_tables()
        for _ in range(_INVENTED_ITEMS if len(users) else 0):
            states = np.concatenate([network.read(backwards[block]) for block in blocks(len(users), 512)])
            earlier = best_unseen(states, items, as_rows(backwards, data.n_items), 1, bias)
            backwards = [
                np.append(*pair) if pair[1][0] >= 0 else pair[0] for pair in zip(backwards, earlier, strict=True)
            ]
        return {user: sequence[::-1] for user, sequence in zip(users.tolist(), backwards, strict=True)}

    def fine_tuning_loss(self) -> torch.Tensor:
        histories = []
        for user, history in zip(self.backbone.users.tolist(), self.backbone.histories, strict=True):
            longer = self.invented.get(user, history)
            histories.append(longer[self.rng.integers(len(longer) - len(history) + 1) :])
        return self.backbone.loss(histories)


def sample_prediction(backbone: Any, settings: Any) -> Task:
    return (InventEdges if settings.backbone == "graph" else InventEarlierItems)(backbone, settings)


def _label_loss(logits: torch.Tensor, labels: np.ndarray) -> torch.Tensor:
    return mean(functional.softplus(logits * beside(logits, np.where(labels, -1, 1).astype(np.float32))))


class PathLabels(Task[GraphBackbone]):
    def __init__(self, backbone: GraphBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.judge = self.linear(1)
        self.threshold = torch.nn.Parameter(backbone.table.new_zeros(1))

    def loss(self) -> torch.Tensor:
        """Each sampled item meets another item of its user, and a random one, which may share a user too."""
        data, (users, items, strangers) = self.backbone.data, self.backbone.sample
        starts = data.matrix.indptr
        siblings = data.matrix.indices[self.rng.integers(starts[users], starts[users + 1])] + data.n_users
        shared = (data.by_item[items - data.n_users] * data.by_item[strangers - data.n_users]).sum(axis=1) > 0
        vectors = self.backbone.network.encode(self.views.next())
        first, second = rows_of(vectors, np.concatenate([items, items, siblings, strangers])).tensor_split(2)
        return _label_loss(self.judge(first * second)[:, 0] - self.threshold, np.append(np.ones_like(shared), shared))


class ChangeLabels(Task[SequenceBackbone]):
    def __init__(self, backbone: SequenceBackbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.judge = self.linear(1)

    def loss(self) -> torch.Tensor:
        sample = self.backbone.sample
        half = len(sample) // 2
        shown = sample[:half] + self.backbone.seen(sample[half:], self.views.next())
        changed = np.array([not np.array_equal(*pair) for pair in zip(sample, shown, strict=True)])
        return _label_loss(self.judge(self.backbone.network.last_states(shown))[:, 0], changed)


class SimilarityLabels(Task[Backbone]):
    """The predictor, and a target that takes no gradient, are what keep all vectors from becoming one."""

    def __init__(self, backbone: Backbone, settings: Any) -> None:
        super().__init__(backbone, settings)
        self.predictor, self.target = self.linear(), Shadow(backbone.parameters)

    def loss(self) -> torch.Tensor:
        view = self.views.next()
        self.target.follow(_TARGET_RATE)
        with self.target.in_place():
            targets = self.backbone.pairs(view)
        online = self.backbone.pairs(self.first.next())
        cosines = (
            functional.cosine_similarity(self.predictor(a), b) for a, b in zip(online, targets[::-1], strict=True)
        )
        return torch.stack([mean(2 - 2 * cosine) for cosine in cosines]).sum()

    def take_over_scoring(self) -> None:
        assert isinstance(self.backbone, GraphBackbone)
        self.backbone.network.item_head = lambda items: items @ (self.predictor.weight + self.predictor.weight.T)
