"""A cleaned log with its split and attributes.

Users and items are numbered by the part in which they first occur. So what a model may know is always a prefix of the
indices, and nothing that is held out can shift one.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
from pydantic import BaseModel
from scipy import sparse

from recsys_core.datasets.arrays import present
from recsys_core.datasets.ids import event_code, match_ids
from recsys_core.datasets.interactions import Interactions, pair_sums, row_of_entries, with_data
from recsys_core.datasets.ledger import Ledger
from recsys_core.datasets.recipe import Recipe
from recsys_core.datasets.vocabulary import PART_NAMES, TEST, TRAIN, VALIDATION, Clock, clock_unit, natural_times
from recsys_core.errors import TailscopeError

_MOST_SEGMENTS = 100


class DatasetInfo(BaseModel):
    name: str
    digest: str
    users: int
    items: int
    interactions: int
    """Distinct pairs."""
    events: int
    part_pairs: list[int]
    split: str
    split_reason: str
    test_is_given: bool
    clock: Clock | None
    event_types: list[str]
    event_weights: list[float]
    purchase_type: int | None
    recipe: Recipe
    """As the user gave it, with every guess filled in."""
    ledger: Ledger
    source: str
    credit: str = ""


@dataclass(frozen=True, eq=False)
class Stage:
    """One held-out part, and all that is known before it."""

    history: Interactions
    targets: sparse.csr_array
    """Users with a history x every item of the dataset. Its entries hold revenue where there are prices, else 1."""
    cold_targets: sparse.csr_array
    """The same for the users who have no history."""
    candidates: np.ndarray
    """Which of the known items may be recommended."""
    excluded: sparse.csr_array
    """What each user's list must not hold."""
    segments: np.ndarray
    """A code for each user of the dataset, or -1."""

    @cached_property
    def target_users(self) -> np.ndarray:
        return row_of_entries(self.targets)

    @cached_property
    def evaluated_users(self) -> np.ndarray:
        return np.flatnonzero(np.diff(self.targets.indptr))

    @cached_property
    def popularity(self) -> np.ndarray:
        """Known users of every item of the dataset, 0 for those never seen."""
        return np.pad(self.history.popularity, (0, self.targets.shape[1] - self.history.n_items))


@dataclass(frozen=True, eq=False)
class Dataset:
    info: DatasetInfo
    events: dict[str, np.ndarray]
    """`user`, `item` and `part`, and where the log has them `time`, `value`, `event`, `basket` and `price`."""
    items: pd.DataFrame
    users: pd.DataFrame

    def __repr__(self) -> str:
        info = self.info
        return (
            f"<Dataset {info.name!r}: {info.users:,} users, {info.items:,} items, {info.interactions:,} interactions>"
        )

    @property
    def name(self) -> str:
        return self.info.name

    @property
    def has_times(self) -> bool:
        """Times that can be compared between users."""
        return self.info.clock in ("date", "period")

    @property
    def has_prices(self) -> bool:
        return "price" in self.events or "price" in self.items

    @cached_property
    def validation(self) -> Stage:
        return self._stage(VALIDATION)

    @cached_property
    def test(self) -> Stage:
        return self._stage(TEST)

    @cached_property
    def whole(self) -> Stage:
        """All parts as history, with nothing left to find: for serving."""
        return self._stage(TEST + 1)

    @cached_property
    def segment_codes(self) -> tuple[np.ndarray, list[str]]:
        """By the first segment column: each user's code, and the codes' names. Beyond the largest, the code is -1."""
        if not self.segments:
            return np.full(len(self.users), -1), []
        values = self.users[f"segment:{self.segments[0]}"]
        largest = (
            values[values != ""]
            .value_counts()
            .sort_index()
            .sort_values(ascending=False, kind="stable")
            .index[:_MOST_SEGMENTS]
        )
        return largest.get_indexer(values), list(map(str, largest))

    @cached_property
    def titles(self) -> pd.Series:
        """What to call each item: its title, or else its id."""
        return self.items["title"].fillna(self.items["id"]) if "title" in self.items else self.items["id"]

    @cached_property
    def categories(self) -> tuple[sparse.csr_array, list[str]]:
        """Items x categories, and the categories' names, the most common first."""
        if "categories" not in self.items:
            return sparse.csr_array((len(self.items), 0), dtype=np.float32), []
        labels = self.items["categories"].explode().dropna()
        names = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index
        shape = (len(self.items), len(names))
        return pair_sums(labels.index.to_numpy(), names.get_indexer(labels), np.ones(len(labels)), shape), list(names)

    @property
    def segments(self) -> list[str]:
        return [column.removeprefix("segment:") for column in self.users if column.startswith("segment:")]

    @cached_property
    def _ids(self) -> dict[str, pa.Array]:
        tables = {"user": self.users, "item": self.items}
        return {kind: pa.chunked_array([pa.array(table["id"])]).combine_chunks() for kind, table in tables.items()}

    def find(self, kind: str, ids: pa.Array) -> np.ndarray:
        """Indices of the "user" or "item" `ids`, with -1 for those unknown."""
        return match_ids(ids, self._ids[kind])

    def index(self, kind: str, id: object) -> int:
        found = int(self.find(kind, pa.array([str(id)]))[0])
        if found < 0:
            raise TailscopeError(f"The dataset {self.name} has no {kind} with the id {str(id)!r}.")
        return found

    def check_event_types(self, names: Iterable[str]) -> None:
        for name in names:
            event_code(self.info.event_types, name)

    def scored_events(self, part: int) -> np.ndarray:
        """A mask of the part's events, without those that repeat an earlier part's pair and so are no targets."""
        rows = self.events["part"] == part
        if part != TRAIN:
            excluded = (self.test if part == TEST else self.validation).excluded
            rows[rows] = ~holds(excluded, self.events["user"][rows], self.events["item"][rows])
        return np.asarray(rows)

    def part_table(self, part: int) -> pd.DataFrame:
        """One part's events in the user's own ids."""
        events, rows = self.events, self.scored_events(part)
        table = {kind: self._ids[kind].take(events[kind][rows]).to_pandas() for kind in ("user", "item")}
        if "time" in events:
            table["time"] = natural_times(events["time"][rows], self.info.clock)
        if "event" in events:
            table["event"] = pd.Categorical.from_codes(events["event"][rows], self.info.event_types)
        return pd.DataFrame(
            table | {name: events[name][rows] for name in ("value", "basket", "price") if name in events}
        )

    def parts(self) -> dict[str, pd.DataFrame]:
        return {name: self.part_table(part) for part, name in enumerate(PART_NAMES)}

    def amounts(self) -> np.ndarray | None:
        """Units of each event; one where the amount is missing, or is 0 on an event that is no purchase."""
        if "value" not in self.events or self.info.recipe.value_kind != "amount":
            return None
        return np.where(self.events["value"] > 0, self.events["value"], np.float32(1))

    def purchases(self) -> np.ndarray | None:
        return None if self.info.purchase_type is None else self.events["event"] == self.info.purchase_type

    def revenue(self) -> np.ndarray:
        """Of each event: price times amount, for purchases alone."""
        events = self.events
        price = events.get("price", np.full(len(events["item"]), np.nan, dtype=np.float32))
        if "price" in self.items:
            price = np.where(np.isnan(price), self.items["price"].to_numpy(np.float32)[events["item"]], price)
        factors = [factor for factor in (self.amounts(), self.purchases()) if factor is not None]
        return np.asarray(np.nan_to_num(price).clip(0) * (np.prod(factors, axis=0) if factors else 1))

    def _history(self, before: int) -> Interactions:
        info, known = self.info, self.events["part"] < before
        weight, purchases = self.amounts(), self.purchases()
        if info.recipe.event_weight:
            by_type = np.array([*info.event_weights, 1], dtype=np.float32)[self.events["event"]]
            weight = by_type if weight is None else weight * by_type
        columns = {name: self.events[name][known] for name in ("user", "item", "time", "basket") if name in self.events}
        n_items = int(columns["item"].max()) + 1
        return Interactions(
            n_users=int(columns["user"][-1]) + 1,
            n_items=n_items,
            user=columns["user"],
            item=columns["item"],
            time=columns.get("time"),
            clock=info.clock,
            rating=self.events["value"][known]
            if info.recipe.value_kind == "rating" and "value" in self.events
            else None,
            weight=None if weight is None else weight[known],
            is_purchase=None if purchases is None else purchases[known],
            basket=columns.get("basket"),
            weights_were_set=bool(info.recipe.event_weight),
            items=self.items.iloc[:n_items],
        )

    def user_with_history(self, user: object) -> int:
        index = self.index("user", user)
        if index >= self.test.history.n_users:
            raise TailscopeError(
                f"The user {user} occurs only in the test part. With no history, they get what is popular."
            )
        return index

    def _stage(self, part: int) -> Stage:
        history, recipe = self._history(part), self.info.recipe
        rows = np.flatnonzero(self.events["part"] == part)
        excluded = sparse.csr_array(history.shape, dtype=np.float32) if recipe.repeats else history.matrix
        rows = rows[~holds(excluded, self.events["user"][rows], self.events["item"][rows])]
        revenue = self.revenue()[rows] if self.has_prices else np.ones(len(rows))
        shape = (len(self.users), len(self.items))
        targets = pair_sums(self.events["user"][rows], self.events["item"][rows], revenue, shape)
        if not self.has_prices:
            targets = with_data(targets, np.ones_like(targets.data))
        candidates = np.ones(history.n_items, dtype=bool)
        if "available" in self.items:
            candidates &= history.items["available"].to_numpy(dtype=bool)
        if recipe.active_days and history.time is not None:
            recent = history.time > history.time.max() - recipe.active_days * clock_unit(self.info.clock)
            candidates &= present(history.item[recent], history.n_items)
        return Stage(
            history, targets[: history.n_users], targets[history.n_users :], candidates, excluded, self.segment_codes[0]
        )


def holds(matrix: sparse.csr_array, users: np.ndarray, items: np.ndarray) -> np.ndarray:
    inside = (users < matrix.shape[0]) & (items < matrix.shape[1])
    if inside.any():
        inside[inside] = matrix[users[inside], items[inside]] != 0
    return inside
