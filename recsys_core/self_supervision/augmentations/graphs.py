"""Augmentations of the users x items matrix. Both directions of an edge follow from its one entry."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, row_of_entries, with_entries
from recsys_core.ranking.scorers import dot_scorer
from recsys_core.ranking.top_k import Ranker
from recsys_core.self_supervision.augmentations.contract import Draw

_WALK_STEPS = 4
_WALK_ROUNDS = 20
_RESTART = 0.15
_DIRECTIONS = 64
_MOST_ADDED = 50


def drop_edges(pairs: sparse.csr_array, draw: Draw) -> sparse.csr_array:
    return with_entries(pairs, draw.rng.random(pairs.nnz, dtype=np.float32) >= draw.strength)


def drop_nodes(pairs: sparse.csr_array, draw: Draw) -> sparse.csr_array:
    return _keep_nodes(pairs, draw.rng.random(sum(pairs.shape)) >= draw.strength)


def sample_subgraph(pairs: sparse.csr_array, draw: Draw) -> sparse.csr_array:
    """The edges among the nodes that short walks from random users reach first."""
    (n_users, n_items), rng = pairs.shape, draw.rng
    reached, starters = np.zeros(n_users + n_items, dtype=bool), np.flatnonzero(np.diff(pairs.indptr))
    wanted = round((1 - draw.strength) * (len(starters) + np.count_nonzero(draw.data.popularity)))
    for _ in range(_WALK_ROUNDS):
        if (lacking := wanted - reached.sum()) <= 0:
            break
        walks = [rng.choice(starters, len(reached) // 2)]
        for step in range(_WALK_STEPS):
            edges = draw.data.by_item if step % 2 else pairs
            first, stop = edges.indptr[walks[-1]], edges.indptr[walks[-1] + 1]
            walks.append(edges.indices[first + (rng.random(len(first)) * (stop - first)).astype(np.int32)])
        visits = (np.column_stack(walks) + n_users * (np.arange(len(walks)) % 2)).ravel()
        reached[pd.unique(visits[~reached[visits]])[:lacking]] = True
    return _keep_nodes(pairs, reached)


def diffuse(pairs: sparse.csr_array, draw: Draw) -> sparse.csr_array:
    """Each user gains a random half of their likeliest unseen items, so that two views differ."""
    items, weights = (table[:, : round(2 * _MOST_ADDED * draw.strength)] for table in _likeliest_pairs(draw.data))
    users, places = np.nonzero((draw.rng.random(items.shape) < 0.5) & (weights > 0))
    return pairs + sparse.csr_array((weights[users, places], (users, items[users, places])), shape=pairs.shape)


@lru_cache(maxsize=1)
def pagerank_vectors(data: Interactions) -> tuple[np.ndarray, np.ndarray]:
    """User and item vectors whose products are personalised PageRank over 5 hops, in its strongest directions."""
    from sklearn.utils.extmath import randomized_svd

    by_user, by_item = (
        sparse.diags_array(counts.clip(1).astype(np.float32) ** -0.5) for counts in (data.activity, data.popularity)
    )
    scaled = by_user @ data.matrix @ by_item
    users, values, items = randomized_svd(scaled, min(_DIRECTIONS, *data.shape), n_iter=6, random_state=0)
    # Only an odd number of hops leads from a user to an item.
    scale = np.sqrt(sum(_RESTART * ((1 - _RESTART) * values) ** hops for hops in (1, 3, 5)))
    return users * scale, items.T * scale


@lru_cache(maxsize=1)
def _likeliest_pairs(data: Interactions) -> tuple[np.ndarray, np.ndarray]:
    """Each user's unseen items of highest PageRank, and their cosines, floored at 0."""
    users, items = pagerank_vectors(data)
    scorer = dot_scorer(users, items)
    lists = Ranker(data.matrix, np.zeros(data.n_items)).lists(scorer, np.arange(data.n_users), 2 * _MOST_ADDED)
    lengths = np.linalg.norm(users, axis=1)[:, None] * np.linalg.norm(items, axis=1)[lists.items]
    return lists.items, (lists.scores / lengths.clip(1e-12)).clip(0, 1) * (lists.items >= 0)


def _keep_nodes(pairs: sparse.csr_array, kept: np.ndarray) -> sparse.csr_array:
    return with_entries(pairs, kept[row_of_entries(pairs)] & kept[pairs.shape[0] + pairs.indices])
