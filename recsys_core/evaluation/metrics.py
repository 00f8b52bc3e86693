"""Accuracy from the ranks of held-out items.

A run is reduced to one number for each target: its rank in its user's list, from 1, or 0 if it is not there. Every
metric at every K, for any subset of targets, follows from those ranks.
"""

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


def per_owner(
    metric: str, owner: np.ndarray, ranks: np.ndarray, k: int, revenue: np.ndarray | None = None
) -> np.ndarray:
    """The metric for each owner, 0 to `owner.max()`, of the targets. NaN for one that has none."""
    sizes = np.bincount(owner)
    hit = is_hit(ranks, k)
    hit_owner, rank = owner[hit], ranks[hit].astype(np.int64)

    def total(weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(hit_owner, weights, minlength=len(sizes)).astype(float)

    if metric == "recall":
        achieved, possible = total(), sizes
    elif metric == "revenue_recall":
        achieved, possible = total(None if revenue is None else revenue[hit]), np.bincount(owner, revenue)
    elif metric == "precision":
        achieved, possible = total(), k * (sizes > 0)
    elif metric == "hit_rate":
        achieved, possible = total().clip(max=1), sizes.clip(max=1)
    elif metric == "ndcg":
        achieved, possible = total(_GAINS[rank - 1]), np.append(0, np.cumsum(_GAINS))[sizes.clip(max=k)]
    elif metric in ("mrr", "map"):
        order = np.lexsort((rank, hit_owner))
        hit_owner, rank = hit_owner[order], rank[order]
        nth = np.arange(1, len(rank) + 1) - np.searchsorted(hit_owner, hit_owner)
        achieved = total((nth == 1 if metric == "mrr" else nth) / rank)
        possible = sizes.clip(max=1 if metric == "mrr" else k)
    else:
        raise TailscopeError(f"There is no metric called {metric!r}. Choose from {', '.join(METRIC_NAMES)}.")
    return np.divide(achieved, possible, out=np.full(len(sizes), np.nan), where=possible > 0)
