"""Whether a space keeps the similarities that are plain in the data."""

import numpy as np
from scipy import sparse

from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.parallel import blocks
from recsys_core.ranking.scorers import FunctionScorer
from recsys_core.ranking.top_k import Ranker

NEIGHBOURS = 10
_SAMPLE = 3_000


def jaccard_agreement(sets: sparse.csr_array, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For a fixed sample of rows, the share of each one's ten nearest points that are among its ten nearest by Jaccard.

    Rows that tie with the tenth count as among them.
    """
    n, sizes = sets.shape[0], np.diff(sets.indptr)
    rows, points = evenly_spaced(n, _SAMPLE), points[:n]
    half_squares = (points**2).sum(axis=1) / 2
    ranker = Ranker(sparse.eye_array(n, format="csr"), np.where(points.any(axis=1), 0, -1))
    nearest = ranker.lists(
        FunctionScorer(lambda some: points[some] @ points.T - half_squares, 32), rows, NEIGHBOURS
    ).items
    shares, columns = [], sets.T.tocsr()
    for block in blocks(len(rows), 32):
        shared = (sets[rows[block]] @ columns).toarray()
        jaccard = shared / (sizes[rows[block], None] + sizes - shared)
        jaccard[np.arange(len(jaccard)), rows[block]] = 0
        tenth = np.partition(jaccard, -min(NEIGHBOURS, n), axis=1)[:, [-min(NEIGHBOURS, n)]]
        found = np.take_along_axis(jaccard, nearest[block], axis=1) * (nearest[block] >= 0)
        shares.append(((found >= tenth) & (found > 0)).mean(axis=1))
    return rows, np.concatenate(shares)
