"""What the lists hold, whether or not it is right: coverage, Gini, novelty, tail share, diversity, calibration."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import sparse

from recsys_core.datasets.dataset import Dataset
from recsys_core.datasets.interactions import with_data
from recsys_core.evaluation.intervals import NO_DATA, Estimate, mean_interval, share_interval

EXPOSURE_NAMES = {
    "coverage": "Coverage",
    "gini": "Gini",
    "novelty": "Novelty",
    "tail_share": "Tail share",
    "diversity": "Diversity",
    "miscalibration": "Miscalibration",
}
EXPOSURE_MEANINGS = {
    "coverage": "The share of the catalogue that is in at least one list.",
    "gini": "How unevenly places are spread over the catalogue: 0 is even, and near 1 a few items take all.",
    "novelty": "How rare the listed items are, in bits: the mean of -log2 of an item's share of users.",
    "tail_share": "The share of list places that go to tail items.",
    "diversity": "Mean cosine distance between a list's items, by category or else by who had them.",
    "miscalibration": "How far a list's mix of categories is from the user's own (KL divergence). 0 is best.",
}
EXPOSURE_SHARES = ("coverage", "tail_share")
_MOST_LISTS = 50_000
_MOST_USERS = 5_000
_MOST_PRODUCTS = 2e7


class Exposure(NamedTuple):
    places: np.ndarray
    """For each item, how many test users' lists hold it."""
    metrics: dict[str, Estimate]


def exposure_counts(lists: np.ndarray, n_items: int) -> np.ndarray:
    # An empty place, -1, counts in the extra cell. Unlike `bincount`, this copies nothing.
    counts = np.zeros(n_items + 1, dtype=np.int64)
    np.add.at(counts, lists.ravel(), 1)
    return counts[:-1]


def gini(counts: np.ndarray) -> float:
    n = len(counts)
    return float((2 * np.arange(1, n + 1) - n - 1) @ np.sort(counts) / (n * counts.sum())) if counts.any() else np.nan


def list_means(lists: np.ndarray, per_item: np.ndarray) -> np.ndarray:
    """NaN for an empty list."""
    filled = (lists >= 0).sum(axis=1)
    totals = np.append(per_item, 0)[lists].sum(axis=1)
    return np.divide(totals, filled, out=np.full(len(lists), np.nan), where=filled > 0)


def as_matrix(lists: np.ndarray, n_items: int) -> sparse.csr_array:
    items = lists[lists >= 0]
    starts = np.append(0, np.cumsum((lists >= 0).sum(axis=1)))
    return sparse.csr_array((np.ones(len(items)), items, starts), shape=(len(lists), n_items))


def _scaled_rows(matrix: sparse.csr_array, power: float) -> sparse.csr_array:
    """For a matrix of ones: a power of 1/2 gives unit vectors, and 1 gives shares."""
    lengths = np.diff(matrix.indptr)
    return with_data(matrix, np.repeat(np.maximum(lengths, 1.0) ** -power, lengths))


def diversity(lists: np.ndarray, vectors: sparse.csr_array) -> np.ndarray:
    """For each list, the mean of 1 - cosine over its pairs of items. `vectors` holds ones; empty rows are skipped."""
    chosen = as_matrix(lists, vectors.shape[0])
    n = chosen @ (np.diff(vectors.indptr) > 0)
    summed = chosen @ _scaled_rows(vectors, 0.5)
    pair_cosines = with_data(summed, summed.data**2).sum(axis=1) - n
    return 1 - np.divide(pair_cosines, n * (n - 1), out=np.full(len(lists), np.nan), where=n > 1)


def miscalibration(lists: np.ndarray, history: sparse.csr_array, categories: sparse.csr_array) -> np.ndarray:
    """Steck's (2018) divergence of each list's category mix from its user's."""
    shares = _scaled_rows(categories, 1)
    wanted, given = (history @ shares).tocoo(), as_matrix(lists, categories.shape[0]) @ shares
    wanted_total, given_total = wanted.sum(axis=1), given.sum(axis=1)
    if not wanted.nnz:
        return np.full(len(lists), np.nan)
    p = wanted.data / wanted_total[wanted.row]
    q = given[wanted.row, wanted.col] / np.maximum(given_total[wanted.row], 1e-12)
    divergence = np.bincount(wanted.row, p * np.log(p / (0.99 * q + 0.01 * p)), minlength=len(lists))
    return np.where((wanted_total > 0) & (given_total > 0), divergence, np.nan)


def _widened(matrix: sparse.csr_array, width: int) -> sparse.csr_array:
    return sparse.csr_array((matrix.data, matrix.indices, matrix.indptr), shape=(matrix.shape[0], width))


def evenly_spaced(total: int, most: int) -> np.ndarray:
    """A fixed sample, the same for every run."""
    return np.linspace(0, total - 1, min(total, most), dtype=np.int64)


@lru_cache(maxsize=2)
def item_likeness(dataset: Dataset) -> sparse.csr_array:
    """A row of ones for each item: its categories, or where most items have none, its users."""
    categories = dataset.categories[0]
    if (np.diff(categories.indptr) > 0).mean() > 0.5:
        return categories
    return _widened(dataset.test.history.matrix, len(dataset.items)).T.tocsr()


def exposure_metrics(
    dataset: Dataset, lists: np.ndarray, places: np.ndarray, tail_edge: int, users: np.ndarray | None = None
) -> dict[str, Estimate]:
    """`lists` are cut at K, for `users` or else the evaluated ones. `places` is their `exposure_counts`."""
    stage = dataset.test
    history, n_items = stage.history, len(stage.popularity)
    counts = places[: history.n_items][stage.candidates]
    categories = dataset.categories[0]
    likeness = item_likeness(dataset)
    dearest_list = np.sort(history.popularity)[-lists.shape[1] :].sum()
    affordable = (
        _MOST_USERS if likeness is categories else int(np.clip(_MOST_PRODUCTS / dearest_list, 100, _MOST_USERS))
    )
    some, more = evenly_spaced(len(lists), affordable), evenly_spaced(len(lists), _MOST_USERS)
    most = lists[evenly_spaced(len(lists), _MOST_LISTS)]
    in_tail = list_means(most, stage.popularity < tail_edge)
    # An imported system may list items that our models never saw.
    own_items = _widened(history.matrix[(stage.evaluated_users if users is None else users)[more]], n_items)
    return {
        "coverage": Estimate(float((counts > 0).mean()) if len(counts) else np.nan, np.nan, np.nan),
        "gini": Estimate(gini(counts), np.nan, np.nan),
        "novelty": mean_interval(list_means(most, -np.log2(stage.popularity.clip(1) / history.n_users))),
        "tail_share": share_interval(in_tail[~np.isnan(in_tail)]),
        "diversity": mean_interval(diversity(lists[some], likeness)),
        "miscalibration": mean_interval(miscalibration(lists[more], own_items, categories))
        if categories.nnz
        else NO_DATA,
    }


def overlap(first: np.ndarray, second: np.ndarray, n_items: int) -> np.ndarray:
    """For each user, the share of the longer list that is in both."""
    shared = as_matrix(first, n_items).multiply(as_matrix(second, n_items)).sum(axis=1)
    longer = np.maximum((first >= 0).sum(axis=1), (second >= 0).sum(axis=1))
    return np.divide(shared, longer, out=np.full(len(first), np.nan), where=longer > 0)
