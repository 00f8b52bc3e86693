"""A split as plain arrays, which any environment can read, and the one measure of everybody's lists."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

K = 20


@dataclass
class Log:
    """The history is sorted by user and then by time. Ratings are 1 where there are none."""

    user: np.ndarray
    item: np.ndarray
    rating: np.ndarray
    is_ordered: np.ndarray
    target_user: np.ndarray
    target_item: np.ndarray
    target_rating: np.ndarray

    @cached_property
    def pairs(self) -> sparse.csr_matrix:
        return sparse.csr_matrix((np.ones(len(self.user), dtype=np.float32), (self.user, self.item))).sign()

    def accuracy(self, users: np.ndarray, lists: np.ndarray) -> dict[str, float]:
        width = max(self.target_item.max(), self.item.max()) + 2
        hits = np.isin(users[:, None] * width + lists[:, :K], self.target_user * np.int64(width) + self.target_item)
        sizes, gains = np.bincount(self.target_user, minlength=users.max() + 1)[users], 1 / np.log2(np.arange(K) + 2)
        hits, sizes = hits[sizes > 0], sizes[sizes > 0]
        return {
            "ndcg": float((hits @ gains / gains.cumsum()[sizes.clip(max=K) - 1]).mean()),
            "recall": float((hits.sum(axis=1) / sizes).mean()),
        }

    def rating_error(self, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> float:
        known = self.target_item < self.pairs.shape[1]
        predicted = predict(self.target_user[known], self.target_item[known]).clip(self.rating.min(), self.rating.max())
        return float(np.sqrt(np.mean((predicted - self.target_rating[known]) ** 2)))


@dataclass
class Fitted:
    recommend: Callable[[np.ndarray], np.ndarray]
    """These users' top K, without their own items."""
    predict: Callable[[np.ndarray, np.ndarray], np.ndarray] | None = None
    seconds: float | None = None
    """Where the adapter times the fit itself, to leave out data conversion or to extrapolate."""


Fit = Callable[[dict[str, Any]], Fitted]
"""What is timed. An adapter makes one from a log and a model's name, and so converts the data off the clock."""
