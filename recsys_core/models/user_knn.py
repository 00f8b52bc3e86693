from copy import copy
from typing import Self

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, row_items
from recsys_core.models.base import Card, Cost, Model, Particulars, Size
from recsys_core.models.links import as_links, cosine_links, sparse_product, to_cosines
from recsys_core.models.settings import Settings, setting
from recsys_core.ranking.scorers import FunctionScorer
from recsys_core.ranking.top_k import Ranker
from recsys_core.training.context import Context


class UserKnnSettings(Settings):
    neighbours: int | None = setting(
        None, "How many similar users have a say. Auto: grows with their number.", (1, 5000), (10, 1000)
    )
    shrinkage: float = setting(0, "Distrust of similarities that rest on few items.", (0, 1e6), (0.1, 100))


class UserKnn(Model):
    name = "user-knn"
    card = Card(
        family="Neighbours",
        idea="Finds the users whose histories overlap most with this one's, and recommends what they had.",
        formula=r"s(u,i) = \sum_{v \in N_k(u)} \frac{|H_u \cap H_v|}{\sqrt{|H_u| |H_v|} + h} X_{vi}",
        paper="Resnick et al., CSCW 1994",
        departures="Cosine on presence, where the paper correlates ratings.",
    )
    settings_class = UserKnnSettings
    settings: UserKnnSettings
    scores_densely = False
    stored = ("similarities",)
    similarities: sparse.csr_array

    def learn(self, data: Interactions, context: Context) -> None:
        self.resolve(neighbours=_usual_neighbours(data.n_users))
        self.similarities = cosine_links(
            data.matrix, self.settings.neighbours or 1, self.settings.shrinkage, context.progress
        )

    def score(self, users: np.ndarray) -> sparse.csr_array:
        return sparse_product(self.similarities[users], self.data.matrix)

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        """Its data stays: the visitors find new neighbours among the real users, other than the one they stand for."""
        shared, other = sparse_product(visitors.matrix, self.data.by_item), copy(self)
        to_cosines(
            shared, np.sqrt(visitors.matrix.sum(axis=1)), np.sqrt(self.data.matrix.sum(axis=1)), self.settings.shrinkage
        )
        groups = np.where(np.arange(self.data.n_users) == user, -1, 0)
        ranker = Ranker(sparse.csr_array(shared.shape), groups)
        lists = ranker.lists(
            FunctionScorer(shared.__getitem__), np.arange(visitors.n_users), self.settings.neighbours or 1
        )
        other.similarities = as_links(lists, self.data.n_users)
        return other

    def particulars(self, user: int, item: int) -> Particulars:
        neighbours = self.similarities[[user]]
        had = self.data.matrix[neighbours.indices][:, [item]].toarray().ravel() > 0
        return Particulars(
            "Similar users who had it", "Similarity", neighbours.data[had], neighbours.indices[had], "users"
        )

    def contributions(self, user: int, item: int) -> np.ndarray:
        """Each neighbour's vote is shared evenly among the items that made them a neighbour."""
        neighbours = self.similarities[[user]]
        histories = self.data.matrix[neighbours.indices]
        shared = histories[:, row_items(self.data.matrix, user)]
        votes = neighbours.data * histories[:, [item]].toarray().ravel()
        return np.asarray(shared.T @ (votes / shared.sum(axis=1)))

    def cost(self, size: Size) -> Cost:
        links = size.users * (self.settings.neighbours or _usual_neighbours(size.users))
        return Cost(
            0.05 + 1e-8 * size.user_meetings + 4e-9 * links * size.pairs / size.users,
            20 * links + 40 * size.pairs,
        )


def _usual_neighbours(n_users: int) -> int:
    return int(np.clip(n_users**0.5, 5, 300))
