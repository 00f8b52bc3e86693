from copy import copy

import numpy as np

from recsys_core.datasets.arrays import offsets
from recsys_core.datasets.interactions import Interactions, pair_sums, row_items
from recsys_core.datasets.vocabulary import SECOND
from recsys_core.kernels import (
    add_scaled,
    aligned_zeros,
    dot,
    draw_below,
    kernel,
    kernel_seeds,
    prefetch,
    random_vectors,
    sigmoid,
)
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.training.context import Context
from recsys_core.training.rounds import Visit, descend_in_rounds, group_count

_VISIT_GAP = 30 * 60 * SECOND
_RECENT_CHOICES = (20, 3, 6, 10, 50, 100_000)
"""The first holds where validation cannot tell."""
_SHARED_BY = 6
"""Contexts for each drawn negative. With many more, its step overshoots."""
_MOST_COPIES = 20
"""Of the mean item, in the table that negatives are drawn from."""


class Item2VecSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(20, "Passes over all histories.", (1, 1000), (2, 30))
    window: int = setting(10, "Items on either side that count as context.", (1, 1000), (2, 30))
    negatives: int = setting(10, "Random items for each true context.", (1, 100), (2, 15))
    noise_power: float = setting(
        0.4, "Negatives are drawn by popularity to this power. The paper uses 0.75.", (0, 1), (0.01, 1)
    )
    learning_rate: float = setting(0.05, "First step size. It falls evenly to 0.", (1e-5, 1), (0.005, 0.1))
    recent: int | None = setting(
        None, "Latest items that make up the user, where the log has an order. Auto: by validation.", (1, 100_000)
    )
    purchase_context: bool = setting(
        True, "Where events mark purchases, a visit's purchase is context for all its items."
    )


class Item2Vec(VectorModel):
    name = "item2vec"
    card = Card(
        family="Factors",
        idea="Word2vec on histories: items that occur near each other get near vectors. A user is the mean of "
        "their latest.",
        formula=r"\min \sum_{(i,c)} -\ln \sigma(v_i \cdot v'_c) - \sum_n \ln \sigma(-v_i \cdot v'_n), "
        r"\quad s(u,i) = \bar v_u \cdot (v'_i - \bar v')",
        paper="Barkan and Koenigstein, MLSP 2016; the purchase as context from Grbovic and Cheng, KDD 2018",
        departures="Items are ranked by the model's own prediction of a context, where the papers use cosines. "
        "Negatives are shared by several contexts, frequent items are not thinned, and histories without an order are "
        "shuffled.",
    )
    settings_class = Item2VecSettings
    settings: Item2VecSettings
    version = 3
    validated = ("recent",)
    stored = (*VectorModel.stored, "centre_vectors")
    centre_vectors: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng, n_groups = self.settings, context.rng(), group_count(data.n_items)
        vectors = random_vectors(data.n_items, settings.width, 0.5 / settings.width, rng)
        contexts, purchases = aligned_zeros(*vectors.shape), self._purchases(data)
        chances = data.popularity**settings.noise_power
        copies = np.round(chances / max(chances.min(), chances.mean() / _MOST_COPIES)).astype(int).clip(1)
        noise = np.repeat(np.arange(data.n_items, dtype=np.int32), copies)
        draws = -(-settings.negatives * (settings.window + 1) // (n_groups * _SHARED_BY))

        def new_epoch() -> Visit:
            order, group_of_item = data.event_order(rng), rng.integers(n_groups, size=data.n_items, dtype=np.int8)
            sequences = (data.item[order], purchases[order], data.sequence_starts, rng.permutation(data.n_users))
            seeds = kernel_seeds(rng, (n_groups, n_groups, 1))

            def visit(centre_group: int, context_group: int, rate: np.float32) -> tuple[float, int]:
                members = (group_of_item == centre_group, group_of_item == context_group)
                pool = noise[members[1][noise]]
                weight = np.float32(settings.negatives * len(pool) / len(noise) / draws)
                step = (settings.window, draws, weight, rate, seeds[centre_group, context_group])
                return _skip_gram(*sequences, *members, vectors, contexts, pool, *step)

            return visit

        descend_in_rounds(new_epoch, n_groups, settings.epochs, settings.learning_rate, context)
        # Negatives push all contexts one way. That shared part moves no rank, but would swamp cosines and lengths.
        self.item_vectors, self.centre_vectors = contexts - contexts.mean(axis=0), vectors
        if self.settings.recent is None and context.validate and data.time is not None:
            validate = context.validate
            self.resolve(recent=max(_RECENT_CHOICES, key=lambda recent: validate(self._with_recent(recent))))
        self.resolve(recent=_RECENT_CHOICES[0])
        self.user_vectors = self.fold_in(data)

    def _with_recent(self, recent: int) -> "Item2Vec":
        other = copy(self)
        other.resolve(recent=recent)
        other.user_vectors = other.fold_in(self.data)
        return other

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        recent = self._is_recent(visitors, np.arange(len(visitors.user)))
        counts = pair_sums(visitors.user[recent], visitors.item[recent], np.ones(recent.sum()), visitors.shape)
        return np.asarray(counts @ self.centre_vectors / counts.sum(axis=1).clip(1)[:, None])

    def _is_recent(self, data: Interactions, events: np.ndarray) -> np.ndarray:
        from_the_end = data.sequence_starts[data.user[events] + 1] - events
        return np.asarray((from_the_end <= (self.settings.recent or 0)) | (data.time is None))

    def _purchases(self, data: Interactions) -> np.ndarray:
        """For each event, the item of its visit's last purchase, or -1."""
        if data.is_purchase is None or not self.settings.purchase_context:
            return np.full(len(data.item), -1, dtype=np.int32)
        visit = data.visits(_VISIT_GAP)
        bought = offsets(visit[data.is_purchase], visit[-1] + 1)
        last = np.append(data.item[data.is_purchase], -1)[np.where(np.diff(bought) > 0, bought[1:] - 1, -1)]
        return np.asarray(last[visit], dtype=np.int32)

    def contributions(self, user: int, item: int) -> np.ndarray:
        events, own = np.arange(*self.data.sequence_starts[user : user + 2]), row_items(self.data.matrix, user)
        uses = np.bincount(
            np.searchsorted(own, self.data.item[events[self._is_recent(self.data, events)]]), minlength=len(own)
        )
        return np.asarray(uses * (self.centre_vectors[own] @ self.item_vectors[item]) / uses.sum())

    def cost(self, size: Size) -> Cost:
        settings = self.settings
        updates = settings.epochs * size.pairs * settings.window * (1 + settings.negatives)
        return vector_cost(size, settings.width, updates * settings.width * 1.2e-10 * (1 + self.needs_validation), 2)


@kernel
def _skip_gram(
    items: np.ndarray,
    purchases: np.ndarray,
    starts: np.ndarray,
    users: np.ndarray,
    is_centre: np.ndarray,
    is_context: np.ndarray,
    vectors: np.ndarray,
    contexts: np.ndarray,
    noise: np.ndarray,
    window: int,
    draws: int,
    weight: np.float32,
    rate: np.float32,
    seed: np.ndarray,
) -> tuple[float, int]:
    """Each of an event's `draws` negatives counts `weight` times for each of its contexts.

    The losses are the distances between predictions and their labels.
    """
    state, errors, count = seed[0], 0.0, 0
    targets, slopes = np.empty(draws + 2 * window + 2, dtype=np.int32), np.empty(draws + 2 * window + 2, np.float32)
    gradient = np.zeros(vectors.shape[1], dtype=np.float32)
    for user in users:
        first, stop = starts[user], starts[user + 1]
        for event in range(first, stop):
            centre, coming = items[event], items[min(event + 2, len(items) - 1)]
            if is_centre[coming]:
                prefetch(vectors, coming)
            if not is_centre[centre]:
                continue
            for n in range(draws):
                state, pick = draw_below(state, len(noise))
                targets[n] = noise[pick]
                prefetch(contexts, targets[n])
            state, shrink = draw_below(state, window)
            size, n_true = draws, 0
            for other in range(max(first, event - window + shrink), min(stop, event + window - shrink + 1)):
                # The centre's own place in the window goes to the visit's purchase.
                targets[size] = true = purchases[event] if other == event else items[other]
                counts = (true >= 0) & (true != centre)
                size, n_true = size + (counts & is_context[true]), n_true + counts
            vector = vectors[centre]
            for n in range(size - 1, -1, -1):
                slopes[n] = dot(vector, contexts[targets[n]])
            for n in range(size):
                chance = sigmoid(slopes[n])
                slopes[n] = rate * (np.float32(1) - chance if n >= draws else -chance * weight * np.float32(n_true))
            for n in range(size):
                target, slope = contexts[targets[n]], slopes[n]
                errors += abs(slope)
                for unit in range(len(vector)):
                    gradient[unit] += slope * target[unit]
                    target[unit] += slope * vector[unit]
            add_scaled(vector, np.float32(1), gradient)
            gradient[:] = 0
            count += size
    return float(errors / rate), count
