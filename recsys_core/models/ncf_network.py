from abc import ABC, abstractmethod
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from recsys_core.datasets.interactions import Interactions
from recsys_core.progress import continued
from recsys_core.training.context import Context
from recsys_core.training.loop import adam, device, seeded, train
from recsys_core.training.losses import bpr_loss
from recsys_core.training.sampling import draw_triples
from recsys_core.training.sparse_ops import squared_lengths

Tables = dict[str, np.ndarray]
_SGD_RATE = 0.3


class _Branch(nn.Module, ABC):
    """Embeddings for the users and then the items, and the layers that turn a pair of them into a logit."""

    def __init__(self, data: Interactions, embedding: int, widths: list[int]) -> None:
        super().__init__()
        self.n_users = data.n_users
        self.embeddings = nn.Parameter(0.1 * torch.randn(data.n_users + data.n_items, embedding))
        self.layers: Any = nn.ModuleList(nn.Linear(*shape) for shape in pairwise([*widths, 1]))

    @property
    def output(self) -> Any:
        return self.layers[-1]

    def forward(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        # A product with a matrix of one column takes several times as long as one with a vector.
        return self.features(users, items).mv(self.output.weight[0]) + self.output.bias

    @abstractmethod
    def features(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        """What the output layer reads."""

    @abstractmethod
    def tables(self) -> dict[str, torch.Tensor]:
        """The parameters in the form that scoring uses."""


class _Gmf(_Branch):
    def __init__(self, data: Interactions, settings: Any) -> None:
        super().__init__(data, settings.width, [settings.width])
        nn.init.ones_(self.output.weight)

    def features(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return self.embeddings.index_select(0, users) * self.embeddings.index_select(0, items)

    def tables(self) -> dict[str, torch.Tensor]:
        users, items = self.embeddings.tensor_split([self.n_users])
        return {"gmf_users": users * self.output.weight, "gmf_items": items, "bias": self.output.bias}


class _Mlp(_Branch):
    def __init__(self, data: Interactions, settings: Any) -> None:
        widths = [settings.width * 2**level for level in range(settings.layers, -1, -1)]
        widths = widths if settings.layers else [2 * settings.width]
        super().__init__(data, widths[0] // 2, widths)
        for layer in self.layers:
            nn.init.kaiming_normal_(layer.weight)

    def features(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        if len(self.layers) == 1:
            return self._joined(users, items)
        # With fewer rows than samples, the first layer is cheaper on the rows.
        if len(self.embeddings) < len(users):
            tables = self.tables()
            hidden = tables["mlp_users"].index_select(0, users)
            hidden += tables["mlp_items"].index_select(0, items - self.n_users)
        else:
            hidden = self.layers[0](self._joined(users, items))
        for layer in self.layers[1:-1]:
            hidden = layer(hidden.relu())
        return hidden.relu()

    def _joined(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        return torch.cat([self.embeddings.index_select(0, rows) for rows in (users, items)], dim=1)

    def tables(self) -> dict[str, torch.Tensor]:
        (users, items), first = self.embeddings.tensor_split([self.n_users]), self.layers[0]
        for_users, for_items = first.weight.chunk(2, dim=1)
        tables = {"mlp_users": users @ for_users.T + first.bias, "mlp_items": items @ for_items.T}
        for n, layer in enumerate(self.layers[1:]):
            tables |= {f"weights{n}": layer.weight.T, f"biases{n}": layer.bias}
        return tables


@torch.no_grad()
def _export(branches: list[_Branch]) -> Tables:
    vectors = torch.cat([branch.embeddings for branch in branches], dim=1)
    n_users = branches[0].n_users
    tables = {"bias": torch.zeros(1), "user_vectors": vectors[:n_users], "item_vectors": vectors[n_users:]}
    for branch in branches:
        tables |= branch.tables()
    return {name: tensor.detach().cpu().numpy().copy() for name, tensor in tables.items()}


def _loss(branches: list[_Branch], data: Interactions, settings: Any, rng: np.random.Generator) -> torch.Tensor:
    pointwise = settings.loss == "pointwise"
    ratio = settings.negatives if pointwise else 1
    user, positive, negative = draw_triples(
        data.matrix, min(settings.batch_size, data.matrix.nnz) * ratio, settings.balance, rng
    )
    n_seen = len(user[::ratio])
    nodes = [np.append(user[::ratio], user), np.append(positive[::ratio], negative) + data.n_users]
    users, items = (torch.as_tensor(column, dtype=torch.long, device=device()) for column in nodes)
    logits = torch.stack([branch(users, items) for branch in branches]).sum(dim=0)
    seen, unseen = logits[:n_seen], logits[n_seen:]
    uses = torch.bincount(torch.cat([users, items]), minlength=data.n_users + data.n_items).float()
    penalty = sum(uses @ squared_lengths(branch.embeddings) for branch in branches)
    fit = (
        functional.softplus(-seen).sum() + functional.softplus(unseen).sum()
        if pointwise
        else len(logits) * bpr_loss(seen - unseen)
    )
    return (fit + settings.l2 / 2 * penalty) / max(len(logits), 1)


def fit_network(
    kinds: tuple[str, ...],
    data: Interactions,
    settings: Any,
    context: Context,
    validate: Callable[[Tables], float] | None,
) -> tuple[Tables, dict[str, int]]:
    """The tables for scoring, and the steps that each phase took, by the name of its setting."""
    rng = context.rng()
    taken: dict[str, int] = {}
    with seeded(rng):
        branches: list[_Branch] = [(_Gmf if kind == "gmf" else _Mlp)(data, settings).to(device()) for kind in kinds]

    def fit(trained: list[_Branch], phase: str, optimiser: Any) -> None:
        parameters = [parameter for branch in trained for parameter in branch.parameters()]
        check = (lambda: validate(_export(trained))) if validate else None
        pace = max(20, data.matrix.nnz // settings.batch_size)
        taken[phase] = train(
            optimiser(parameters),
            lambda _: _loss(trained, data, settings, rng),
            getattr(settings, phase),
            check,
            continued(context.progress, sum(taken.values())),
            pace,
        )

    def with_adam(parameters: list[torch.Tensor]) -> torch.optim.Optimizer:
        return adam(parameters, settings.learning_rate)

    if len(branches) > 1 and settings.pretrain:
        for kind, branch in zip(kinds, branches, strict=True):
            fit([branch], f"{kind}_steps", with_adam)
            # The joined network starts as the mean of the two.
            for parameter in branch.output.parameters():
                parameter.data /= 2
        fit(branches, "steps", lambda parameters: torch.optim.SGD(parameters, lr=_SGD_RATE))
    else:
        fit(branches, "steps", with_adam)
    return _export(branches), taken
