"""Decide which rows count, and write every decision in the ledger."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from recsys_core.datasets.arrays import hash_ids, present
from recsys_core.datasets.ids import event_code, label_key, match_ids
from recsys_core.datasets.ledger import EXAMPLES, Drop, Ledger
from recsys_core.datasets.reading import cells
from recsys_core.datasets.reading.log import Log
from recsys_core.datasets.reading.times import NO_TIME, parse_bound
from recsys_core.datasets.recipe import NO_COLUMN, Recipe
from recsys_core.datasets.vocabulary import PART_NAMES, TEST, TRAIN
from recsys_core.errors import TailscopeError
from recsys_core.text import listed


@dataclass
class Sieve:
    """The rows of a log that still count."""

    log: Log
    keep: np.ndarray
    ledger: Ledger

    @classmethod
    def start(cls, log: Log) -> "Sieve":
        rows = len(log) + sum(drop.rows for drop in log.rejected)
        sieve = cls(log, np.ones(len(log), dtype=bool), Ledger(rows=rows, drops=list(log.rejected)))
        sieve.ledger.users, sieve.ledger.items = sieve.remaining("user"), sieve.remaining("item")
        return sieve

    def copy(self) -> "Sieve":
        return Sieve(self.log, self.keep.copy(), self.ledger.model_copy(deep=True))

    def remaining(self, role: str) -> int:
        column = self.log.coded[role]
        return int(present(column.codes[self.keep], len(column.values)).sum())

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        """`unwanted` is a mask over all rows."""
        rows = np.flatnonzero(unwanted & self.keep)
        if not len(rows):
            return
        self.keep[rows] = False
        examples = [self.log.show(row) for row in rows[np.unique(np.linspace(0, len(rows) - 1, EXAMPLES, dtype=int))]]
        for part in np.unique(self.log.given[rows]):
            if not (self.keep & (self.log.given == part)).any():
                name = self.log.name if part == TRAIN else f"the {PART_NAMES[part]} file"
                raise TailscopeError(f"No row of {name} is left. The last went for this reason: {reason}.")
        users = self.ledger.users - sum(drop.users for drop in self.ledger.drops) - self.remaining("user")
        items = self.ledger.items - sum(drop.items for drop in self.ledger.drops) - self.remaining("item")
        self.ledger.drops.append(Drop(reason=reason, rows=len(rows), users=users, items=items, examples=examples))


def clean(log: Log, items: pd.DataFrame, recipe: Recipe) -> Sieve:
    """`recipe` holds the log's settled guesses. Returns stay in: they cancel purchases after the split."""
    sieve = Sieve.start(log)
    _drop_unusable(sieve)
    _apply_event_rules(sieve, recipe)
    _apply_value_rules(sieve, recipe)
    _apply_date_range(sieve, recipe)
    _apply_exclusions(sieve, items, recipe)
    _apply_user_rules(sieve, recipe)
    return sieve


def _drop_unusable(sieve: Sieve) -> None:
    log = sieve.log
    user, item = log.coded["user"], log.coded["item"]
    sieve.drop("An empty row", (user.codes < 0) & (item.codes < 0))
    sieve.drop("No user", user.codes < 0)
    sieve.drop("No item", item.codes < 0)
    header = [pc.index(log.coded[role].values, log.columns.get(role, "")).as_py() for role in ("user", "item")]
    sieve.drop("The header again", (user.codes == header[0]) & (item.codes == header[1]))
    if log.time is not None:
        sieve.drop("No readable time", log.time == NO_TIME)


def purchase_code(log: Log, recipe: Recipe) -> int | None:
    if recipe.purchase is None or recipe.purchase == NO_COLUMN:
        return None
    return event_code(log.coded["event"].values.to_pylist() if "event" in log.coded else [], recipe.purchase)


def purchases(log: Log, recipe: Recipe) -> np.ndarray:
    """Without event types, every row is a purchase."""
    code = purchase_code(log, recipe)
    return np.ones(len(log), dtype=bool) if code is None else np.asarray(log.coded["event"].codes == code)


def event_weights(log: Log, recipe: Recipe) -> np.ndarray:
    """For each event type. A weight for a type that this log lacks is passed over: it may be last month's."""
    given = {label_key(name): weight for name, weight in recipe.event_weight.items()}
    return np.array([given.get(label_key(name), 1.0) for name in log.coded["event"].values.to_pylist()])


def _apply_event_rules(sieve: Sieve, recipe: Recipe) -> None:
    if "event" in sieve.log.coded:
        event = sieve.log.coded["event"]
        for code in np.flatnonzero(event_weights(sieve.log, recipe) == 0):
            sieve.drop(f"The event type {event.values[code]} has weight 0", event.codes == code)


def _apply_value_rules(sieve: Sieve, recipe: Recipe) -> None:
    log = sieve.log
    if recipe.min_rating is not None and ("value" not in log.coded or recipe.value_kind != "rating"):
        found = f"{log.columns['value']} is read as {recipe.value_kind}s" if "value" in log.coded else "there is none"
        raise TailscopeError(
            f"A rating threshold needs a column of ratings, and {found}. See --value and --value-kind."
        )
    if "value" not in log.coded:
        return
    column, values = log.coded["value"], log.number("value")
    words = np.isnan(log.numbers["value"]) & ~cells.is_missing(column.series())
    sieve.drop("The value is not a number", column.per_row(words, False))
    # One file of a given split may leave the values out.
    missing = np.isnan(values) & present(log.given[~np.isnan(values)], 3)[log.given]
    if recipe.value_kind == "label":
        sieve.drop("A label of 0 or less is no interaction", values <= 0)
        sieve.drop("No label", missing)
    elif recipe.value_kind == "amount":
        sieve.drop("An amount of 0 is no interaction", (values == 0) & purchases(log, recipe))
    elif recipe.min_rating is not None:
        sieve.drop(f"A rating under {recipe.min_rating:g}", values < np.float32(recipe.min_rating))
        sieve.drop("No rating to hold against the threshold", missing)
    if kept := int((missing & sieve.keep).sum()):
        sieve.ledger.notes.append(f"Rows without a value, which still count as interactions: {kept:,}.")


def _apply_date_range(sieve: Sieve, recipe: Recipe) -> None:
    log = sieve.log
    if recipe.start is None and recipe.end is None and recipe.active_days is None:
        return
    if log.time is None or log.clock not in ("date", "period"):
        raise TailscopeError("A date range or a limit to recent items needs a column of times. Name it: --time.")
    if recipe.start is not None:
        sieve.drop(f"Before {recipe.start}", log.time < parse_bound(recipe.start, log.clock, is_end=False))
    if recipe.end is not None:
        sieve.drop(f"After {recipe.end}", log.time > parse_bound(recipe.end, log.clock, is_end=True))


def _apply_exclusions(sieve: Sieve, items: pd.DataFrame, recipe: Recipe) -> None:
    item = sieve.log.coded["item"]
    if recipe.exclude:
        codes = match_ids(pa.array(recipe.exclude), item.values)
        sieve.drop("An excluded item", np.isin(item.codes, codes[codes >= 0]))
        if absent := [name for name, code in zip(recipe.exclude, codes, strict=True) if code < 0]:
            sieve.ledger.notes.append(f"Excluded, but not in the log: {listed(absent)}.")
    if recipe.exclude_pattern:
        texts = [pa.array(items[column].fillna("")) for column in ("id", "title") if column in items]
        try:
            found = [pc.match_substring_regex(text, recipe.exclude_pattern, ignore_case=True) for text in texts]
        except pa.ArrowInvalid:
            raise TailscopeError(f"The pattern {recipe.exclude_pattern!r} is not a regular expression.") from None
        matched = np.any([flags.to_numpy(zero_copy_only=False) for flags in found], axis=0)
        sieve.drop(f"An item that matches {recipe.exclude_pattern}", item.per_row(matched, False))


def _pairs(sieve: Sieve, recipe: Recipe) -> sparse.csr_array:
    """The distinct pairs that activity rules count. A given test file is left out, so that it cannot shape training."""
    log = sieve.log
    rows = sieve.keep & (log.given != TEST)
    if "value" in log.coded and recipe.value_kind == "amount":
        rows &= ~(log.number("value") < 0)
    user, item = log.coded["user"], log.coded["item"]
    entries = (np.ones(rows.sum(), dtype=bool), (user.codes[rows], item.codes[rows]))
    return sparse.csr_array(entries, shape=(len(user.values), len(item.values))).astype(np.int32)


def _apply_user_rules(sieve: Sieve, recipe: Recipe) -> None:
    user, item = sieve.log.coded["user"], sieve.log.coded["item"]
    if recipe.drop_bots or recipe.max_user_items:
        activity = np.diff(_pairs(sieve, recipe).indptr)
        most = min(
            recipe.max_user_items or activity.max(), _bot_fence(activity) if recipe.drop_bots else activity.max()
        )
        sieve.drop(f"A likely bot, with over {most:,} distinct items", user.per_row(activity > most, False))
    if recipe.sample_users:
        unlucky = hash_ids(user.values, recipe.seed + 1) >= recipe.sample_users * 2**32
        sieve.drop(f"A user outside the {100 * recipe.sample_users:g}% sample", user.per_row(unlucky, False))
    if recipe.k_core:
        pairs = _pairs(sieve, recipe)
        users, items = np.ones(pairs.shape[0], dtype=bool), np.ones(pairs.shape[1], dtype=bool)
        while True:
            users &= pairs @ items >= recipe.k_core
            weak = items & (pairs.T @ users < recipe.k_core)
            if not weak.any():
                break
            items &= ~weak
        sieve.drop(f"Outside the {recipe.k_core}-core", ~(user.per_row(users, False) & item.per_row(items, False)))


def _bot_fence(activity: np.ndarray) -> int:
    """Ten times the 99th percentile: activity is long-tailed, so the usual outlier fences would catch keen people."""
    return int(10 * np.quantile(activity[activity > 0], 0.99, method="lower"))
