"""Accuracy from the ranks of held-out items.

A run is reduced to one number for each target: its rank in its user's list, from 1, or 0 if it is not there. Every
metric at every K, for any subset of targets, follows from those ranks.
"""

from functools import lru_cache

import numpy as np

from recsys_core.errors import TailscopeError
from recsys_core.parallel import blocks
from recsys_core.ranking.lists import LIST_LENGTH

METRIC_NAMES = {
    "ndcg": "NDCG",
    "recall": "Recall",
    "hit_rate": "Hit rate",
    "precision": "Precision",
    "mrr": "MRR",
    "map": "MAP",
    "revenue_recall": "Revenue recall",
}
METRIC_MEANINGS = {
    "ndcg": "hits near the top count for more; 1 is a perfect list",
    "recall": "the share of a user's held-out items that the list holds",
    "hit_rate": "the share of users with at least one hit",
    "precision": "the share of the list's places that are hits",
    "mrr": "one over the rank of the first hit",
    "map": "precision at each hit, averaged",
    "revenue_recall": "the share of a user's held-out spending that the list holds",
}
_GAINS = 1 / np.log2(np.arange(2, LIST_LENGTH + 2))


def check_k(k: int) -> None:
    if not 1 <= k <= LIST_LENGTH:
        raise TailscopeError(f"K must be from 1 to {LIST_LENGTH}, the length of the stored lists, not {k}.")


def target_ranks(lists: np.ndarray, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
    """The rank of each of `items` in its row of `lists`."""
    ranks = np.zeros(len(items), dtype=np.uint8)
    for block in blocks(len(items), 20_000):
        found = lists[rows[block]] == items[block, None]
        ranks[block] = np.where(found.any(axis=1), found.argmax(axis=1) + 1, 0)
    return ranks


def is_hit(ranks: np.ndarray, k: int) -> np.ndarray:
    return (ranks > 0) & (ranks <= k)


class Targets:
    """Some held-out items with their owners, which are users or items, numbered from 0. No run changes this part."""

    def __init__(self, owner: np.ndarray, revenue: np.ndarray | None = None) -> None:
        self.owner, self.revenue, self.sizes = owner, revenue, np.bincount(owner)
        self._possible = lru_cache(maxsize=1)(self._most)

    def per_owner(self, metric: str, ranks: np.ndarray, k: int) -> np.ndarray:
        """NaN for an owner without targets."""
        if metric not in METRIC_NAMES:
            raise TailscopeError(f"There is no metric called {metric!r}. Choose from {', '.join(METRIC_NAMES)}.")
        hits = np.flatnonzero(is_hit(ranks, k))
        if metric in ("mrr", "map", "hit_rate"):
            hits = hits[np.lexsort((ranks[hits], self.owner[hits]))]
        owner = self.owner[hits]
        achieved = np.bincount(owner, self._gains(metric, hits, ranks[hits]), minlength=len(self.sizes))
        return achieved / self._possible(metric, k)

    def _gains(self, metric: str, hits: np.ndarray, rank: np.ndarray) -> np.ndarray | None:
        """What each hit adds. None is 1."""
        if metric in ("mrr", "map", "hit_rate"):
            nth = np.arange(1, len(hits) + 1) - np.searchsorted(self.owner[hits], self.owner[hits])
            return {"mrr": (nth == 1) / rank, "map": nth / rank, "hit_rate": nth == 1}[metric]
        if metric == "revenue_recall" and self.revenue is not None:
            return self.revenue[hits]
        return _GAINS[rank - 1] if metric == "ndcg" else None

    def _most(self, metric: str, k: int) -> np.ndarray:
        if metric == "revenue_recall":
            possible = np.bincount(self.owner, self.revenue)
        elif metric == "ndcg":
            possible = np.append(0, np.cumsum(_GAINS))[self.sizes.clip(max=k)]
        elif metric == "precision":
            possible = k * (self.sizes > 0)
        else:
            possible = self.sizes if metric == "recall" else self.sizes.clip(max=k if metric == "map" else 1)
        return np.where(possible > 0, possible, np.nan)


def per_owner(
    metric: str, owner: np.ndarray, ranks: np.ndarray, k: int, revenue: np.ndarray | None = None
) -> np.ndarray:
    return Targets(owner, revenue).per_owner(metric, ranks, k)
