"""The kept rows of a log in one fixed order, which is what every split works on."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from recsys_core.datasets.arrays import gather, hash_ids, mix, order_by, run_starts
from recsys_core.datasets.cleaning import Sieve
from recsys_core.datasets.recipe import Recipe
from recsys_core.datasets.vocabulary import DAY, TEST, TRAIN, VALIDATION, Clock


@dataclass
class Timeline:
    """Events sorted by user, file, time and a seeded draw. Users and items are codes into the log's ids."""

    rows: np.ndarray
    user: np.ndarray
    item: np.ndarray
    draw: np.ndarray
    """The same for all events of a pair, and unrelated to ids, popularity or row order."""
    given: np.ndarray
    time: np.ndarray | None
    clock: Clock | None
    basket: np.ndarray | None
    amount: np.ndarray | None
    n_users: int
    n_items: int

    @classmethod
    def of(cls, sieve: Sieve, recipe: Recipe) -> "Timeline":
        log = sieve.log
        users, items = log.coded["user"], log.coded["item"]
        rows = np.flatnonzero(sieve.keep).astype(np.int32)
        user = users.codes[rows]
        draw = mix(hash_ids(users.values, recipe.seed)[user], hash_ids(items.values, recipe.seed)[items.codes[rows]])
        keys = [user, *([log.given[rows]] if log.given.any() else []), *([] if log.time is None else [log.time[rows]])]
        order = order_by(*keys, draw)
        del keys, user
        rows = rows[order]
        columns = {"user": users.codes, "item": items.codes, "given": log.given}
        columns |= {} if log.time is None else {"time": log.time}
        columns |= {"basket": log.coded["basket"].codes} if "basket" in log.coded else {}
        columns |= {"amount": log.number("value")} if "value" in log.coded and recipe.value_kind == "amount" else {}
        sizes = {"n_users": len(users.values), "n_items": len(items.values)}
        fields: dict[str, Any] = {"time": None, "basket": None, "amount": None} | gather(columns, rows) | sizes
        return cls(rows=rows, draw=draw[order], clock=log.clock, **fields)

    def __len__(self) -> int:
        return len(self.rows)

    @cached_property
    def test_is_given(self) -> bool:
        return bool((self.given == TEST).any())

    @cached_property
    def validation_is_given(self) -> bool:
        return bool((self.given == VALIDATION).any())

    @cached_property
    def is_return(self) -> np.ndarray:
        return np.zeros(len(self), dtype=bool) if self.amount is None else self.amount < 0

    @cached_property
    def pair(self) -> np.ndarray:
        """For each event, the number of its (user, item) pair."""
        return _number_groups(self.user, self.item)

    @cached_property
    def openers(self) -> np.ndarray:
        """Positions of the first event of each pair that is ours to split."""
        eligible = np.flatnonzero(~self.is_return & (self.given == TRAIN)).astype(np.int32)
        first = np.full(self.pair.max() + 1, len(self), dtype=np.int32)
        np.minimum.at(first, self.pair[eligible], eligible)
        return np.sort(first[first < len(self)])

    @cached_property
    def instant(self) -> np.ndarray:
        """For each event, where the stretch begins that no cut may divide: one user's moment, or whole baskets."""
        assert self.time is not None
        positions = np.arange(len(self), dtype=np.int32)
        starts = run_starts(self.user, self.given, self.time)
        if self.basket is not None:
            basket = _number_groups(self.user * np.int64(3) + self.given, self.basket + 1)
            first, last = (
                np.full(basket.max() + 1, len(self), dtype=np.int32),
                np.zeros(basket.max() + 1, dtype=np.int32),
            )
            np.minimum.at(first, basket, positions)
            np.maximum.at(last, basket, positions)
            # An id that spans more than a day is a placeholder, such as 0, and no basket.
            brief = self.time[last] - self.time[first] <= DAY
            whole = (self.basket >= 0) & (brief[basket] | (self.clock != "date"))
            reach = np.maximum.accumulate(np.where(whole, last[basket], positions))
            starts[1:] &= reach[:-1] < positions[1:]
        return np.maximum.accumulate(positions * starts)


def _number_groups(major: np.ndarray, minor: np.ndarray) -> np.ndarray:
    keys = major * np.int64(minor.max() + 1) + minor
    order = np.argsort(keys, kind="stable")
    numbers = np.empty(len(keys), dtype=np.int32)
    numbers[order] = np.cumsum(run_starts(keys[order]), dtype=np.int32) - 1
    return numbers
