"""A user under another history: a vector for it where users are learnt freely, and the effect of each item."""

import numpy as np
from scipy.special import logsumexp

from recsys_core.datasets.interactions import Edit, Interactions, row_items
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.models.base import Model

_MOST_USERS = 20_000
_OCCLUDED = 50
FREE_USERS = (
    "This model learns each user's vector freely, so this is an approximation: only this user's vector is refitted, "
    "by a least-squares map from histories to vectors."
)


def mean_vectors(data: Interactions, item_vectors: np.ndarray, users: np.ndarray | slice = slice(None)) -> np.ndarray:
    """The mean of each user's item vectors, and a constant."""
    means = data.matrix[users] @ item_vectors / data.activity[users].clip(1)[:, None]
    return np.column_stack([means, np.ones(len(means))])


def history_regression(data: Interactions, item_vectors: np.ndarray, user_vectors: np.ndarray) -> np.ndarray:
    """The least-squares map from `mean_vectors` to the learnt user vectors."""
    users = evenly_spaced(data.n_users, _MOST_USERS)
    means = mean_vectors(data, item_vectors, users)
    gram = means.T @ means
    # A slight ridge keeps directions in which histories hardly differ from blowing up.
    ridge = 1e-3 * gram[:-1, :-1].diagonal().mean() + 1e-9
    return np.linalg.solve(gram + ridge * np.eye(len(gram)), means.T @ user_vectors[users])


def anchored(folded: np.ndarray, user_vectors: np.ndarray, user: int | None) -> np.ndarray:
    """Shifted so that the first row, the unchanged history, is the user's very vector."""
    return (folded if user is None else user_vectors[user] + (folded - folded[0])).astype(np.float32)


def occlusion_drops(model: Model, user: int, item: int) -> np.ndarray:
    """For each of the user's items, how far the item's log-chance falls without it. Only the latest are tried."""
    data, own = model.data, row_items(model.data.matrix, user)
    tried = np.unique(data.item[data.events_of(user)][-_OCCLUDED:])
    visitors = data.visitors(user, [Edit(), *(Edit([left_out]) for left_out in tried)])
    scores = model.for_visitors(visitors, user).score(np.arange(visitors.n_users))
    # Raw scores can all shift together, so the item is measured against the candidates, which stay the same.
    scores[:, own[own != item]] = -np.inf
    log_chances = scores[:, item] - logsumexp(scores, axis=1)
    drops = np.zeros(len(own))
    drops[np.searchsorted(own, tried)] = log_chances[0] - log_chances[1:]
    return drops
