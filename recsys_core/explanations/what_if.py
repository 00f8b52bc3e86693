"""One user's list under other histories, with the model's parameters fixed."""

from collections.abc import Sequence

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.datasets.interactions import Edit, row_items
from recsys_core.models.base import Model
from recsys_core.ranking.penalty import popularity_offsets
from recsys_core.ranking.scorers import dense_scores
from recsys_core.ranking.ties import tie_places

_PREFIXES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64)


class Scenario:
    """`user` is None for someone new. The user's own items stay masked even when removed, so they never come back."""

    def __init__(self, model: Model, stage: Stage, user: int | None, penalty: float = 0) -> None:
        self.model, self.user, n_items = model, user, model.data.n_items
        self.offsets = np.where(stage.candidates[:n_items], popularity_offsets(model.data.popularity, penalty), -np.inf)
        self.masks_history, self.ties = bool(stage.excluded.nnz), tie_places(len(stage.candidates))[:n_items]
        if user is not None:
            known = row_items(stage.excluded, user)
            self.offsets[known[known < n_items]] = -np.inf

    def scores(self, edits: Sequence[Edit]) -> np.ndarray:
        """Edits x items, with minus infinity for what is masked or has no evidence."""
        model = self.model.for_visitors(self.model.data.visitors(self.user, [Edit(), *edits]), self.user)
        scores = dense_scores(model, np.arange(1, len(edits) + 1), len(self.offsets))
        scores += self.offsets
        for row, edit in zip(scores, edits, strict=True):
            row[list(edit.added) if self.masks_history else []] = -np.inf
        return scores

    def ranks(self, scores: np.ndarray, item: int) -> np.ndarray:
        """The item's rank in each row, from 1; infinity where it has no score."""
        own = scores[:, [item]]
        ahead = (scores > own) | ((scores == own) & (self.ties > self.ties[item]))
        return np.where(np.isfinite(own[:, 0]), 1.0 + ahead.sum(axis=1), np.inf)

    def order(self, scores: np.ndarray) -> np.ndarray:
        """The items of one row that have a score, best first."""
        return np.lexsort((self.ties, scores))[::-1][: np.isfinite(scores).sum()]

    def ranks_without(self, item: int, removals: Sequence[Sequence[int]]) -> np.ndarray:
        return self.ranks(self.scores([Edit(removed) for removed in removals]), item)

    def smallest_removal(self, item: int, suspects: np.ndarray, k: int) -> tuple[list[int], float] | None:
        """A few of the `suspects`, strongest first, without which the item leaves the top `k`, and its rank then.

        No single one of them can be spared. A smaller set may still exist.
        """
        prefixes = [suspects[:size].tolist() for size in sorted({min(size, len(suspects)) for size in _PREFIXES} - {0})]
        if not prefixes or not len(enough := np.flatnonzero(self.ranks_without(item, prefixes) > k)):
            return None
        removed = prefixes[enough[0]]
        while len(removed) > 1:
            smaller = [removed[:n] + removed[n + 1 :] for n in range(len(removed))]
            if (ranks := self.ranks_without(item, smaller)).max() <= k:
                break
            removed = smaller[int(ranks.argmax())]
        rank = float(self.ranks_without(item, [removed])[0])
        return (removed, rank) if rank > k else None
