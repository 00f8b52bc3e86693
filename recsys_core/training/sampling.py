"""Batches, and training triples: a user, one of their items, and an item that they do not have."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from recsys_core.kernels import draw_below, kernel, kernel_seeds


def draw_triples(matrix: sparse.csr_array, size: int, balance: float, rng: np.random.Generator) -> np.ndarray:
    """A 3 x `size` array, sorted by user. Users who have every item are never drawn.

    At a `balance` of 0 every pair is equally likely, and at 1 every user.
    """
    activity = np.diff(matrix.indptr)
    weights = np.where((activity > 0) & (activity < matrix.shape[1]), activity ** (1.0 - balance), 0)
    if not weights.any():
        return np.zeros((3, 0), dtype=np.int32)
    draws = rng.multinomial(size, weights / weights.sum()) * (weights > 0)
    return _draw(matrix.indptr, matrix.indices, matrix.shape[1], draws, kernel_seeds(rng, 1))


@kernel
def _draw(starts: np.ndarray, items: np.ndarray, n_items: int, draws: np.ndarray, seed: np.ndarray) -> np.ndarray:
    triples = np.empty((3, draws.sum()), dtype=np.int32)
    held_by = np.full(n_items, -1, dtype=np.int32)
    state, made = seed[0], 0
    for user in range(len(draws)):
        if not draws[user]:
            continue
        own = items[starts[user] : starts[user + 1]]
        for item in own:
            held_by[item] = user
        for _ in range(draws[user]):
            state, positive = draw_below(state, len(own))
            state, negative = draw_below(state, n_items)
            while held_by[negative] == user:
                state, negative = draw_below(state, n_items)
            triples[0, made], triples[1, made], triples[2, made] = user, own[positive], negative
            made += 1
    return triples


def shuffled_batches(members: np.ndarray, size: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Epoch after epoch without end, in batches of at most `size` that are as equal as can be."""
    while True:
        yield from np.array_split(rng.permutation(members), max(1, -(-len(members) // size)))
