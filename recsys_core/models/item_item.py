"""Models whose score adds up weights from the user's items to the candidate."""

from abc import abstractmethod

import numpy as np
from scipy import sparse

from recsys_core.models.base import Cost, Model, Size, strengths
from recsys_core.models.links import both_ways, sparse_product


class ItemItemModel(Model):
    @abstractmethod
    def weights_to(self, item: int, sources: np.ndarray) -> np.ndarray: ...

    @property
    def history(self) -> sparse.csr_array:
        return strengths(self.data, self.settings.use_values)

    def contributions(self, user: int, item: int) -> np.ndarray:
        row = self.history[[user]]
        return np.asarray(row.data * self.weights_to(item, row.indices))


class SparseItemItemModel(ItemItemModel):
    stored = ("weights",)
    scores_densely = False
    weights: sparse.csr_array
    """From a history item, by row, to a candidate."""

    def score(self, users: np.ndarray) -> sparse.csr_array:
        return sparse_product(self.history[users], self.weights)

    def item_rows(self) -> sparse.csr_array:
        return both_ways(self.weights)

    def weights_to(self, item: int, sources: np.ndarray) -> np.ndarray:
        return np.asarray(self.weights[sources][:, [item]].toarray().ravel())


def neighbourhood_cost(size: Size, neighbours: int) -> Cost:
    links = size.items * neighbours
    return Cost(
        1e-5 * size.users + 5e-9 * size.item_meetings + 1e-7 * links + 8e-9 * size.pairs * neighbours,
        30 * links + 40 * size.pairs,
    )
