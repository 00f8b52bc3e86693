"""Ties follow a fixed pseudo-random order, unrelated to ids and popularity, so a constant model scores at chance."""

from functools import lru_cache

import numpy as np

from recsys_core.datasets.arrays import mix


@lru_cache(maxsize=4)
def tie_places(n_items: int) -> np.ndarray:
    """A permutation. Of two items with one score, that with the higher place wins, in a catalogue of any size."""
    indices = np.arange(n_items, dtype=np.uint32)
    return np.argsort(np.argsort(mix(indices, np.ones_like(indices)))).astype(np.int32)


def best_first(scores: np.ndarray) -> np.ndarray:
    return np.lexsort((tie_places(len(scores)), scores.astype(np.float32)))[::-1].astype(np.int32)
