"""Bayesian personalised ranking. Items are dealt into groups anew each epoch, so any can be any other's negative."""

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.kernels import draw_below, kernel, kernel_seeds, prefetch, random_vectors, sigmoid
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.parallel import balanced_rows
from recsys_core.training.context import Context
from recsys_core.training.rounds import Visit, descend_in_rounds, group_count

_TRIES = 20
_AHEAD = 8


class BprSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(120, "Passes over all pairs.", (1, 10_000), (20, 400))
    learning_rate: float = setting(0.25, "First step size. It falls evenly to 0.", (1e-5, 10), (0.02, 0.5))
    l2: float = setting(0.02, "Penalty on long vectors.", (0, 10), (0.001, 0.1))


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
    version = 2

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng, pairs, n_groups = self.settings, context.rng(), data.matrix, group_count(data.n_items)
        self.user_vectors, self.item_vectors = (
            random_vectors(n, settings.width, 0.1 / settings.width**0.5, rng) for n in data.shape
        )
        user_groups = balanced_rows(pairs.indptr, n_groups)

        def new_epoch() -> Visit:
            group_of_item, seeds = rng.integers(n_groups, size=data.n_items), kernel_seeds(rng, (n_groups, n_groups, 1))

            def visit(user_group: int, item_group: int, rate: np.float32) -> tuple[float, int]:
                users, items = user_groups[user_group], group_of_item == item_group
                group, seed = np.flatnonzero(items).astype(np.int32), seeds[user_group, item_group]
                triples = _draw_triples(pairs.indptr, pairs.indices, users.start, users.stop, items, group, seed)
                return _descend(triples, self.user_vectors, self.item_vectors, rate, np.float32(settings.l2))

            return visit

        descend_in_rounds(new_epoch, n_groups, settings.epochs, settings.learning_rate, context)

    def cost(self, size: Size) -> Cost:
        return vector_cost(
            size, self.settings.width, self.settings.epochs * size.pairs * (self.settings.width + 32) * 5e-10, 1
        )


@kernel
def _draw_triples(
    starts: np.ndarray,
    items: np.ndarray,
    first_user: int,
    stop_user: int,
    in_group: np.ndarray,
    group: np.ndarray,
    seed: np.ndarray,
) -> np.ndarray:
    """A user, their item and another item of the group, for each pair of these users and this item group."""
    triples = np.empty((starts[stop_user] - starts[first_user], 3), dtype=np.int32)
    held_by, own = np.full(len(in_group), -1, dtype=np.int32), np.empty(len(group) + 1, dtype=np.int32)
    state, count = seed[0], 0
    for user in range(first_user, stop_user):
        n_own = 0
        for item in items[starts[user] : starts[user + 1]]:
            held_by[item], own[n_own] = user, item
            n_own += in_group[item]
        for drawn in range(n_own):
            state, pick = draw_below(state, n_own - drawn)
            own[drawn], own[drawn + pick] = own[drawn + pick], own[drawn]
            for _ in range(_TRIES):
                state, pick = draw_below(state, len(group))
                if held_by[group[pick]] != user:
                    triples[count, 0], triples[count, 1], triples[count, 2] = user, own[drawn], group[pick]
                    count += 1
                    break
    return triples[:count]


@kernel
def _descend(
    triples: np.ndarray, user_vectors: np.ndarray, item_vectors: np.ndarray, rate: np.float32, l2: np.float32
) -> tuple[float, int]:
    """One step for each triple. The losses are those of a sample."""
    decay, losses, count = np.float32(1) - rate * l2, 0.0, 0
    for step in range(len(triples)):
        soon = min(step + _AHEAD, len(triples) - 1)
        prefetch(item_vectors, triples[soon, 1])
        prefetch(item_vectors, triples[soon, 2])
        p = user_vectors[triples[step, 0]]
        positive, negative = item_vectors[triples[step, 1]], item_vectors[triples[step, 2]]
        margin = np.float32(0)
        for n in range(len(p)):
            margin += p[n] * (positive[n] - negative[n])
        pull = rate * sigmoid(-margin)
        for n in range(len(p)):
            taste, liked, unliked = p[n], positive[n], negative[n]
            p[n] = decay * taste + pull * (liked - unliked)
            positive[n] = decay * liked + pull * taste
            negative[n] = decay * unliked - pull * taste
        if step % 32 == 0:
            losses, count = losses - np.log(sigmoid(margin)), count + 1
    return losses, count
