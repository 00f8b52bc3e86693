import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Cost, Model, Size
from recsys_core.training.context import Context


class Popularity(Model):
    name = "popularity"
    card = Card(
        family="Baselines",
        idea="Everyone gets the items with the most users. A model that cannot beat this has learnt nothing personal.",
        formula=r"s(u,i) = n_i",
    )
    scores_densely = False
    stored = ("item_scores",)
    remainder_means = "the number of users who had it"
    item_scores: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        self.item_scores = data.popularity.astype(np.float32)

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.item_scores

    def contributions(self, user: int, item: int) -> np.ndarray:
        return np.zeros(0)

    def cost(self, size: Size) -> Cost:
        return Cost(2e-6 * size.users, 20 * size.pairs)
