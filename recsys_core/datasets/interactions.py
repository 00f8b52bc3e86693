"""What a model is given: dense indices, sparse matrices and sequences, and nothing that is held out."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from recsys_core.datasets.arrays import offsets, run_starts
from recsys_core.datasets.vocabulary import Clock


def pair_sums(user: np.ndarray, item: np.ndarray, values: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Values added up per pair, with sorted indices. `user` is sorted. A sum of 0 keeps its entry."""
    indptr = offsets(user, shape[0]).astype(np.int32)
    matrix = sparse.csr_array((values.astype(np.float32), item.astype(np.int32), indptr), shape=shape)
    matrix.sum_duplicates()
    return matrix


def with_entries(matrix: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    """`kept` has a flag for each stored entry."""
    starts = np.append(np.int32(0), np.cumsum(kept, dtype=np.int32))[matrix.indptr]
    return sparse.csr_array((matrix.data[kept], matrix.indices[kept], starts), shape=matrix.shape)


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((data, matrix.indices, matrix.indptr), shape=matrix.shape)


def row_of_entries(matrix: sparse.csr_array) -> np.ndarray:
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), np.diff(matrix.indptr))


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    rows = row_of_entries(matrix)
    lengths = np.sqrt(np.bincount(rows, matrix.data**2, minlength=matrix.shape[0])).astype(np.float32)
    return with_data(matrix, matrix.data / lengths.clip(1e-12)[rows])


def row_items(matrix: sparse.csr_array, row: int) -> np.ndarray:
    return np.asarray(matrix.indices[matrix.indptr[row] : matrix.indptr[row + 1]])


class Edit(NamedTuple):
    """A change to one user's history, in item indices."""

    removed: Sequence[int] = ()
    added: Sequence[int] = ()


_PER_EVENT = ("user", "item", "time", "rating", "weight", "is_purchase", "basket")


@dataclass(eq=False)
class Interactions:
    """Events sorted by user and then by time. Every user and every item has at least one."""

    n_users: int
    n_items: int
    user: np.ndarray
    item: np.ndarray
    time: np.ndarray | None = None
    clock: Clock | None = None
    rating: np.ndarray | None = None
    weight: np.ndarray | None = None
    """Each event's amount times the weight of its type."""
    is_purchase: np.ndarray | None = None
    basket: np.ndarray | None = None
    weights_were_set: bool = False
    """The user gave event weights, so models follow them unless told not to."""
    items: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Attributes, one row for each item index."""

    @classmethod
    def from_matrix(cls, matrix: Any) -> "Interactions":
        """From any sparse or dense users x items matrix. Duplicates add up, and zeros are no interaction."""
        pairs = sparse.csr_array(matrix, dtype=np.float32, copy=True)
        pairs.sum_duplicates()
        pairs.eliminate_zeros()
        n_users, n_items = pairs.shape
        return cls(n_users, n_items, row_of_entries(pairs), pairs.indices.astype(np.int32), weight=pairs.data)

    @property
    def shape(self) -> tuple[int, int]:
        return self.n_users, self.n_items

    @property
    def density(self) -> float:
        return float(self.matrix.nnz / (self.n_users * self.n_items))

    def subset(self, kept: np.ndarray) -> "Interactions":
        """Some of the events, under the same indices. A user or an item may then have none."""
        return replace(self, **{name: column[kept] for name, column in self._columns().items()})

    def thinned(self, share: float, rng: np.random.Generator) -> "Interactions":
        """Without a random `share` of the events. Every user keeps their last, so that no history is empty."""
        kept = rng.random(len(self.item)) >= share
        kept[self.sequence_starts[1:] - 1] = True
        return self.subset(kept)

    def _columns(self) -> dict[str, Any]:
        return {name: column for name in _PER_EVENT if (column := getattr(self, name)) is not None}

    def visitors(self, user: int | None, edits: Sequence[Edit]) -> "Interactions":
        """One user for each edit of a user's history, or of an empty one.

        Added items come last, as purchases of weight 1 with the highest rating, at the time of the latest event.
        """
        own = np.arange(*(self.sequence_starts[user : user + 2] if user is not None else (0,)))
        latest = own[-1] if len(own) else 0
        kept = [own[~np.isin(self.item[own], edit.removed)] for edit in edits]
        events = np.concatenate(
            [np.append(rows, [-1] * len(edit.added)) for rows, edit in zip(kept, edits, strict=True)]
        ).astype(int)
        columns = {name: column[np.where(events < 0, latest, events)] for name, column in self._columns().items()}
        sizes = [len(rows) + len(edit.added) for rows, edit in zip(kept, edits, strict=True)]
        columns["user"] = np.repeat(np.arange(len(edits), dtype=np.int32), sizes)
        columns["item"][events < 0] = [item for edit in edits for item in edit.added]
        for name in columns.keys() & {"weight", "is_purchase", "rating"} if (events < 0).any() else ():
            columns[name][events < 0] = np.nanmax(getattr(self, name)) if name == "rating" else 1
        return replace(self, n_users=len(edits), **columns)

    def visits(self, gap: int) -> np.ndarray:
        """For each event, the number of its visit: its basket, or else a run of events with no pause over `gap`."""
        starts = run_starts(self.user) if self.basket is None else run_starts(self.user, self.basket)
        if self.basket is None and self.time is not None and self.clock == "date":
            starts[1:] |= np.diff(self.time) > gap
        return np.cumsum(starts, dtype=np.int32) - 1

    def sums(self, values: np.ndarray) -> sparse.csr_array:
        return pair_sums(self.user, self.item, values, self.shape)

    @cached_property
    def matrix(self) -> sparse.csr_array:
        """Users x items, 1 for each pair."""
        counts = self.sums(np.ones(len(self.user), dtype=np.float32))
        counts.data[:] = 1
        return counts

    @cached_property
    def by_item(self) -> sparse.csr_array:
        return self.matrix.T.tocsr()

    @cached_property
    def values(self) -> sparse.csr_array:
        """The same entries as `matrix`: a pair's latest rating, or else the sum of its events' weights."""
        if self.rating is None or self.weights_were_set:
            return self.sums(np.ones(len(self.user)) if self.weight is None else self.weight)
        return self.ratings

    @cached_property
    def ratings(self) -> sparse.csr_array:
        """Each pair's latest rating, or the mean of all where that is missing."""
        assert self.rating is not None
        order = np.argsort(self.user * np.int64(self.n_items) + self.item, kind="stable")[::-1]
        latest = self.rating[order[run_starts(self.user[order], self.item[order])]][::-1]
        return with_data(self.matrix, np.where(np.isnan(latest), np.nanmean(self.rating) if len(latest) else 0, latest))

    @cached_property
    def log_values(self) -> sparse.csr_array:
        """log2(1 + value), which is 1 for a value of 1 and keeps a bulk order from drowning the rest."""
        return with_data(self.matrix, np.log2(1 + self.values.data.clip(0)))

    @cached_property
    def popularity(self) -> np.ndarray:
        """Each item's number of users."""
        return np.bincount(self.matrix.indices, minlength=self.n_items)

    @cached_property
    def activity(self) -> np.ndarray:
        """Each user's number of items."""
        return np.diff(self.matrix.indptr)

    @cached_property
    def sequence_starts(self) -> np.ndarray:
        return offsets(self.user, self.n_users)

    def event_order(self, rng: np.random.Generator) -> np.ndarray:
        """Each user's events in time order, or in a random one where the log has none."""
        return (
            np.arange(len(self.user)) if self.time is not None else np.argsort(self.user + rng.random(len(self.user)))
        )

    def sequences(self, users: np.ndarray) -> list[np.ndarray]:
        return [self.item[self.events_of(user)] for user in users]

    def events_of(self, user: int) -> slice:
        """`item[events_of(user)]` is the user's sequence, oldest first."""
        return slice(self.sequence_starts[user], self.sequence_starts[user + 1])
