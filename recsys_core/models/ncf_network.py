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


class _Branch(nn.Module):
    """Embeddings for the users and then the items, and the layers that turn a pair of them into a logit."""

    def __init__(self, kind: str, data: Interactions, settings: Any) -> None:
        super().__init__()
        self.kind, self.n_users = kind, data.n_users
        depth = settings.layers if kind == "mlp" else 0
        widths = [settings.width * 2**level for level in range(depth, -1, -1)] if depth else []
        embedding = widths[0] // 2 if depth else settings.width
        self.embeddings = nn.Parameter(0.1 * torch.randn(data.n_users + data.n_items, embedding))
        widths = widths or [embedding * (2 if kind == "mlp" else 1)]
        self.layers = nn.ModuleList(nn.Linear(*shape) for shape in pairwise([*widths, 1]))
        if kind == "gmf":
            nn.init.ones_(self.output.weight)
        else:
            for layer in self.layers.children():
                nn.init.kaiming_normal_(layer.get_parameter("weight"))

    @property
    def output(self) -> Any:
        return self.layers[-1]

    def forward(self, users: torch.Tensor, items: torch.Tensor) -> torch.Tensor:
        if len(self.layers) > 1 and len(self.embeddings) < len(users):
            # With fewer rows than samples, the first layer is cheaper on the rows.
            tables = self.tables()
            hidden = tables["mlp_users"].index_select(0, users)
            hidden += tables["mlp_items"].index_select(0, items - self.n_users)
        else:
            user, item = self.embeddings.index_select(0, users), self.embeddings.index_select(0, items)
            hidden = user * item if self.kind == "gmf" else torch.cat([user, item], dim=1)
            hidden = self.layers[0](hidden) if len(self.layers) > 1 else hidden
        for layer in self.layers[1:-1]:
            hidden = layer(hidden.relu())
        # A product with a matrix of one column takes several times as long as one with a vector.
        return (hidden.relu() if len(self.layers) > 1 else hidden).mv(self.output.weight[0]) + self.output.bias

    def tables(self) -> dict[str, torch.Tensor]:
        users, items = self.embeddings[: self.n_users], self.embeddings[self.n_users :]
        first: Any = self.layers[0]
        if self.kind == "gmf":
            return {"gmf_users": users * first.weight, "gmf_items": items, "bias": first.bias}
        for_users, for_items = first.weight.chunk(2, dim=1)
        tables = {"mlp_users": users @ for_users.T + first.bias, "mlp_items": items @ for_items.T}
        for n, layer in enumerate(self.layers[1:]):
            tables |= {f"weights{n}": layer.weight.T, f"biases{n}": layer.bias}
        return tables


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
        branches = [_Branch(kind, data, settings).to(device()) for kind in kinds]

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
        for branch in branches:
            fit([branch], f"{branch.kind}_steps", with_adam)
            # The joined network starts as the mean of the two.
            for parameter in branch.output.parameters():
                parameter.data /= 2
        fit(branches, "steps", lambda parameters: torch.optim.SGD(parameters, lr=_SGD_RATE))
    else:
        fit(branches, "steps", with_adam)
    return _export(branches), taken
