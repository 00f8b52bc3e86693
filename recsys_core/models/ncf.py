"""Neural collaborative filtering: GMF, MLP, and NeuMF, which joins them. Torch trains them; NumPy scores them."""

from functools import cached_property
from typing import Any, ClassVar, Literal, Self

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.kernels import kernel
from recsys_core.models.base import Card, Cost, Model, Size
from recsys_core.models.folding import FREE_USERS, anchored, history_regression, mean_vectors
from recsys_core.models.settings import Settings, balance_setting, setting, steps_setting, with_defaults
from recsys_core.parallel import blocks
from recsys_core.training.context import Context

_FAMILY, _PAPER = "Neural CF", "He et al., WWW 2017"
_DEPARTURES = "Large batches, an L2 penalty on the embeddings, and stopping on validation."
_PAIRS_AT_ONCE = 8_192
_TILE = 512


class NcfSettings(Settings):
    width: int = setting(32, "Predictive factors: the width of what feeds the output.", (1, 256), (8, 64))
    loss: Literal["pointwise", "pairwise"] = setting("pointwise", "Log loss on single pairs, or BPR on triples.")
    negatives: int = setting(4, "Random items for each seen one, under the pointwise loss.", (1, 100), (1, 10))
    balance: float = balance_setting()
    steps: int | None = steps_setting()
    batch_size: int = setting(4096, "Seen pairs in each step.", (1, 10_000_000))
    learning_rate: float = setting(0.015, "Adam's step size.", (1e-6, 1), (0.002, 0.04))
    l2: float = setting(0.025, "Penalty on the embeddings of each sample.", (0, 10), (1e-3, 0.1))


class MlpSettings(NcfSettings):
    layers: int = setting(1, "Hidden layers, each half as wide as the one before.", (0, 4))


class NeuMfSettings(MlpSettings):
    pretrain: bool = setting(True, "Train GMF and MLP apart first, and then the joined network by plain SGD.")
    gmf_steps: int | None = setting(None, "Steps of GMF's pre-training. Auto: stop on validation.", (1, 1_000_000))
    mlp_steps: int | None = setting(None, "Steps of the MLP's pre-training. Auto: stop on validation.", (1, 1_000_000))


class NcfModel(Model):
    version = 2
    validated: ClassVar[tuple[str, ...]] = ("steps",)
    branches: ClassVar[tuple[str, ...]]
    tables: dict[str, np.ndarray]
    """What scoring needs, with the MLP's first layer already applied to every user and every item."""

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.models.ncf_network import fit_network

        def validate(tables: dict[str, np.ndarray]) -> float:
            self.tables = tables
            return context.validate(self) if context.validate else 0.0

        self.tables, steps = fit_network(
            self.branches, data, self.settings, context, validate if context.validate else None
        )
        self.resolve(**steps)

    @property
    def item_vectors(self) -> np.ndarray:
        return self.tables["item_vectors"]

    def score(self, users: np.ndarray) -> np.ndarray:
        """Logits."""
        tables = self.tables
        scores = np.full((len(users), self.data.n_items), tables["bias"][0])
        if "gmf_users" in tables:
            scores += tables["gmf_users"][users] @ tables["gmf_items"].T
        depth = sum(name.startswith("weights") for name in tables)
        if depth == 1:
            _add_one_layer(scores, tables["mlp_users"][users], tables["mlp_items"], tables["weights0"][:, 0].copy())
            return scores + tables["biases0"]
        for row, user in enumerate(users if "mlp_users" in tables else ()):
            for items in blocks(self.data.n_items, _PAIRS_AT_ONCE):
                hidden = tables["mlp_items"][items] + tables["mlp_users"][user]
                for layer in range(depth):
                    hidden = np.maximum(hidden, 0, out=hidden) @ tables[f"weights{layer}"] + tables[f"biases{layer}"]
                scores[row, items] += hidden[:, 0]
        return scores

    @property
    def approximation(self) -> str:
        return FREE_USERS

    @cached_property
    def _regressions(self) -> dict[str, np.ndarray]:
        names = [name for name in self.tables if name.endswith("_users")]
        return {name: history_regression(self.data, self.item_vectors, self.tables[name]) for name in names}

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        other, means = super().for_visitors(visitors, user), mean_vectors(visitors, self.item_vectors)
        other.tables = self.tables | {
            name: anchored(means @ weights, self.tables[name], user) for name, weights in self._regressions.items()
        }
        return other

    def arrays(self) -> dict[str, np.ndarray]:
        return self.tables

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.data, self.tables = data, arrays
        return self

    def cost(self, size: Size) -> Cost:
        settings: Any = self.settings
        widths = settings.width * (
            ("gmf" in self.branches) + ("mlp" in self.branches) * 2 ** getattr(settings, "layers", 0)
        )
        nodes, steps = size.users + size.items, settings.steps or 400 + 25 * size.pairs / settings.batch_size
        training = steps * (0.002 + widths * 3e-9 * (settings.batch_size * (1 + settings.negatives) + nodes))
        ranking = (
            (size.users + 15 * min(size.users, 4000))
            * size.items
            * widths
            * (3e-10 if "mlp" in self.branches else 2e-11)
        )
        return Cost(training + ranking, 24 * widths * nodes + 40 * size.pairs)


@kernel
def _add_one_layer(scores: np.ndarray, users: np.ndarray, items: np.ndarray, weights: np.ndarray) -> None:
    """With one hidden layer there is no matrix product to gain from, and fusing its passes is many times faster."""
    for start in range(0, len(items), _TILE):
        by_unit, sums = items[start : start + _TILE].T.copy(), np.zeros(min(_TILE, len(items) - start), np.float32)
        for row in range(len(users)):
            sums[:] = 0
            for unit in range(len(weights)):
                inputs, offset, weight = by_unit[unit], users[row, unit], weights[unit]
                for n in range(len(sums)):
                    sums[n] += weight * max(inputs[n] + offset, np.float32(0))
            scores[row, start : start + _TILE] += sums


class Gmf(NcfModel):
    name = "gmf"
    card = Card(
        family=_FAMILY,
        idea="Matrix factorisation with a learnt weight on each factor, trained to tell seen pairs from random ones.",
        formula=r"s(u,i) = w \cdot (p_u \odot q_i) + b",
        paper=_PAPER,
        departures=_DEPARTURES,
    )
    settings_class = with_defaults(NcfSettings, width=64)
    branches = ("gmf",)


class Mlp(NcfModel):
    name = "mlp"
    card = Card(
        family=_FAMILY,
        idea="A small network learns how a user's and an item's vectors combine, in place of the dot product.",
        formula=r"s(u,i) = w \cdot \operatorname{ReLU}(W_L \cdots \operatorname{ReLU}(W_1 [p_u ; q_i] + b_1)) + b",
        paper=_PAPER,
        departures=_DEPARTURES,
    )
    settings_class = MlpSettings
    branches = ("mlp",)


class NeuMf(NcfModel):
    name = "neumf"
    card = Card(
        family=_FAMILY,
        idea="GMF and the MLP side by side, each with its own embeddings, feeding one output.",
        formula=r"s(u,i) = w \cdot [p_u \odot q_i ; \operatorname{MLP}(p'_u, q'_i)] + b",
        paper=_PAPER,
        departures=_DEPARTURES,
    )
    settings_class = NeuMfSettings
    validated = ("steps", "gmf_steps", "mlp_steps")
    branches = ("gmf", "mlp")

    @property
    def needs_validation(self) -> bool:
        requested: Any = self.requested
        return super().needs_validation if requested.pretrain else requested.steps is None
