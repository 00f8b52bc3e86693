"""Tailscope under the same harness as its peers."""

from copy import copy
from functools import partial
from typing import Any

import numpy as np

from benchmarks.peers.log import Fit, Fitted, K, Log
from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Model
from recsys_core.models.ials import Ials
from recsys_core.parallel import blocks, serial_blas, spread
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.top_k import Ranker
from recsys_core.registry import MODELS


def tailscope(log: Log, name: str) -> Fit:
    time = np.arange(len(log.user)) if log.is_ordered else None
    n_users, n_items = log.pairs.shape
    data = Interactions(n_users, n_items, log.user, log.item, time, rating=log.rating)
    # Peers are handed their matrix too.
    assert data.matrix.nnz == data.ratings.nnz

    def recommend(model: Model, users: np.ndarray) -> np.ndarray:
        fallback = Fallback(model.data, np.full(data.n_users, -1))
        return Ranker(data.matrix, np.zeros(data.n_items), fallback).lists(model, users, K).items

    def fit(settings: dict[str, Any]) -> Fitted:
        if "vectors" not in settings:
            model = MODELS[name](**settings).fit(copy(data))
            return Fitted(partial(recommend, model), getattr(model, "predict_ratings", None))
        users, items = np.load(settings["vectors"]).values()
        given = Ials().restore(data, {"user_vectors": users, "item_vectors": items})
        return Fitted(partial(recommend if name == "ranking" else _bare_product, given), seconds=0)

    # Load the compiled kernels.
    warm = MODELS.get(name, Ials)
    lengths = warm.settings_class.model_fields.keys() & {"epochs", *warm.validated}
    recommend(warm(**dict.fromkeys(lengths, 1)).fit(copy(data)), np.arange(10))
    return fit


def _bare_product(model: Model, users: np.ndarray) -> np.ndarray:
    """Every score, in tiles that stay in cache, and no list."""
    with serial_blas():
        spread(lambda block: sum(1 for _ in model.tiles(users[block])), blocks(len(users), 512))
    return np.full((len(users), K), -1)
