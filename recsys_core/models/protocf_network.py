"""ProtoCF's two networks: the base, and the few-shot learner that starts as a copy of it."""

from collections.abc import Callable
from copy import deepcopy
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from scipy import sparse
from torch import nn
from torch.nn import functional

from recsys_core.datasets.interactions import Interactions, row_of_entries, with_data
from recsys_core.models.encoder_network import Loadable
from recsys_core.models.graph_network import GraphNetwork
from recsys_core.models.lightgcn import LightGcnSettings
from recsys_core.models.mult_vae_network import HistoryEncoder
from recsys_core.models.views import beside
from recsys_core.progress import continued
from recsys_core.training.context import Context
from recsys_core.training.loop import Descent, device, seeded
from recsys_core.training.sampling import shuffled_batches
from recsys_core.training.softmax import sample_columns, softmax_loss
from recsys_core.training.sparse_ops import sparse_times

if TYPE_CHECKING:
    from recsys_core.models.protocf import ProtoCfSettings

_SCALE = 10
"""Bare cosines would leave a softmax almost flat."""
_HIDDEN, _QUERIES, _TAUGHT = 256, 5, 10
_NEGATIVES = 2_048
_FREE_VECTOR_RATE = 5


def _unit(vectors: torch.Tensor) -> torch.Tensor:
    return functional.normalize(vectors, dim=1)


class _Autoencoder(nn.Module):
    def __init__(self, data: Interactions, settings: "ProtoCfSettings") -> None:
        super().__init__()
        self.encoder = HistoryEncoder(data.n_items, _HIDDEN, settings.width, settings.dropout)
        self.items = nn.Parameter(torch.randn(data.n_items, settings.width) * 0.05)

    def forward(self, users: np.ndarray, histories: sparse.csr_array) -> tuple[torch.Tensor, torch.Tensor]:
        return self.encoder.read_rows(histories), self.items


class _FreeVectors(nn.Module):
    """LightGCN, or with no hops plain matrix factorisation."""

    def __init__(self, data: Interactions, settings: "ProtoCfSettings", context: Context) -> None:
        super().__init__()
        network = GraphNetwork(data, LightGcnSettings.parse({"width": settings.width, "layers": 2}), context)
        self.embeddings, self.n_users = nn.Parameter(network.embeddings.detach()), data.n_users
        graph, weights = network.graph, network.layer_weights
        self.smooth = (
            (lambda vectors: graph.propagate(vectors, weights))
            if settings.base == "lightgcn"
            else (lambda vectors: vectors)
        )

    def forward(self, users: np.ndarray, histories: sparse.csr_array) -> tuple[torch.Tensor, torch.Tensor]:
        vectors = self.smooth(self.embeddings)
        return vectors.index_select(0, beside(vectors, users)), vectors[self.n_users :]


class Prototypes(NamedTuple):
    vectors: torch.Tensor
    from_groups: torch.Tensor
    attention: torch.Tensor
    gate: torch.Tensor
    """The mean prototype's share of each entry."""


class PrototypeMaker(nn.Module):
    def __init__(self, settings: "ProtoCfSettings") -> None:
        super().__init__()
        width, self.gated = settings.width, settings.gate
        self.groups = nn.Parameter(torch.randn(settings.groups, width) * width**-0.5)
        self.keys = nn.Parameter(torch.randn(settings.groups, width))
        self.query, self.gate = nn.Linear(width, width, bias=False), nn.Linear(2 * width, width)

    def forward(self, means: torch.Tensor) -> Prototypes:
        attention = (self.query(means) @ self.keys.T).softmax(dim=1)
        from_groups = attention @ self.groups
        gated = self.gated and len(self.groups)
        gate = self.gate(torch.cat([means, from_groups], dim=1)).sigmoid() if gated else torch.full_like(means, 0.5)
        return Prototypes(from_groups.lerp(means, gate), from_groups, attention, gate)


def mean_rows(support: sparse.csr_array) -> sparse.csr_array:
    sizes = np.diff(support.indptr)
    return with_data(support, (1 / sizes.repeat(sizes)).astype(np.float32))


def draw_users(by_item: sparse.csr_array, queries: int, shots: int, rng: np.random.Generator) -> list[sparse.csr_array]:
    """For each row, some query users, at most half of them, and then up to `shots` others as support."""
    rows, sizes = row_of_entries(by_item), np.diff(by_item.indptr)
    users = by_item.indices[np.argsort(rows + rng.random(by_item.nnz))]
    place = np.arange(by_item.nnz) - by_item.indptr[rows] - np.minimum(queries, sizes // 2)[rows]
    return [
        sparse.csr_array((np.ones(chosen.sum(), dtype=np.float32), (rows[chosen], users[chosen])), by_item.shape)
        for chosen in (place < 0, (place >= 0) & (place < shots))
    ]


class Networks(Loadable):
    def __init__(self, data: Interactions, settings: "ProtoCfSettings", context: Context) -> None:
        super().__init__()
        self.data, self.settings, self.rng = data, settings, context.rng()
        self.base = (
            _Autoencoder(data, settings) if settings.base == "autoencoder" else _FreeVectors(data, settings, context)
        )
        self.learner, self.maker = deepcopy(self.base), PrototypeMaker(settings)

    def support(self) -> sparse.csr_array:
        """Items x users: who stands behind each final prototype. The draw is fixed."""
        return draw_users(self.data.by_item, 0, self.settings.support, np.random.default_rng(0))[1]

    def base_loss(self, users: np.ndarray) -> torch.Tensor:
        histories = self.data.matrix[users]
        user_vectors, item_vectors = self.base.train()(users, histories)
        columns, answers, bias = sample_columns(histories, self.data.n_items, _NEGATIVES, self.rng)
        keys = _unit(item_vectors.index_select(0, beside(item_vectors, columns)))
        return softmax_loss(_SCALE * _unit(user_vectors), keys, answers, beside(keys, bias))

    def episode_loss(self, items: np.ndarray, teacher: torch.Tensor) -> torch.Tensor:
        settings, by_item = self.settings, self.data.by_item[items]
        queries, support = draw_users(by_item, _QUERIES, settings.shots, self.rng)
        users = np.union1d(queries.indices, support.indices)
        histories = self.data.matrix[users]
        answers, askers = queries[:, users].nonzero()
        if settings.hide_target:
            histories = histories - sparse.csr_array((queries.data, (askers, items[answers])), histories.shape)
        vectors = _unit(self.learner.train()(users, histories)[0])
        made = self.maker(sparse_times(mean_rows(support[:, users]), vectors))
        logits = _SCALE * vectors.index_select(0, beside(vectors, askers)) @ _unit(made.vectors).T
        # A user's other items are no negatives.
        others = by_item.T.tocsr()[users[askers]].astype(bool).toarray()
        others[np.arange(len(answers)), answers] = False
        # Torch's own cross-entropy does not repeat on a GPU.
        chances = logits.masked_fill(beside(logits, others), -1e4).log_softmax(dim=1)
        loss = -chances.gather(1, beside(logits, answers[:, None]).long()).mean()
        if settings.distillation and settings.groups:
            loss = loss + settings.distillation * distillation_loss(
                teacher[beside(teacher, items)], _unit(made.from_groups)
            )
        return loss

    @torch.no_grad()
    def read_all(self, network: nn.Module) -> tuple[torch.Tensor, torch.Tensor]:
        """Unit vectors of every user and item."""
        users, items = network.eval()(np.arange(self.data.n_users), self.data.matrix)
        return _unit(users), _unit(items)

    @torch.no_grad()
    def read(self, visitors: Interactions) -> np.ndarray:
        """Both autoencoders' unit vectors for any histories."""
        users = np.arange(visitors.n_users)
        return torch.cat(
            [_unit(network.eval()(users, visitors.matrix)[0]) for network in (self.base, self.learner)], dim=1
        ).numpy()

    @torch.no_grad()
    def prototype_of(self, support: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """From its users' few-shot vectors: one unit prototype, its attention, and its mean gate."""
        made = self.maker(torch.as_tensor(support).mean(dim=0, keepdim=True))
        return _unit(made.vectors)[0].numpy(), made.attention[0].numpy(), float(made.gate.mean())

    @torch.no_grad()
    def export(self) -> tuple[np.ndarray, np.ndarray]:
        (base_users, base_items), users = self.read_all(self.base), self.read_all(self.learner)[0]
        prototypes = _unit(self.maker(sparse_times(mean_rows(self.support()), users)).vectors)
        return torch.cat([base_users, users], dim=1).cpu().numpy(), torch.cat(
            [base_items, prototypes], dim=1
        ).cpu().numpy()


def distillation_loss(teacher: torch.Tensor, student: torch.Tensor) -> torch.Tensor:
    """On unit vectors. Each item's nearest by the teacher should be near for the student too. No item counts itself."""
    itself = torch.eye(len(teacher), dtype=torch.bool, device=teacher.device)
    taught, learnt = (
        (_SCALE * units @ units.T).masked_fill(itself, -1e4).log_softmax(dim=1) for units in (teacher, student)
    )
    chances, nearest = taught.topk(min(_TAUGHT, max(len(teacher) - 1, 1)))
    return -(chances.exp() * learnt.gather(1, nearest)).mean()


def fit_networks(
    data: Interactions,
    settings: "ProtoCfSettings",
    context: Context,
    validate: Callable[[np.ndarray, np.ndarray], float] | None,
) -> tuple[Networks, dict[str, int]]:
    """The networks, and the steps of each phase by the name of its setting."""
    rate = settings.learning_rate * (1 if settings.base == "autoencoder" else _FREE_VECTOR_RATE)
    with seeded(context.rng(stream=1)):
        networks = Networks(data, settings, context).to(device())
        base, rng = networks.base, networks.rng
        # Every step also moves every item's vector, which only pays for a large batch.
        batch_size = int(np.clip(data.n_users // 8, 256, 1024))
        batches = shuffled_batches(np.arange(data.n_users), batch_size, rng)
        check = (lambda: validate(*(table.cpu().numpy() for table in networks.read_all(base)))) if validate else None
        descent = Descent(list(base.parameters()), rate, check, context.progress, max(10, data.n_users // batch_size))
        base_steps = descent.run(lambda _: networks.base_loss(next(batches)), settings.base_steps)

        networks.learner.load_state_dict(base.state_dict())
        teacher, eligible = networks.read_all(base)[1], np.flatnonzero(data.popularity > 1)
        if not len(eligible):
            return networks, {"base_steps": base_steps, "steps": 1}
        episodes = shuffled_batches(eligible, settings.episode, rng)
        learnt = [parameter for name, parameter in networks.learner.named_parameters() if name != "items"]
        descent = Descent(
            [*learnt, *networks.maker.parameters()],
            rate,
            (lambda: validate(*networks.export())) if validate else None,
            continued(context.progress, base_steps),
            max(10, len(eligible) // settings.episode),
        )
        steps = descent.run(lambda _: networks.episode_loss(next(episodes), teacher), settings.steps)
    return networks, {"base_steps": base_steps, "steps": steps}
