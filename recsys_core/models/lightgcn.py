"""LightGCN's settings and explanations. Its network is in `graph_network`, so that listing models needs no torch."""

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from recsys_core.datasets.interactions import Interactions, row_items, with_data
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, balance_setting, setting, steps_setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.graph_network import GraphNetwork
    from recsys_core.training.loop import Descent


class LightGcnSettings(Settings):
    width: int = width_setting()
    layers: int = setting(3, "How many hops a vector is smoothed over.", (1, 8), (1, 4))
    own_vector: bool = setting(True, "Count a node's own vector, layer 0, in its final one.")
    steps: int | None = steps_setting()
    batch_size: int | None = setting(None, "Triples in each step. Auto: as many as there are pairs.", (1, 50_000_000))
    learning_rate: float = setting(0.08, "Adam's step size.", (1e-5, 10), (0.01, 0.2))
    l2: float = setting(4e-4, "Penalty on long layer-0 vectors.", (0, 10), (1e-5, 1e-2))
    balance: float = balance_setting()


class LightGcn(VectorModel):
    name = "lightgcn"
    card = Card(
        family="Graphs",
        idea="Smooths user and item vectors over the graph of who had what, then trains them as BPR does.",
        formula=r"E^{(l)} = D^{-1/2} A D^{-1/2} E^{(l-1)}, \quad Z = \operatorname{mean}_l E^{(l)}, \quad s(u,i) = "
        r"z_u \cdot z_i",
        paper="He et al., SIGIR 2020",
        departures="Each step propagates the whole graph, so we take a few hundred large steps, not many thousand "
        "small ones.",
    )
    settings_class: ClassVar[type[Settings]] = LightGcnSettings
    settings: LightGcnSettings
    version = 2
    validated = ("steps",)
    stored = (*VectorModel.stored, "item_messages")
    traces_geometry = True
    remainder_means = "the user's own learnt vector"
    item_messages: np.ndarray
    """What each item passes to its users, summed over the layers."""

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.models.graph_network import GraphNetwork
        from recsys_core.training.loop import Descent

        self.resolve(batch_size=int(np.clip(data.matrix.nnz, 1024, 2_000_000)))
        network = GraphNetwork(data, self.settings, context)

        def validate() -> float:
            self.user_vectors, self.item_vectors, self.item_messages = network.export()
            return context.validate(self) if context.validate else 0.0

        check = validate if context.validate else None
        descent = Descent([network.embeddings], self.settings.learning_rate, check, context.progress)
        self.resolve(steps=self.optimise(network, descent, context))
        self.user_vectors, self.item_vectors, self.item_messages = network.export()

    def optimise(self, network: "GraphNetwork", descent: "Descent", context: Context) -> int:
        """Train, and return the number of steps."""
        return descent.run(lambda _: network.ranking_loss(network.next_triples()), self.settings.steps)

    @property
    def approximation(self) -> str:
        return "An approximation: this user's edges change, but the graph is not propagated again beyond them."

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        rows = visitors.matrix
        weights = (visitors.activity.repeat(visitors.activity) * self.data.popularity[rows.indices].clip(1)) ** -0.5
        return np.asarray(with_data(rows, weights.astype(np.float32)) @ self.item_messages)

    def contributions(self, user: int, item: int) -> np.ndarray | None:
        own = row_items(self.data.matrix, user)
        edge_weights = (len(own) * self.data.popularity[own]) ** -0.5
        return np.asarray(edge_weights * (self.item_messages[own].astype(float) @ self.item_vectors[item]))

    def cost(self, size: Size) -> Cost:
        settings, passes = self.settings, self.encoder_passes()
        edges_and_nodes = size.pairs + 3 * (size.users + size.items)
        # A small table stays in cache.
        per_number = 7e-10 * min((size.users + size.items) / 1e5, 1) ** 0.4
        step = 0.004 * passes + settings.width * edges_and_nodes * (passes * settings.layers + 1) * per_number
        return vector_cost(size, settings.width, step * (settings.steps or 1200), round(8 + 3 * passes))

    def encoder_passes(self) -> float:
        return 1
