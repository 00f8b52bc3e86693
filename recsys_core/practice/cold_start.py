"""Hide some users or items completely, and see how well each method does as their first interactions arrive.

Every method learns from the training part alone, and is judged on what the hidden ones did after their first ten.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from recsys_core.datasets.arrays import offsets
from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.interactions import Interactions, pair_sums
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.models.base import Model
from recsys_core.models.protocf import ProtoCf
from recsys_core.models.tfidf import TfIdf
from recsys_core.parallel import blocks
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.scorers import FunctionScorer, block_height, dense_scores
from recsys_core.ranking.top_k import Ranker

ARRIVALS = (0, 1, 3, 5, 10)
USER_K = 20
_LEAST, _MOST_HIDDEN, _MOST_JUDGES, _NEIGHBOURS = ARRIVALS[-1] + 3, 500, 4_000, 3
Fit = Callable[[Interactions], Model]


def _choose(counts: np.ndarray, noun: str) -> np.ndarray:
    able = np.flatnonzero(counts >= _LEAST)
    if len(able) < 20:
        raise TailscopeError(
            f"This needs 20 {noun} with at least {_LEAST} interactions in the training part, and there are {len(able)}."
        )
    return np.sort(np.random.default_rng(0).permutation(able)[: np.clip(len(able) // 10, 5, _MOST_HIDDEN)])


def _arrival(data: Interactions, owner: np.ndarray) -> np.ndarray:
    """For each event, how many other pairs its user or item, the `owner`, had before this event's pair."""
    chance = np.random.default_rng(0).random(len(owner))
    order = np.lexsort((chance, data.time if data.time is not None else chance))
    pairs, first, pair_of = np.unique(
        (data.user.astype(np.int64) * data.n_items + data.item)[order], return_index=True, return_inverse=True
    )
    owners = owner[order][first]
    by_owner = np.lexsort((first, owners))
    place = np.empty(len(pairs), dtype=np.int64)
    place[by_owner] = np.arange(len(pairs)) - offsets(owners[by_owner], owners.max() + 1)[owners[by_owner]]
    arrival = np.empty(len(owner), dtype=np.int64)
    arrival[order] = place[pair_of]
    return arrival


def _pairs(data: Interactions, events: np.ndarray) -> sparse.csr_array:
    return pair_sums(data.user[events], data.item[events], np.ones(events.sum()), data.shape)


class NewUsers:
    """Each method gives arrivals x users of NDCG@20. A user's first ten items are never candidates."""

    def __init__(self, dataset: Dataset) -> None:
        self.stage, data = dataset.validation, dataset.validation.history
        self.users, self.arrival = _choose(data.activity, "users"), _arrival(data, data.user)
        self.hidden = np.isin(data.user, self.users)
        self.rest, early = data.subset(~self.hidden), self.arrival < ARRIVALS[-1]
        self.targets = _pairs(data, self.hidden & ~early)[self.users].tocoo()
        self.excluded = _pairs(data, self.hidden & early)[self.users]

    def _judge(self, scorer: Any, segments: np.ndarray) -> np.ndarray:
        fallback = Fallback(self.rest, segments)
        ranker = Ranker(self.excluded, np.where(self.stage.candidates, 0, -1), fallback, fallback.segments[self.users])
        lists = ranker.lists(scorer, np.arange(len(self.users)), USER_K).items
        return per_owner("ndcg", self.targets.row, target_ranks(lists, self.targets.row, self.targets.col), USER_K)

    def by_popularity(self, in_segments: bool) -> np.ndarray:
        silent = FunctionScorer(lambda rows: sparse.csr_array((len(rows), self.rest.n_items)))
        segments = self.stage.segments if in_segments else np.full_like(self.stage.segments, -1)
        return np.tile(self._judge(silent, segments), (len(ARRIVALS), 1))

    def by_model(self, fit: Fit) -> np.ndarray:
        """It is fitted once, without these users, and then reads their first items."""
        model, results = fit(self.rest), [self.by_popularity(True)[0]]
        for n in ARRIVALS[1:]:
            first = self.stage.history.subset(self.hidden & (self.arrival < n))
            visitors = replace(
                first, n_users=len(self.users), user=np.searchsorted(self.users, first.user).astype(np.int32)
            )
            results.append(self._judge(model.for_visitors(visitors, None), self.stage.segments))
        return np.array(results)


class NewItems:
    """Each method gives arrivals x items: the share of an item's later users who have it in their best tenth."""

    def __init__(self, dataset: Dataset) -> None:
        self.data = data = dataset.validation.history
        self.items, self.arrival = _choose(data.popularity, "items"), _arrival(data, data.item)
        self.hidden = np.isin(data.item, self.items)
        self.rest, self.k = self.known_after(0), max(len(self.items) // 10, 1)
        targets = _pairs(data, self.hidden & (self.arrival >= ARRIVALS[-1]))[:, self.items]
        users = np.flatnonzero((np.diff(targets.indptr) > 0) & (self.rest.activity > 0))
        self.users = np.sort(np.random.default_rng(0).permutation(users)[:_MOST_JUDGES])
        self.targets = targets[self.users].tocoo()
        self.excluded = _pairs(data, self.hidden & (self.arrival < ARRIVALS[-1]))[self.users][:, self.items]

    def known_after(self, arrivals: int) -> Interactions:
        return self.data.subset(~self.hidden | (self.arrival < arrivals))

    def _judge(self, scores: np.ndarray) -> np.ndarray:
        """From users x hidden items. Ties fall at random for each user, so that no evidence gives chance."""
        order = np.lexsort((np.random.default_rng(0).random(scores.shape), -scores, self.excluded.toarray()), axis=1)
        return self._by_item(target_ranks(order[:, : self.k], self.targets.row, self.targets.col) > 0)

    def _by_item(self, found: np.ndarray) -> np.ndarray:
        return np.asarray(pd.Series(found).groupby(self.targets.col).mean())

    def _scores(self, model: Model, items: np.ndarray) -> np.ndarray:
        rows = blocks(len(self.users), block_height(self.data.n_items))
        return np.concatenate([dense_scores(model, self.users[block], self.data.n_items)[:, items] for block in rows])

    def by_chance(self) -> np.ndarray:
        open_items = len(self.items) - np.diff(self.excluded.indptr)
        return np.tile(self._by_item((self.k / open_items).clip(max=1)[self.targets.row]), (len(ARRIVALS), 1))

    def by_content(self, model: Model) -> np.ndarray:
        """For a model that places an item by its attributes alone, fitted without any hidden item's interactions."""
        return np.tile(self._judge(self._scores(model, self.items)), (len(ARRIVALS), 1))

    def by_neighbours(self, model: Model) -> np.ndarray:
        """The mean score of the three known items nearest by attributes: for a vector model, their mean vector's."""
        content = TfIdf().fit(self.rest)
        alike = FunctionScorer(
            lambda rows: (content.by_item[self.items[rows]] @ content.by_term).toarray(),
            block_height(self.data.n_items),
        )
        ranker = Ranker(
            sparse.csr_array((len(self.items), self.data.n_items)), np.where(self.rest.popularity > 0, 0, -1)
        )
        nearest = ranker.lists(alike, np.arange(len(self.items)), _NEIGHBOURS).items
        scores = self._scores(model, nearest.ravel()).reshape(len(self.users), -1, _NEIGHBOURS)
        scores = np.nan_to_num(scores, neginf=scores[np.isfinite(scores)].min(initial=0))
        return np.tile(self._judge(scores.mean(axis=2)), (len(ARRIVALS), 1))

    def by_refitting(self, fit: Fit) -> np.ndarray:
        refitted = [self._judge(self._scores(fit(self.known_after(n)), self.items)) for n in ARRIVALS[1:]]
        return np.array([self.by_chance()[0], *refitted])

    def by_prototypes(self, model: ProtoCf) -> np.ndarray:
        """No refit: each prototype comes from the item's first users, and scores by the few-shot term alone."""
        vectors, results = np.hsplit(model.user_vectors, 2)[1], [self.by_chance()[0]]
        for n in ARRIVALS[1:]:
            support = self.known_after(n).by_item[self.items]
            prototypes = np.array(
                [
                    model.networks.prototype_of(vectors[users])[0]
                    for users in np.split(support.indices, support.indptr[1:-1])
                ]
            )
            results.append(self._judge(vectors[self.users] @ prototypes.T))
        return np.array(results)
