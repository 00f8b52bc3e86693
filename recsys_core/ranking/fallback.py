"""What a user gets where a model has nothing to say: what is popular in their segment."""

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.ranking.ties import best_first

_PRIOR_USERS = 20


class Fallback:
    """`segments` has a code for every user, known or new, with -1 for none. That one stands for everybody."""

    def __init__(self, history: Interactions, segments: np.ndarray) -> None:
        self.history, self.segments = history, segments
        self._orders: dict[int, np.ndarray] = {}

    def scores(self, segment: int) -> np.ndarray:
        """The share of the segment that had each item. A small segment leans on everybody's shares."""
        history = self.history
        members = np.flatnonzero(self.segments[: history.n_users] == segment) if segment >= 0 else np.zeros(0, int)
        own = sparse.csr_array(history.matrix[members]).sum(axis=0)
        return np.asarray((own + _PRIOR_USERS * history.popularity / history.n_users) / (len(members) + _PRIOR_USERS))

    def order(self, segment: int) -> np.ndarray:
        if segment not in self._orders:
            self._orders[segment] = best_first(self.scores(segment))
        return self._orders[segment]

    def lists(self, users: np.ndarray, candidates: np.ndarray, k: int) -> np.ndarray:
        """For users with no history. -1 fills a list that the candidates cannot."""
        segments, rows = np.unique(self.segments[users], return_inverse=True)
        lists = np.full((len(segments), k), -1, dtype=np.int32)
        for row, order in zip(lists, map(self.order, segments.tolist()), strict=True):
            best = order[candidates[order]][:k]
            row[: len(best)] = best
        return lists[rows]
