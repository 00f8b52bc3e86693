"""Numbers that say how far a map, and the space behind it, can be believed."""

import numpy as np
from scipy import sparse

from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.parallel import blocks

NEIGHBOURS = 10
_ANCHORS = 300


def _distances(points: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """In the right order within each row, with a point infinitely far from itself."""
    distances = (points**2).sum(axis=1) - 2 * points[rows] @ points.T
    distances[np.arange(len(rows)), rows] = np.inf
    return np.asarray(distances)


def _nearest(distances: np.ndarray, k: int) -> np.ndarray:
    return np.argpartition(distances, k - 1, axis=1)[:, :k]


def trustworthiness(vectors: np.ndarray, points: np.ndarray) -> tuple[float, float]:
    """Venna and Kaski's measure, 1 at best and 0.5 by chance; and the share of true neighbours that the map keeps."""
    n, k = len(points), min(NEIGHBOURS, (len(points) - 1) // 2)
    if k < 1:
        return np.nan, np.nan
    rows = evenly_spaced(n, _ANCHORS)
    true = _distances(vectors, rows)
    seen = np.take_along_axis(true, _nearest(_distances(points.astype(float), rows), k), axis=1)
    ranks = 1 + np.column_stack([(true < seen[:, [column]]).sum(axis=1) for column in range(k)])
    return float(1 - 2 * (ranks - k).clip(0).sum() / (len(rows) * k * (2 * n - 3 * k - 1))), float((ranks <= k).mean())


def category_agreement(
    vectors: np.ndarray, categories: sparse.csr_array, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For a sample of `items`: the share of their neighbours with a category in common, and that share by chance."""
    items, k = items[evenly_spaced(len(items), _ANCHORS // 2)], min(NEIGHBOURS, len(vectors) - 1)
    agreeing, chance = np.zeros(len(items)), np.zeros(len(items))
    for block in blocks(len(items), 50):
        alike = (categories @ categories[items[block]].T.toarray()).T > 0
        agreeing[block] = np.take_along_axis(alike, _nearest(_distances(vectors, items[block]), k), axis=1).mean(axis=1)
        chance[block] = (alike.sum(axis=1) - 1) / (len(vectors) - 1)
    return agreeing, chance
