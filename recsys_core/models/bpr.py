"""Bayesian personalised ranking, by parallel SGD that repeats exactly.

Users and items are each dealt into groups. In a round, every thread has one user group and one item group to itself, so
no two ever write the same vector. Items are dealt anew each epoch, so any item can be any other's negative.
"""

from functools import partial

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.kernels import draw_below, kernel, kernel_seeds
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.parallel import THREADS, balanced_rows, spread
from recsys_core.progress import Point, Update
from recsys_core.training.context import Context, check_finite

_ITEMS_PER_GROUP = 200
_TRIES = 20


class BprSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(120, "Passes over all pairs.", (1, 10_000), (20, 400))
    learning_rate: float = setting(0.15, "First step size. It falls evenly to 0.", (1e-5, 10), (0.02, 0.3))
    l2: float = setting(0.012, "Penalty on long vectors.", (0, 10), (0.001, 0.1))


class Bpr(VectorModel):
    name = "bpr"
    card = Card(
        family="Factors",
        idea="Learns vectors from comparisons: an item that the user had should score above a random one that "
        "they had not.",
        formula=r"\min \sum_{(u,i,j)} -\ln \sigma(p_u \cdot q_i - p_u \cdot q_j) + \lambda \|\Theta\|^2",
        paper="Rendle et al., UAI 2009",
        departures="Pairs are visited user by user rather than drawn at random, and the step size decays.",
    )
    settings_class = BprSettings
    settings: BprSettings

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng, pairs = self.settings, context.rng(), data.matrix
        self.user_vectors, self.item_vectors = (
            rng.standard_normal((n, settings.width), dtype=np.float32) * np.float32(0.1 / np.sqrt(settings.width))
            for n in data.shape
        )
        n_groups = int(np.clip(data.n_items // _ITEMS_PER_GROUP, 1, min(THREADS, 8)))
        user_groups = balanced_rows(pairs.indptr, n_groups)
        arrays = (self.user_vectors, self.item_vectors, pairs.indptr, pairs.indices)

        def visit(group_of_item: np.ndarray, rate: float, seeds: np.ndarray, shift: int, group: int) -> np.ndarray:
            users, items = user_groups[group], group_of_item == (group + shift) % n_groups
            step = (np.float32(rate), np.float32(settings.l2), seeds[group : group + 1])
            return _descend(users.start, users.stop, items, np.flatnonzero(items), *arrays, *step)

        for epoch in range(settings.epochs):
            group_of_item = rng.integers(n_groups, size=data.n_items)
            rate = settings.learning_rate * (1 - epoch / settings.epochs)
            totals = np.zeros(2)
            for shift in range(n_groups):
                work = partial(visit, group_of_item, rate, kernel_seeds(rng, n_groups), shift)
                totals += sum(spread(work, range(n_groups)))
            check_finite(totals.sum(), f"epoch {epoch + 1}")
            point = Point(epoch + 1, float(totals[0] / max(totals[1], 1)))
            context.progress(Update(f"epoch {epoch + 1}", (epoch + 1) / settings.epochs, point))

    def cost(self, size: Size) -> Cost:
        return vector_cost(
            size, self.settings.width, self.settings.epochs * size.pairs * (self.settings.width + 32) * 4e-10, 1
        )


@kernel
def _descend(
    first_user: int,
    stop_user: int,
    in_group: np.ndarray,
    group: np.ndarray,
    user_vectors: np.ndarray,
    item_vectors: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    rate: np.float32,
    l2: np.float32,
    seed: np.ndarray,
) -> np.ndarray:
    """One step for each pair of these users and this item group. Returns a sampled sum of losses, and its count."""
    held_by = np.full(len(in_group), -1, dtype=np.int32)
    own = np.empty(len(group) + 1, dtype=np.int32)
    state, decay, totals = seed[0], np.float32(1) - rate * l2, np.zeros(2)
    for user in range(first_user, stop_user):
        n_own = 0
        for item in items[starts[user] : starts[user + 1]]:
            held_by[item], own[n_own] = user, item
            n_own += in_group[item]
        p = user_vectors[user]
        for left in range(n_own, 0, -1):
            state, pick = draw_below(state, left)
            positive, own[pick] = item_vectors[own[pick]], own[left - 1]
            for _ in range(_TRIES):
                state, other = draw_below(state, len(group))
                if held_by[group[other]] != user:
                    break
            else:
                continue
            negative = item_vectors[group[other]]
            margin = np.float32(0)
            for n in range(len(p)):
                margin += p[n] * (positive[n] - negative[n])
            odds = np.exp(min(margin, np.float32(30)))
            step = rate / (np.float32(1) + odds)
            for n in range(len(p)):
                taste, liked, unliked = p[n], positive[n], negative[n]
                p[n] = decay * taste + step * (liked - unliked)
                positive[n] = decay * liked + step * taste
                negative[n] = decay * unliked - step * taste
            if other % 16 == 0:
                totals[0] += np.log1p(odds) - min(margin, np.float32(30))
                totals[1] += 1
    return totals
