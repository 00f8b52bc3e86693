from copy import copy
from typing import Self

import numpy as np
from scipy import sparse

from recsys_core.datasets.arrays import run_starts
from recsys_core.datasets.interactions import Interactions, pair_sums, row_items
from recsys_core.models.base import Card, Cost, Model, Size
from recsys_core.training.context import Context


class BuyAgain(Model):
    name = "buy-again"
    card = Card(
        family="Baselines",
        idea="Each user gets back what they bought most often, the latest first among equals, and then popular items.",
        formula=r"s(u,i) = \text{times } u \text{ bought } i + \text{recency below } 1",
    )
    needs = "repeats"
    scores_densely = False
    stored = ("habits",)
    habits: sparse.csr_array

    def learn(self, data: Interactions, context: Context) -> None:
        bought = np.arange(len(data.user)) if data.is_purchase is None else np.flatnonzero(data.is_purchase)
        if data.time is not None:
            # Several lines for one item in one order are one purchase.
            bought = bought[run_starts(data.user[bought], data.time[bought], data.item[bought])]
        user, item = data.user[bought], data.item[bought]
        later_events = data.sequence_starts[user + 1] - bought
        _, from_the_end = np.unique((user * np.int64(data.n_items) + item)[::-1], return_index=True)
        self.habits = pair_sums(user, item, np.ones(len(user)), data.shape)
        self.habits.data += (1 / (1 + later_events[::-1][from_the_end])).astype(np.float32)

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        return copy(self).fit(visitors)

    def score(self, users: np.ndarray) -> sparse.csr_array:
        return self.habits[users]

    def contributions(self, user: int, item: int) -> np.ndarray:
        return np.asarray((row_items(self.data.matrix, user) == item) * self.habits[user, item])

    def cost(self, size: Size) -> Cost:
        return Cost(2e-7 * size.pairs + 5e-6 * size.users, 60 * size.pairs)
