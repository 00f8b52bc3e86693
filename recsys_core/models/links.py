"""Sparse products, and the strongest links between items or between users."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from recsys_core.kernels import kernel
from recsys_core.progress import Progress, Update
from recsys_core.ranking.lists import Lists
from recsys_core.ranking.scorers import FunctionScorer, block_height
from recsys_core.ranking.top_k import Ranker


def cosine_links(vectors: sparse.csr_array, k: int, shrinkage: float, progress: Progress) -> sparse.csr_array:
    """Each row's `k` nearest other rows, by shrunk cosine."""
    columns, norms = vectors.T.tocsr(), np.sqrt(vectors.power(2).sum(axis=1))

    def cosines(rows: np.ndarray) -> sparse.csr_array:
        shared = sparse_product(vectors[rows], columns)
        to_cosines(shared, norms[rows], norms, shrinkage)
        return shared

    return strongest_links(cosines, vectors.shape[0], k, progress)


def to_cosines(shared: sparse.csr_array, row_norms: np.ndarray, norms: np.ndarray, shrinkage: float) -> None:
    _to_cosines(shared.indptr, shared.indices, shared.data, row_norms, norms, float(shrinkage))


def strongest_links(
    score: Callable[[np.ndarray], Any], n: int, k: int, progress: Progress, is_dense: bool = False
) -> sparse.csr_array:
    """An n x n matrix with each row's `k` best scores, leaving out the diagonal."""
    ranker = Ranker(sparse.eye_array(n, format="csr"), np.zeros(n))
    scorer = FunctionScorer(score, block_height(n, is_dense))
    lists = ranker.lists(scorer, np.arange(n), k, lambda update: progress(Update("finding neighbours", update.share)))
    return as_links(lists, n)


def as_links(lists: Lists, width: int) -> sparse.csr_array:
    found = lists.items >= 0
    starts = np.append(0, np.cumsum(lists.own)).astype(np.int32)
    return sparse.csr_array((lists.scores[found], lists.items[found], starts), shape=(len(found), width))


def both_ways(links: sparse.csr_array) -> sparse.csr_array:
    """Each item's positive links in and out, and one to itself, so that two linked items have something in common."""
    rows = links.maximum(0) + links.T.maximum(0)
    return (rows + sparse.diags_array(rows.max(axis=1).toarray())).tocsr()


def sparse_product(left: sparse.csr_array, right: sparse.csr_array) -> sparse.csr_array:
    """In one pass where SciPy takes two. Indices within a row are not sorted."""
    parts = _product(left.indptr, left.indices, left.data, right.indptr, right.indices, right.data, right.shape[1])
    return sparse.csr_array(parts, shape=(left.shape[0], right.shape[1]))


@kernel
def _product(
    left_starts: np.ndarray,
    left_columns: np.ndarray,
    left_values: np.ndarray,
    right_starts: np.ndarray,
    right_columns: np.ndarray,
    right_values: np.ndarray,
    width: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_rows, room = len(left_starts) - 1, 0
    for middle in left_columns:
        room += right_starts[middle + 1] - right_starts[middle]
    room = min(room, n_rows * width) + 1
    values, columns = np.empty(room, dtype=np.float32), np.empty(room, dtype=np.int32)
    starts = np.zeros(n_rows + 1, dtype=np.int32)
    sums, is_new = np.zeros(width, dtype=np.float32), np.ones(width, dtype=np.uint8)
    used = 0
    for row in range(n_rows):
        for entry in range(left_starts[row], left_starts[row + 1]):
            middle, weight = left_columns[entry], left_values[entry]
            for link in range(np.uint32(right_starts[middle]), np.uint32(right_starts[middle + 1])):
                column = np.uint32(right_columns[link])
                sums[column] += weight * right_values[link]
                # Always write, and advance only for a new column: a branch here would be mispredicted half the time.
                columns[np.uint32(used)] = column
                used += is_new[column]
                is_new[column] = 0
        for entry in range(np.uint32(starts[row]), np.uint32(used)):
            column = np.uint32(columns[entry])
            values[entry], sums[column], is_new[column] = sums[column], 0, 1
        starts[row + 1] = used
    return values[:used], columns[:used], starts


@kernel
def _to_cosines(
    starts: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    row_norms: np.ndarray,
    norms: np.ndarray,
    shrinkage: float,
) -> None:
    floor = np.float32(max(shrinkage, 1e-12))
    for row in range(len(row_norms)):
        for entry in range(np.uint32(starts[row]), np.uint32(starts[row + 1])):
            values[entry] /= row_norms[row] * norms[np.uint32(columns[entry])] + floor
