import numpy as np

from recsys_core.datasets.arrays import offsets
from recsys_core.datasets.interactions import Interactions, pair_sums, row_items
from recsys_core.datasets.vocabulary import SECOND
from recsys_core.kernels import add_scaled, dot, draw_below, kernel, kernel_seeds
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.progress import Point, Update
from recsys_core.training.context import Context, check_finite

_VISIT_GAP = 30 * 60 * SECOND
_NOISE_TABLE = 1_000_000


class Item2VecSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(15, "Passes over all histories.", (1, 1000), (2, 30))
    window: int = setting(10, "Items on either side that count as context.", (1, 1000), (2, 30))
    negatives: int = setting(5, "Random items for each true context.", (1, 100), (2, 15))
    noise_power: float = setting(
        0.0, "Negatives are drawn by popularity to this power. The paper uses 0.75.", (0, 1), (0.01, 1)
    )
    learning_rate: float = setting(0.025, "First step size. It falls evenly to 0.", (1e-5, 1), (0.005, 0.1))
    recent: int = setting(20, "Latest items that make up the user, where the log has an order.", (1, 100_000), (3, 100))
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
        r"\quad s(u,i) = \bar v_u \cdot v'_i",
        paper="Barkan and Koenigstein, MLSP 2016; the purchase as context from Grbovic and Cheng, KDD 2018",
        departures="Items are ranked by the model's own prediction of a context, where the papers use cosines. "
        "Negatives are uniform, frequent items are not thinned, and histories without an order are shuffled.",
    )
    settings_class = Item2VecSettings
    settings: Item2VecSettings
    stored = (*VectorModel.stored, "centre_vectors")
    centre_vectors: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng = self.settings, context.rng()
        vectors = (rng.random((data.n_items, settings.width), dtype=np.float32) - 0.5) / settings.width
        contexts = np.zeros_like(vectors)
        chances = data.popularity**settings.noise_power
        noise = rng.choice(data.n_items, min(_NOISE_TABLE, 200 * data.n_items), p=chances / chances.sum()).astype(
            np.int32
        )
        purchases = self._purchases(data)
        for epoch in range(1, settings.epochs + 1):
            order = data.event_order(rng)
            rate = np.float32(settings.learning_rate * (1 - (epoch - 1) / settings.epochs))
            sequences = (data.item[order], purchases[order], data.sequence_starts, rng.permutation(data.n_users))
            loss = _skip_gram(
                *sequences, vectors, contexts, noise, settings.window, settings.negatives, rate, kernel_seeds(rng, 1)
            )
            check_finite(loss, f"epoch {epoch}")
            context.progress(Update(f"epoch {epoch}", epoch / settings.epochs, Point(epoch, loss)))
        self.item_vectors, self.centre_vectors = contexts, vectors
        self.user_vectors = self.fold_in(data)

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        recent = self._is_recent(visitors, np.arange(len(visitors.user)))
        counts = pair_sums(visitors.user[recent], visitors.item[recent], np.ones(recent.sum()), visitors.shape)
        return np.asarray(counts @ self.centre_vectors / counts.sum(axis=1).clip(1)[:, None])

    def _is_recent(self, data: Interactions, events: np.ndarray) -> np.ndarray:
        from_the_end = data.sequence_starts[data.user[events] + 1] - events
        return np.asarray((from_the_end <= self.settings.recent) | (data.time is None))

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
        return vector_cost(size, settings.width, updates * settings.width * 1.3e-9, 2)


@kernel
def _skip_gram(
    items: np.ndarray,
    purchases: np.ndarray,
    starts: np.ndarray,
    users: np.ndarray,
    vectors: np.ndarray,
    contexts: np.ndarray,
    noise: np.ndarray,
    window: int,
    negatives: int,
    rate: np.float32,
    seed: np.ndarray,
) -> float:
    """One epoch. Returns the mean distance between its predictions and their labels."""
    state, errors, n_samples = seed[0], 0.0, 1
    gradient = np.zeros(vectors.shape[1], dtype=np.float32)
    for user in users:
        for centre in range(starts[user], starts[user + 1]):
            state, shrink = draw_below(state, window)
            vector = vectors[items[centre]]
            for other in range(
                max(starts[user], centre - window + shrink), min(starts[user + 1], centre + window - shrink + 1)
            ):
                # The centre's own place in the window goes to the visit's purchase.
                true = purchases[centre] if other == centre else items[other]
                if true < 0 or true == items[centre]:
                    continue
                for sample in range(negatives + 1):
                    state, pick = draw_below(state, len(noise))
                    target = contexts[noise[pick] if sample else true]
                    error = np.float32(sample == 0) - np.float32(1) / (np.float32(1) + np.exp(-dot(vector, target)))
                    add_scaled(gradient, error, target)
                    add_scaled(target, rate * error, vector)
                    errors, n_samples = errors + abs(error), n_samples + 1
                add_scaled(vector, rate, gradient)
                gradient[:] = 0
    return errors / n_samples
