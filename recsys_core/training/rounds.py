"""Parallel SGD that repeats exactly.

Both tables of vectors are dealt into as many groups as there are threads. In a round, each thread has one group of each
table to itself, so no two ever write the same vector.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from recsys_core.parallel import THREADS, spread
from recsys_core.progress import Point, Update
from recsys_core.training.context import Context, check_finite

_ITEMS_PER_GROUP = 200
Visit = Callable[[int, int, np.float32], tuple[float, int]]
"""Descends on one group of each table, at a step size. Returns a sum of losses, and their number."""


def group_count(n_items: int) -> int:
    return int(np.clip(n_items // _ITEMS_PER_GROUP, 1, min(THREADS, 8)))


def descend_in_rounds(
    new_epoch: Callable[[], Visit], n_groups: int, epochs: int, learning_rate: float, context: Context
) -> None:
    """The step size falls evenly to 0."""
    groups = range(n_groups)

    def take_turn(visit: Visit, epoch: int, shift: int, group: int) -> tuple[float, int]:
        rate = learning_rate * (1 - (epoch - 1 + (shift + 0.5) / n_groups) / epochs)
        return visit(group, (group + shift) % n_groups, np.float32(rate))

    for epoch in range(1, epochs + 1):
        visit = new_epoch()
        turns = [turn for shift in groups for turn in spread(partial(take_turn, visit, epoch, shift), groups)]
        losses, count = map(sum, zip(*turns, strict=True))
        check_finite(losses, f"epoch {epoch}")
        context.progress(Update(f"epoch {epoch}", epoch / epochs, Point(epoch, losses / max(count, 1))))
