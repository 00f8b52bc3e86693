"""The six splits. Each gives every event a part."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from recsys_core.datasets.arrays import offsets, order_by, present, run_starts
from recsys_core.datasets.recipe import Recipe
from recsys_core.datasets.timeline import Timeline
from recsys_core.datasets.vocabulary import TEST, TRAIN, VALIDATION, show_time
from recsys_core.errors import TailscopeError

ENOUGH_USERS = 200
_NEVER = np.iinfo(np.int32).max


@dataclass(frozen=True)
class Parts:
    part: np.ndarray
    method: str
    reason: str = ""


def split(timeline: Timeline, recipe: Recipe) -> Parts:
    if timeline.validation_is_given:
        return Parts(timeline.given, "given")
    if not len(timeline.openers):
        raise TailscopeError("No row of the log is an interaction: all are returns, or were dropped.")
    parts = _choose(timeline, recipe) if recipe.split == "auto" else _apply(recipe.split, timeline, recipe)
    if recipe.repeats and parts.method.startswith("random") and not timeline.test_is_given:
        raise TailscopeError(
            "Repeat mode needs a split in time order (time, user-time or last), and so it needs times."
        )
    return parts


def users_with_history(timeline: Timeline, part: np.ndarray, held_out: int) -> int:
    """Users who have a new pair in the part `held_out`, and something before it."""
    user, part = timeline.user[timeline.openers], part[timeline.openers]
    return int(
        (present(user[part < held_out], timeline.n_users) & present(user[part == held_out], timeline.n_users)).sum()
    )


def _choose(timeline: Timeline, recipe: Recipe) -> Parts:
    def chosen(method: str, reason: str) -> Parts:
        return Parts(_apply(method, timeline, recipe).part, method, reason)

    def evaluated(parts: Parts) -> int:
        held_out = (VALIDATION,) if timeline.test_is_given else (VALIDATION, TEST)
        return min(users_with_history(timeline, parts.part, part) for part in held_out)

    if timeline.time is None:
        return chosen("random", "The log has no times.")
    reason = "The log has an order, but no times to compare between users."
    if timeline.clock != "order":
        by_time = _apply("time", timeline, recipe)
        if (users := evaluated(by_time)) >= ENOUGH_USERS:
            return Parts(by_time.part, "time", by_time.reason)
        reason = f"One cut in time would leave only {users} users with a history to evaluate, under {ENOUGH_USERS}."
    by_user = chosen("user-time", reason)
    if evaluated(by_user) < (ENOUGH_USERS if recipe.user == "none" else 1):
        return chosen("random", "Hardly any user has events at three different times, so a cut in time leaves no test.")
    return by_user


def _apply(method: str, timeline: Timeline, recipe: Recipe) -> Parts:
    if method in ("time", "user-time", "last") and timeline.time is None:
        raise TailscopeError(
            f"The {method} split needs times, and the log has none. Use random or random-item, name the time column "
            "with --time, or say that the file is in time order with --ordered."
        )
    if method == "time" and timeline.clock == "order":
        raise TailscopeError("The time split needs real times, and the log has only an order. Use user-time or last.")
    train, validation, test = recipe.shares
    shares = (validation / (train + validation), 0.0) if timeline.test_is_given else (validation, test)
    part = np.where(timeline.given == TRAIN, _METHODS[method](timeline, shares, recipe.repeats), timeline.given)
    reason = ""
    if method == "time" and timeline.time is not None:
        cut = [
            (name, timeline.time[(part == p) & (timeline.given == TRAIN)])
            for name, p in (("Validation", 1), ("Test", 2))
        ]
        reason = " ".join(f"{name} starts at {show_time(int(t.min()), timeline.clock)}." for name, t in cut if len(t))
    return Parts(part.astype(np.int8, copy=False), method, reason)


def _held_out_sizes(sizes: np.ndarray, shares: tuple[float, float]) -> tuple[np.ndarray, np.ndarray]:
    """How many of each group's pairs go to validation and to test: at least one each, and one left to train."""
    validation, test = (np.maximum(np.floor(sizes * share + 0.5), share > 0).astype(np.int64) for share in shares)
    test = np.minimum(test, sizes - 2)
    validation = np.minimum(validation, sizes - 1 - test)
    enough = sizes >= 2 + (shares[1] > 0)
    return validation * enough, test * enough


def _nearest_starts(starts: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """The index of the group whose start is nearest to each wanted position."""
    after = np.searchsorted(starts, wanted).clip(0, len(starts) - 1)
    before = (after - 1).clip(0)
    return np.where(wanted - starts[before] < starts[after] - wanted, before, after)


def _cut_groups(
    keys: np.ndarray, bounds: np.ndarray, shares: tuple[float, float]
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut each range of sorted `keys` near its shares, never between equal keys.

    Returns which ranges can be cut and, for those, the keys at which validation and test begin.
    """
    starts = np.flatnonzero(run_starts(keys))
    first, end = np.searchsorted(starts, bounds[:-1]), np.searchsorted(starts, bounds[1:])
    has_test = shares[1] > 0
    able = end - first >= 2 + has_test
    first, end, stop = first[able], end[able], bounds[1:][able]
    n_validation, n_test = _held_out_sizes(np.diff(bounds)[able], shares)
    test = _nearest_starts(starts, stop - n_test).clip(first + 2, end - 1) if has_test else end
    validation = _nearest_starts(starts, stop - n_test - n_validation).clip(first + 1, test - 1)
    never = np.full(len(test), np.iinfo(keys.dtype).max)
    return able, keys[starts[validation]], keys[starts[test]] if has_test else never


def _by_time(timeline: Timeline, shares: tuple[float, float], repeats: bool) -> np.ndarray:
    assert timeline.time is not None
    times = timeline.time
    if timeline.basket is not None:
        # A basket goes by its last event, so that nothing from after a cut lands before it.
        times = times[np.searchsorted(timeline.instant, timeline.instant, side="right") - 1]
    opening = np.sort(times[timeline.openers])
    able, validation, test = _cut_groups(opening, np.array([0, len(opening)]), shares)
    if not able[0]:
        return np.zeros(len(timeline), dtype=np.int8)
    return (times >= validation[0]).astype(np.int8) + (times >= test[0])


def _parts_from(timeline: Timeline, able: np.ndarray, validation: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Parts from the positions at which each able user's validation and test begin."""
    part, positions = np.zeros(len(timeline), dtype=np.int8), np.arange(len(timeline), dtype=np.int32)
    for cuts in (validation, test):
        per_user = np.full(timeline.n_users, _NEVER, dtype=np.int32)
        per_user[able] = cuts
        part += positions >= per_user[timeline.user]
    return part


def _by_user_time(timeline: Timeline, shares: tuple[float, float], repeats: bool) -> np.ndarray:
    units = _units(timeline, repeats)
    bounds = offsets(timeline.user[units], timeline.n_users)
    return _parts_from(timeline, *_cut_groups(timeline.instant[units], bounds, shares))


def _units(timeline: Timeline, repeats: bool) -> np.ndarray:
    """What a user's history is measured in: new pairs, or in repeat mode each item of each instant."""
    if not repeats:
        return timeline.openers
    distinct = run_starts(timeline.instant, timeline.item)
    return np.flatnonzero(distinct & ~timeline.is_return & (timeline.given == TRAIN)).astype(np.int32)


def _by_last(timeline: Timeline, shares: tuple[float, float], repeats: bool) -> np.ndarray:
    units = _units(timeline, repeats)
    bounds = offsets(timeline.user[units], timeline.n_users)
    has_test = shares[1] > 0
    able = np.diff(bounds) >= 2 + has_test
    end = bounds[1:][able]
    return _parts_from(timeline, able, units[end - 1 - has_test], units[end - 1] if has_test else np.array(_NEVER))


def _at_random(timeline: Timeline, owner: np.ndarray, n_owners: int, shares: tuple[float, float]) -> np.ndarray:
    openers = timeline.openers[order_by(owner[timeline.openers], timeline.draw[timeline.openers])]
    owner = owner[openers]
    bounds = offsets(owner, n_owners)
    n_validation, n_test = _held_out_sizes(np.diff(bounds), shares)
    places = np.arange(len(openers))
    by_pair = np.zeros(timeline.pair.max() + 1, dtype=np.int8)
    for held_out in (n_test, n_test + n_validation):
        by_pair[timeline.pair[openers]] += places >= (bounds[1:] - held_out)[owner]
    return by_pair[timeline.pair]


_METHODS: dict[str, Callable[[Timeline, tuple[float, float], bool], np.ndarray]] = {
    "time": _by_time,
    "user-time": _by_user_time,
    "last": _by_last,
    "random": lambda timeline, shares, _: _at_random(timeline, timeline.user, timeline.n_users, shares),
    "random-item": lambda timeline, shares, _: _at_random(timeline, timeline.item, timeline.n_items, shares),
}
