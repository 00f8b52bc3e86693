"""The parts of a split, and what a stored time means."""

from typing import Literal

import numpy as np

TRAIN, VALIDATION, TEST = 0, 1, 2
PART_NAMES = ("train", "validation", "test")
SPLIT_MEANINGS = {
    "time": "One cut in time for everyone, as in real use.",
    "user-time": "The end of each user's history is held out.",
    "last": "Each user's last item is the test, and the one before it the validation.",
    "random": "A random share of each user's items is held out.",
    "random-item": "A random share of each item's users is held out.",
    "given": "The test and validation parts are the given files.",
}

SECOND = 10**9
DAY = 86_400 * SECOND

Clock = Literal["date", "period", "order"]
"""A time is nanoseconds since 1970 in UTC, a period number times 10^9, or a place in the user's own history."""


def clock_unit(clock: Clock | None) -> int:
    """What a window of "1" spans: a day, or a period."""
    return DAY if clock == "date" else SECOND


def natural_times(times: np.ndarray, clock: Clock | None) -> np.ndarray:
    """Dates, period numbers or positions, as people know them."""
    if clock == "date":
        return times.astype("datetime64[ns]")
    if clock == "period":
        return times / SECOND if (times % SECOND).any() else times // SECOND
    return times


def show_time(time: int, clock: Clock | None) -> str:
    if clock == "date":
        return str(np.datetime64(time // SECOND, "s")).replace("T", " ").removesuffix(" 00:00:00")
    return f"period {time / SECOND:g}"
