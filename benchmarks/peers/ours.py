"""Tailscope under the same harness as its peers."""

from copy import copy
from typing import Any

import numpy as np

from benchmarks.peers.log import Fit, Fitted, K, Log
from recsys_core.datasets.interactions import Interactions
from recsys_core.ranking.fallback import Fallback
from recsys_core.ranking.top_k import Ranker
from recsys_core.registry import MODELS


def tailscope(log: Log, name: str) -> Fit:
    time = np.arange(len(log.user)) if log.is_ordered else None
    data = Interactions(*log.pairs.shape, log.user, log.item, time, rating=log.rating)
    # Peers are handed their matrix too.
    assert data.matrix.nnz == data.ratings.nnz

    def fit(settings: dict[str, Any]) -> Fitted:
        model = MODELS[name](**settings).fit(copy(data))

        def recommend(users: np.ndarray) -> np.ndarray:
            fallback = Fallback(model.data, np.full(data.n_users, -1))
            return Ranker(data.matrix, np.zeros(data.n_items), fallback).lists(model, users, K).items

        return Fitted(recommend, getattr(model, "predict_ratings", None))

    # Load the compiled kernels.
    lengths = MODELS[name].settings_class.model_fields.keys() & {"epochs", *MODELS[name].validated}
    fit(dict.fromkeys(lengths, 1)).recommend(np.arange(10))
    return fit
