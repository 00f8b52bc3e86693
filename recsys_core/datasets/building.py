"""From opened sources to a dataset, in steps that the Data page can repeat one at a time."""

import hashlib
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from recsys_core.datasets import cleaning
from recsys_core.datasets.arrays import offsets, present
from recsys_core.datasets.attributes import gather_attributes
from recsys_core.datasets.cleaning import Sieve
from recsys_core.datasets.dataset import Dataset, DatasetInfo
from recsys_core.datasets.reading.log import Log, read_log
from recsys_core.datasets.reading.sources import Sources
from recsys_core.datasets.recipe import Recipe
from recsys_core.datasets.returns import net_amounts
from recsys_core.datasets.splitting import split
from recsys_core.datasets.timeline import Timeline
from recsys_core.datasets.vocabulary import TEST, TRAIN
from recsys_core.errors import TailscopeError
from recsys_core.parallel import spread
from recsys_core.progress import Progress, Update, silent
from recsys_core.text import count

_ABSENT = TEST + 1


@dataclass
class Reading:
    """The files, read: all that depends on the file and column options, and on no rule."""

    log: Log
    items: pd.DataFrame
    users: pd.DataFrame
    notes: list[str]
    source: str

    @classmethod
    def of(cls, sources: Sources, recipe: Recipe, progress: Progress = silent) -> "Reading":
        log = read_log(sources, recipe, progress)
        items = gather_attributes(log, "item", sources.items, recipe)
        users = gather_attributes(log, "user", sources.users, recipe)
        log.inline.clear()
        notes = sources.notes + log.notes + items.notes + users.notes
        return cls(log, items.frame, users.frame, notes, f"{sources.log.name} ({sources.log.form})")


class Draft:
    """A reading under a recipe's rules, ready to be split in any way."""

    def __init__(self, reading: Reading, recipe: Recipe) -> None:
        self.reading = reading
        guesses = reading.log.guesses | ({"purchase": recipe.purchase} if recipe.purchase else {})
        self.recipe = recipe.with_options(**guesses)
        self.sieve = cleaning.clean(reading.log, reading.items, self.recipe)

    @cached_property
    def timeline(self) -> Timeline:
        return Timeline.of(self.sieve, self.recipe)

    def dataset(self, name: str, split_method: str | None = None) -> Dataset:
        recipe = self.recipe.with_options(split=split_method or self.recipe.split)
        reading, timeline, sieve = self.reading, self.timeline, self.sieve.copy()
        parts = split(timeline, recipe)
        amounts = _settle_returns(sieve, timeline, parts.part, recipe)
        kept = np.flatnonzero(sieve.keep[timeline.rows]).astype(np.int32)
        if not (parts.part[kept] == TRAIN).any():
            raise TailscopeError("No interaction is left to train on.")
        numbered = [(reading.users, timeline.user), (reading.items, timeline.item)]
        (user_index, users), (item_index, items) = spread(
            lambda job: _number(job[0], job[1][kept], parts.part[kept]), numbered
        )
        kept = kept[_regrouped(timeline.user[kept], user_index)]
        events = {"user": user_index[timeline.user[kept]], "item": item_index[timeline.item[kept]]}
        events["part"] = parts.part[kept]
        events |= _details(reading.log, timeline, kept, amounts, events["user"])
        event_types, event_weights, purchase_type = _settle_event_types(reading.log, recipe, events)
        pair_part = np.full(timeline.pair.max() + 1, _ABSENT, dtype=np.int8)
        np.minimum.at(pair_part, timeline.pair[kept], events["part"])
        part_pairs = np.bincount(pair_part, minlength=_ABSENT)[:_ABSENT].tolist()
        sieve.ledger.notes[:0] = reading.notes
        sieve.ledger.notes += _overlap_notes(timeline, pair_part, recipe)
        behaviour = (recipe.repeats, recipe.active_days, recipe.value_kind, event_types, event_weights, purchase_type)
        info = DatasetInfo(
            name=name,
            digest=_digest(events, items, users, (*behaviour, timeline.clock)),
            users=len(users),
            items=len(items),
            interactions=sum(part_pairs),
            events=len(kept),
            part_pairs=part_pairs,
            split=parts.method,
            split_reason=parts.reason,
            test_is_given=timeline.test_is_given,
            clock=timeline.clock,
            event_types=event_types,
            event_weights=event_weights,
            purchase_type=purchase_type,
            recipe=recipe,
            ledger=sieve.ledger,
            source=reading.source,
        )
        return Dataset(info, events, items, users)


def build_dataset(name: str, sources: Sources, recipe: Recipe, progress: Progress = silent) -> Dataset:
    reading = Reading.of(sources, recipe, progress)
    progress(Update("Cleaning and splitting"))
    return Draft(reading, recipe).dataset(name)


def _settle_returns(sieve: Sieve, timeline: Timeline, part: np.ndarray, recipe: Recipe) -> np.ndarray | None:
    if not timeline.is_return.any():
        return timeline.amount
    amounts, cancelled = net_amounts(timeline, part, cleaning.purchases(sieve.log, recipe)[timeline.rows])
    for reason, events in (("A return", timeline.is_return), ("A purchase that was returned in full", cancelled)):
        unwanted = np.zeros_like(sieve.keep)
        unwanted[timeline.rows[events]] = True
        sieve.drop(reason, unwanted)
    return amounts


def _number(table: pd.DataFrame, codes: np.ndarray, part: np.ndarray) -> tuple[np.ndarray, pd.DataFrame]:
    """Indices for codes, by first part and then by id with short ids first; and `table` in that order."""
    first_part = np.full(len(table), _ABSENT, dtype=np.int8)
    np.minimum.at(first_part, codes, part)
    ids = pa.array(table["id"])
    keys = pa.table({"part": first_part, "length": pc.binary_length(ids), "id": ids})
    order = pc.sort_indices(keys, [(key, "ascending") for key in keys.column_names]).to_numpy()
    index = np.empty(len(table), dtype=np.int32)
    index[order] = np.arange(len(table))
    return index, table.iloc[order[: (first_part < _ABSENT).sum()]].reset_index(drop=True)


def _regrouped(sorted_codes: np.ndarray, index: np.ndarray) -> np.ndarray:
    """The order that sorts events by the new `index` of their code, moving each code's run whole."""
    starts = offsets(sorted_codes, len(index)).astype(np.int32)
    codes = np.argsort(index)
    lengths = np.diff(starts)[codes]
    shifts = starts[codes] - (np.cumsum(lengths, dtype=np.int32) - lengths)
    return np.repeat(shifts, lengths) + np.arange(len(sorted_codes), dtype=np.int32)


def _details(
    log: Log, timeline: Timeline, kept: np.ndarray, amounts: np.ndarray | None, user: np.ndarray
) -> dict[str, np.ndarray]:
    rows = timeline.rows[kept]
    details: dict[str, np.ndarray] = {role: log.number(role)[rows] for role in ("value", "price") if role in log.coded}
    if amounts is not None:
        details["value"] = amounts[kept]
    if timeline.clock == "order":
        details["time"] = np.arange(1, len(user) + 1) - offsets(user, user[-1] + 1)[user]
    elif timeline.time is not None:
        details["time"] = timeline.time[kept]
    if timeline.basket is not None:
        basket = timeline.basket[kept]
        details["basket"] = np.where(basket < 0, -1, pd.factorize(basket)[0]).astype(np.int32)
    if "event" in log.coded:
        details["event"] = log.coded["event"].codes[rows]
    return details


def _settle_event_types(
    log: Log, recipe: Recipe, events: dict[str, np.ndarray]
) -> tuple[list[str], list[float], int | None]:
    """Renumber the event types in alphabetical order, which row order cannot change."""
    purchase = cleaning.purchase_code(log, recipe)
    if "event" not in events:
        return [], [], None
    names = np.array(log.coded["event"].values.to_pylist(), dtype=object)
    order = np.argsort(names)
    weights = cleaning.event_weights(log, recipe)
    renumbered = np.append(np.argsort(order), -1).astype(np.int32)
    events["event"] = renumbered[events["event"]]
    return names[order].tolist(), weights[order].tolist(), None if purchase is None else int(renumbered[purchase])


def _overlap_notes(timeline: Timeline, pair_part: np.ndarray, recipe: Recipe) -> list[str]:
    if not timeline.test_is_given:
        return []
    late = (timeline.given > pair_part[timeline.pair]) & ~timeline.is_return
    overlap = int(present(timeline.pair[late], len(pair_part)).sum())
    if not overlap:
        return ["The given parts do not overlap."]
    fate = (
        "In repeat mode they are scored as repeats." if recipe.repeats else "They count as known and are never scored."
    )
    return [f"The given parts overlap: {count(overlap, 'held-out pair')} also stood in an earlier part. {fate}"]


def _digest(events: dict[str, np.ndarray], items: pd.DataFrame, users: pd.DataFrame, behaviour: tuple) -> str:
    digest = hashlib.sha256(repr(behaviour).encode())
    for name in sorted(events):
        digest.update(name.encode())
        digest.update(np.ascontiguousarray(events[name]).data)
    for table in (items, users):
        for column in table:
            digest.update(table[column].to_json(orient="values").encode())
    return digest.hexdigest()[:16]
