"""Models whose score is the dot product of a user vector and an item vector."""

from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Cost, Model, Size
from recsys_core.models.folding import FREE_USERS, anchored, history_regression, mean_vectors
from recsys_core.parallel import blocks
from recsys_core.ranking.products import Products
from recsys_core.ranking.top_k import Tile

_TILE_ITEMS = 1024
_NETWORK = "network/"


class VectorModel(Model):
    stored: ClassVar[tuple[str, ...]] = ("user_vectors", "item_vectors")
    user_vectors: np.ndarray
    item_vectors: np.ndarray
    item_bias: np.ndarray | None = None
    """Added to every user's scores. A model that has one names it in `stored`."""

    def score(self, users: np.ndarray) -> np.ndarray:
        return self.scores_for(self.user_vectors[users])

    def weighted(self, vectors: np.ndarray) -> np.ndarray:
        """Users' vectors as they enter the product."""
        return vectors

    def scores_for(self, vectors: np.ndarray) -> np.ndarray:
        return np.asarray(
            self.weighted(vectors) @ self.item_vectors.T + (0 if self.item_bias is None else self.item_bias)
        )

    def fold_in(self, visitors: Interactions) -> np.ndarray:
        """The part of each visitor's vector that follows from their history."""
        return mean_vectors(visitors, self.item_vectors) @ self._regression

    @cached_property
    def _regression(self) -> np.ndarray:
        return history_regression(self.data, self.item_vectors, self.user_vectors)

    @property
    def approximation(self) -> str:
        return FREE_USERS if type(self).fold_in is VectorModel.fold_in else ""

    def for_visitors(self, visitors: Interactions, user: int | None) -> Self:
        other = super().for_visitors(visitors, user)
        other.user_vectors = anchored(self.fold_in(visitors), self.user_vectors, user)
        return other

    @property
    def users_per_block(self) -> int:
        return 256

    def products(self) -> Products:
        return Products(self.weighted(self.user_vectors), self.item_vectors, self.item_bias)

    def tiles(self, users: np.ndarray) -> Iterator[Tile]:
        """Small tiles are still in cache when the top-k reads them."""
        vectors = self.weighted(self.user_vectors[users])
        buffer = np.empty(len(users) * _TILE_ITEMS, dtype=np.float32)
        for block in blocks(len(self.item_vectors), _TILE_ITEMS):
            items = self.item_vectors[block]
            tile = buffer[: len(users) * len(items)].reshape(len(users), len(items))
            np.matmul(vectors, items.T, out=tile)
            if self.item_bias is not None:
                tile += self.item_bias[block]
            yield block.start, tile


class NetworkModel(VectorModel):
    """It also keeps the network that made its vectors, to read other histories."""

    parameters: dict[str, np.ndarray]

    def arrays(self) -> dict[str, np.ndarray]:
        return super().arrays() | {_NETWORK + name: array for name, array in self.parameters.items()}

    def restore(self, data: Interactions, arrays: dict[str, np.ndarray]) -> Self:
        self.parameters = {
            name.removeprefix(_NETWORK): array for name, array in arrays.items() if name.startswith(_NETWORK)
        }
        return super().restore(data, arrays)


def vector_cost(size: Size, width: int, fit_seconds: float, copies: int, user_copies: int | None = None) -> Cost:
    """`copies` counts the tables of vectors that fitting holds at once. Ranking is taken to skip half the products."""
    ranking = size.users * (size.items * width * 6e-12 + 5e-6)
    rows = copies * size.items + (user_copies or copies) * size.users
    return Cost(fit_seconds + ranking, 4 * width * rows + 40 * size.pairs)
