import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, row_of_entries, with_data
from recsys_core.kernels import dot, kernel, prefetch, random_vectors
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.training.context import Context
from recsys_core.training.rounds import descend_in_rounds, group_count

_AHEAD = 6


class FunkSvdSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(20, "Passes over all ratings.", (1, 10_000), (5, 100))
    learning_rate: float = setting(0.05, "First step size. It falls evenly to 0.", (1e-5, 1), (0.01, 0.15))
    l2: float = setting(0.08, "Penalty on long vectors and large biases.", (0, 10), (0.005, 0.5))
    caution: float | None = setting(
        None,
        "For ranking, a prediction counts n / (n + this) for an item of n ratings. Auto: the most that any item has.",
        (0, 1e9),
    )


class FunkSvd(VectorModel):
    name = "funk-svd"
    card = Card(
        family="Factors",
        idea="Predicts ratings from the rated pairs alone. It is built for a low RMSE, and usually ranks poorly.",
        formula=r"\hat r_{ui} = \mu + b_u + b_i + p_u \cdot q_i",
        paper="Funk 2006; Koren, Bell and Volinsky, IEEE Computer 2009",
        departures="Ratings are standardised first, so that the settings suit any scale. Scores leave out the user's "
        "bias, and lean to the mean rating for items with few ratings; predicted ratings do not.",
    )
    settings_class = FunkSvdSettings
    settings: FunkSvdSettings
    version = 3
    needs = "ratings"
    stored = (*VectorModel.stored, "item_bias", "user_bias")
    user_bias: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng, ratings = self.settings, context.rng(), data.ratings
        mean, scale = ratings.data.mean(), ratings.data.std() or np.float32(1)
        n_groups = group_count(data.n_items)
        blocks = _shuffled_blocks(with_data(ratings, (ratings.data - mean) / scale), n_groups, rng)
        users, items = (random_vectors(n, settings.width, 0.02, rng) for n in data.shape)
        user_bias, item_bias = (np.zeros(n, dtype=np.float32) for n in data.shape)

        def visit(user_group: int, item_group: int, rate: np.float32) -> tuple[float, int]:
            block = blocks[user_group, item_group]
            squares = _descend(*block, users, items, user_bias, item_bias, rate, np.float32(settings.l2))
            return squares * float(scale) ** 2, len(block[0])

        descend_in_rounds(lambda: visit, n_groups, settings.epochs, settings.learning_rate, context)
        self.resolve(caution=float(data.popularity.max()))
        self.user_vectors, self.item_vectors = users * scale, items * self._trust[:, None]
        self.user_bias, self.item_bias = user_bias * scale, mean + item_bias * scale * self._trust

    @property
    def _trust(self) -> np.ndarray:
        """Without it, items with two or three raves would top every list."""
        counts = self.data.popularity.clip(1)
        return np.asarray(counts / (counts + (self.settings.caution or 0)), dtype=np.float32)

    def predict_ratings(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        assert self.item_bias is not None
        products = np.einsum("nd,nd->n", self.user_vectors[users], self.item_vectors[items])
        known = self.data.ratings.data
        excess = (products + self.item_bias[items] - known.mean()) / self._trust[items]
        return np.asarray((known.mean() + self.user_bias[users] + excess).clip(known.min(), known.max()))

    def cost(self, size: Size) -> Cost:
        return vector_cost(
            size, self.settings.width, self.settings.epochs * size.pairs * self.settings.width * 3e-10, 2
        )


def _shuffled_blocks(
    ratings: sparse.csr_array, n_groups: int, rng: np.random.Generator
) -> dict[tuple[int, ...], list[np.ndarray]]:
    """Users, items and ratings, for each user group and item group. A group is a range with its share of ratings."""
    columns = (row_of_entries(ratings), ratings.indices, ratings.data)
    blocks: dict[tuple[int, ...], list[np.ndarray]] = {}
    groups = [((np.bincount(ids).cumsum() - 1) * n_groups // len(ids)).astype(np.int8).take(ids) for ids in columns[:2]]
    for user_group, item_group in np.ndindex(n_groups, n_groups):
        rows = rng.permutation(np.flatnonzero((groups[0] == user_group) & (groups[1] == item_group)))
        blocks[user_group, item_group] = [column[rows] for column in columns]
    return blocks


@kernel
def _descend(
    users: np.ndarray,
    items: np.ndarray,
    ratings: np.ndarray,
    user_vectors: np.ndarray,
    item_vectors: np.ndarray,
    user_bias: np.ndarray,
    item_bias: np.ndarray,
    rate: np.float32,
    l2: np.float32,
) -> float:
    """Returns the sum of squared errors."""
    squares, decay = 0.0, np.float32(1) - rate * l2
    for n in range(len(ratings)):
        user, item, coming = users[n], items[n], min(n + _AHEAD, len(ratings) - 1)
        prefetch(user_vectors, users[coming])
        prefetch(item_vectors, items[coming])
        p, q = user_vectors[user], item_vectors[item]
        error = ratings[n] - user_bias[user] - item_bias[item] - dot(p, q)
        squares += error * error
        step = rate * error
        user_bias[user], item_bias[item] = decay * user_bias[user] + step, decay * item_bias[item] + step
        for d in range(len(p)):
            p[d], q[d] = decay * p[d] + step * q[d], decay * q[d] + step * p[d]
    return squares
