import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, with_data
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.item_item import SparseItemItemModel, neighbourhood_cost
from recsys_core.models.links import sparse_product, strongest_links
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.training.context import Context


class Rp3BetaSettings(Settings):
    neighbours: int = setting(200, "How many items each history item can speak for.", (1, 5000), (20, 1000))
    alpha: float = setting(0.5, "Power on each step's probability.", (0, 5), (0.3, 1.5))
    beta: float = setting(0.45, "Strength of the penalty on popular candidates.", (0, 5), (0.1, 0.9))
    normalise: bool = setting(True, "Give every history item the same total weight.")
    use_values: bool | None = use_values_setting()


class Rp3Beta(SparseItemItemModel):
    name = "rp3beta"
    card = Card(
        family="Neighbours",
        idea="A random walk from the user's items, through their users, to other items, with popular ends penalised.",
        formula=r"s(u,i) = n_i^{-\beta} \sum_{j \in H_u} \sum_v (X_{vj} / n_j)^\alpha (X_{vi} / |H_v|)^\alpha",
        paper="Paudel et al., TiiS 2016",
        departures="Computed exactly and cut to the strongest links, where the paper samples walks.",
    )
    settings_class = Rp3BetaSettings
    settings: Rp3BetaSettings

    def learn(self, data: Interactions, context: Context) -> None:
        settings = self.settings
        to_users, to_items = (_steps(matrix, settings.alpha) for matrix in (self.history.T.tocsr(), self.history))
        to_items.data *= (data.popularity.clip(1) ** -float(settings.beta)).astype(np.float32)[to_items.indices]
        weights = strongest_links(
            lambda items: sparse_product(to_users[items], to_items), data.n_items, settings.neighbours, context.progress
        )
        self.weights = _steps(weights, 1) if settings.normalise else weights

    def cost(self, size: Size) -> Cost:
        return neighbourhood_cost(size, self.settings.neighbours)


def _steps(matrix: sparse.csr_array, power: float) -> sparse.csr_array:
    """Each row as probabilities, raised to `power`."""
    totals = np.repeat(matrix.sum(axis=1), np.diff(matrix.indptr))
    return with_data(matrix, (matrix.data / totals.clip(1e-30)) ** np.float32(power))
