import numpy as np

from recsys_core.datasets.interactions import Interactions, row_of_entries
from recsys_core.kernels import dot, kernel
from recsys_core.models.base import Card, Cost, Size
from recsys_core.models.settings import Settings, setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.progress import Point, Update
from recsys_core.training.context import Context, check_finite


class FunkSvdSettings(Settings):
    width: int = width_setting()
    epochs: int = setting(40, "Passes over all ratings.", (1, 10_000), (5, 100))
    learning_rate: float = setting(0.01, "Step size.", (1e-5, 1), (0.002, 0.05))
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
    version = 2
    needs = "ratings"
    stored = (*VectorModel.stored, "item_bias", "user_bias")
    user_bias: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        settings, rng, ratings = self.settings, context.rng(), data.ratings
        mean, scale = ratings.data.mean(), ratings.data.std() or np.float32(1)
        order = rng.permutation(ratings.nnz)
        samples = (row_of_entries(ratings)[order], ratings.indices[order], (ratings.data[order] - mean) / scale)
        users, items = (
            rng.standard_normal((n, settings.width), dtype=np.float32) * np.float32(0.05) for n in data.shape
        )
        user_bias, item_bias = (np.zeros(n, dtype=np.float32) for n in data.shape)
        step = (np.float32(settings.learning_rate), np.float32(settings.l2))
        for epoch in range(1, settings.epochs + 1):
            error = float(scale * _descend(*samples, users, items, user_bias, item_bias, *step))
            check_finite(error, f"epoch {epoch}")
            context.progress(Update(f"epoch {epoch}", epoch / settings.epochs, Point(epoch, error)))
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
            size, self.settings.width, self.settings.epochs * size.pairs * self.settings.width * 8e-10, 2
        )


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
    """One epoch. Returns its root mean squared error."""
    squares, decay = 0.0, np.float32(1) - rate * l2
    for n in range(len(ratings)):
        user, item = users[n], items[n]
        p, q = user_vectors[user], item_vectors[item]
        error = ratings[n] - user_bias[user] - item_bias[item] - dot(p, q)
        squares += error * error
        step = rate * error
        user_bias[user], item_bias[item] = decay * user_bias[user] + step, decay * item_bias[item] + step
        for d in range(len(p)):
            p[d], q[d] = decay * p[d] + step * q[d], decay * q[d] + step * p[d]
    return float(np.sqrt(squares / len(ratings)))
