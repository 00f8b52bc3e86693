"""Clusters of vectors, named by what sets their members apart."""

import warnings
from collections import Counter
from itertools import chain

import numpy as np
from scipy.cluster.vq import kmeans2

MOST_CLUSTERS = 9
_LEAST_LIFT = 1.5


def cluster(vectors: np.ndarray) -> np.ndarray:
    n = min(MOST_CLUSTERS, max(len(vectors) // 25, 1))
    starts = vectors[np.random.default_rng(0).choice(len(vectors), n, replace=False)]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return np.asarray(kmeans2(vectors, starts, 15, minit="matrix")[1])


def distinctive(members: list[set[str]], everywhere: Counter[str], total: int, most: int = 2) -> list[str]:
    """The terms that the members have clearly more often than all `total` do, the most telling first."""
    counts = Counter(chain.from_iterable(members))
    lifts = {
        term: n / len(members) / (everywhere[term] / total)
        for term, n in counts.items()
        if n >= max(2, 0.03 * len(members))
    }
    telling = [term for term, lift in lifts.items() if lift >= _LEAST_LIFT]
    return sorted(telling, key=lambda term: (-counts[term] * np.log(lifts[term]), term))[:most]
