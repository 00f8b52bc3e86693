"""The one top-k. It works on blocks of users, so memory never grows as users x items."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any, Protocol, TypeVar

import numpy as np
from scipy import sparse

from recsys_core.datasets.dataset import Stage
from recsys_core.errors import TailscopeError
from recsys_core.parallel import THREADS, blocks, serial_blas, spread
from recsys_core.progress import Progress, Update, silent
from recsys_core.ranking import selection
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.lists import LIST_LENGTH, NO_ITEM, Lists
from recsys_core.ranking.products import Products, Shelves, offer_products
from recsys_core.ranking.selection import Pools
from recsys_core.ranking.ties import best_first, tie_places

_MOST_PRODUCT_USERS = 1536
Result = TypeVar("Result")
Tile = tuple[int, Any]
"""The first item's index, and scores in one of three forms.

A users x items array; a sparse one, where a missing entry means no evidence; or one row that holds for every user.
"""


class Scorer(Protocol):
    """One whose scores are dot products can also have a method `products`, and is then ranked faster."""

    @property
    def users_per_block(self) -> int: ...

    def tiles(self, users: np.ndarray) -> Iterable[Tile]: ...


class Ranker:
    """Turns any scorer into lists.

    `groups` gives each item the list that it competes for, or -1 for none. Lists that a scorer leaves short go on with
    the `fallback` for each user's segment, which `segments` gives where users are not numbered as in the fallback.
    """

    def __init__(
        self,
        excluded: sparse.csr_array,
        groups: np.ndarray,
        fallback: Fallback | None = None,
        segments: np.ndarray | None = None,
    ) -> None:
        self.excluded = (excluded.indptr.astype(np.int32, copy=False), excluded.indices.astype(np.int32, copy=False))
        self.groups = groups.astype(np.int32)
        self.n_groups = max(int(groups.max(initial=0)) + 1, 1)
        self.fallback, self.segments = fallback, fallback.segments if fallback and segments is None else segments
        self._fallback_orders: dict[tuple[int, int], np.ndarray] = {}
        self.tie = tie_places(len(groups))
        self.item_of_tie = np.empty_like(self.tie)
        self.item_of_tie[self.tie] = np.arange(len(groups))
        self._shared: tuple[Any, list[np.ndarray]] = (None, [])

    @classmethod
    def for_stage(cls, stage: Stage, groups: np.ndarray | int = 0) -> "Ranker":
        return cls(stage.excluded, np.where(stage.candidates, groups, -1), Fallback(stage.history, stage.segments))

    def lists(self, scorer: Scorer, users: np.ndarray, k: int = LIST_LENGTH, progress: Progress = silent) -> Lists:
        lists = Lists(
            np.empty((len(users), k), dtype=np.int32),
            np.empty((len(users), k), dtype=np.float32),
            np.empty(len(users), dtype=np.int32),
        )

        def keep(block: slice, by_group: list[Lists]) -> None:
            lists.items[block], lists.scores[block] = by_group[0].items, by_group[0].scores
            lists.own[block] = by_group[0].own

        self.each_block(scorer, users, k, keep, progress)
        return lists

    def each_block(
        self,
        scorer: Scorer,
        users: np.ndarray,
        k: int,
        use: Callable[[slice, list[Lists]], Result],
        progress: Progress = silent,
    ) -> list[Result]:
        """Call `use` with each block of `users` and its lists, one for each group."""
        users = users.astype(np.int32, copy=False)
        rank, height = partial(self.rank, scorer), scorer.users_per_block
        if hasattr(scorer, "products") and (self.groups >= 0).any():
            products = scorer.products()
            if len(products.items) > len(self.groups):
                raise TailscopeError(f"The model has {len(products.items)} vectors for {len(self.groups)} items.")
            rank = partial(self._rank_products, products, Shelves.of(products, self.groups, self.tie))
            height = _MOST_PRODUCT_USERS
        rounds = -(-len(users) // (height * THREADS)) or 1
        ranges, finished = blocks(len(users), max(-(-len(users) // (rounds * THREADS)), 1)), count(1)

        def work(block: slice) -> Result:
            progress(Update("Ranking", next(finished) / len(ranges)))
            return use(block, rank(users[block], k))

        with serial_blas():
            return spread(work, ranges)

    def rank(self, scorer: Scorer, users: np.ndarray, k: int) -> list[Lists]:
        """One block of users, on the calling thread."""
        pools, finite = Pools.empty(len(users), self.n_groups, k), True
        rules = (users, *self.excluded, self.groups, self.tie)
        for first_item, scores in scorer.tiles(users):
            self._check_shape(first_item, scores, len(users))
            if sparse.issparse(scores):
                scores = sparse.csr_array(scores, dtype=np.float32)
                finite &= selection.offer_sparse(pools, scores.indptr, scores.indices, scores.data, *rules)
            elif scores.ndim == 1:
                return self._from_shared(scores, users, k)
            else:
                finite &= selection.offer_dense(pools, np.ascontiguousarray(scores, np.float32), first_item, *rules)
        return self._from_pools(pools, users, finite)

    def _rank_products(self, products: Products, shelves: Shelves, users: np.ndarray, k: int) -> list[Lists]:
        pools, vectors = (
            Pools.empty(len(users), self.n_groups, k),
            np.ascontiguousarray(products.users[users], np.float32),
        )
        return self._from_pools(pools, users, offer_products(pools, vectors, shelves, users, *self.excluded))

    def _from_pools(self, pools: Pools, users: np.ndarray, finite: bool) -> list[Lists]:
        if not finite:
            raise _not_a_number()
        keys = pools.best()
        return [self._from_keys(keys[:, group], users, group) for group in range(self.n_groups)]

    def _check_shape(self, first_item: int, scores: Any, n_users: int) -> None:
        """The kernels do not check bounds, and scores may come from a user's own class."""
        if scores.shape[:-1] not in ((), (n_users,)) or first_item + scores.shape[-1] > len(self.groups):
            raise TailscopeError(
                f"The model returned scores of shape {scores.shape} for {n_users} users and {len(self.groups)} items."
            )

    def _from_keys(self, keys: np.ndarray, users: np.ndarray, group: int) -> Lists:
        scores, ties = selection.decode(keys)
        items, found = self.item_of_tie[ties], keys != selection.EMPTY
        own = found.sum(axis=1, dtype=np.int32)
        if not found.all():
            items[~found] = NO_ITEM
            scores = np.where(found, scores, np.where(found, scores, 0).min(axis=1, keepdims=True).clip(max=0))
            self._top_up(items, own, users, group)
        return Lists(items, scores, own)

    def _top_up(self, items: np.ndarray, own: np.ndarray, users: np.ndarray, group: int) -> None:
        if self.fallback is None or self.segments is None:
            return
        segments = self.segments[users]
        for segment in np.unique(segments[own < items.shape[1]]).tolist():
            if (segment, group) not in self._fallback_orders:
                order = self.fallback.order(segment)
                self._fallback_orders[segment, group] = order[self.groups[order] == group]
            # The lists of other segments count as full.
            filled = np.where(segments == segment, own, np.int32(items.shape[1]))
            selection.top_up(
                items, filled, self._fallback_orders[segment, group], users, *self.excluded, len(self.groups)
            )

    def _from_shared(self, scores: np.ndarray, users: np.ndarray, k: int) -> list[Lists]:
        ordered_for, orders = self._shared
        if ordered_for is not scores:
            orders = self._orders(scores)
            self._shared = (scores, orders)
        by_group = []
        for order in orders:
            items, filled = np.full((len(users), k), NO_ITEM, dtype=np.int32), np.zeros(len(users), dtype=np.int32)
            selection.top_up(items, filled, order, users, *self.excluded, len(self.groups))
            by_group.append(Lists(items, scores[items].astype(np.float32), (items >= 0).sum(axis=1, dtype=np.int32)))
        return by_group

    def _orders(self, scores: np.ndarray) -> list[np.ndarray]:
        if np.isnan(scores).any():
            raise _not_a_number()
        order = best_first(scores)
        order = order[scores[order] > -np.inf]
        return [order[self.groups[order] == group] for group in range(self.n_groups)]


def _not_a_number() -> TailscopeError:
    return TailscopeError("The model gave a score that is not a number. Lower its learning rate or raise its l2.")
