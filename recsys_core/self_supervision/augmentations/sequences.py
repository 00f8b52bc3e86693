"""Augmentations of a copy of one sequence of items. The strength is the share of it that is touched."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.links import sparse_product, strongest_links
from recsys_core.progress import silent
from recsys_core.self_supervision.augmentations.contract import Draw

_SHORT = 4


def _some_places(items: np.ndarray, draw: Draw) -> np.ndarray:
    """At least one, or short sequences would never change."""
    return draw.rng.permutation(len(items))[: max(int(draw.strength * len(items)), draw.strength > 0)]


def _some_run(items: np.ndarray, length: int, draw: Draw) -> slice:
    start = draw.rng.integers(len(items) - length + 1)
    return slice(start, start + length)


def mask(items: np.ndarray, draw: Draw) -> np.ndarray:
    items[_some_places(items, draw)] = draw.mask_token
    return items


def crop(items: np.ndarray, draw: Draw) -> np.ndarray:
    return items[_some_run(items, max(1, int((1 - draw.strength) * len(items) + 1e-9)), draw)]


def reorder(items: np.ndarray, draw: Draw) -> np.ndarray:
    draw.rng.shuffle(items[_some_run(items, int(draw.strength * len(items)), draw)])
    return items


def substitute(items: np.ndarray, draw: Draw) -> np.ndarray:
    places = _some_places(items, draw)
    items[places] = most_correlated(draw.data)[items[places]]
    return items


def insert(items: np.ndarray, draw: Draw) -> np.ndarray:
    places = _some_places(items, draw)
    return np.insert(items, places, most_correlated(draw.data)[items[places]])


def _one_of(items: np.ndarray, draw: Draw, *changes: Callable[[np.ndarray, Draw], np.ndarray]) -> np.ndarray:
    return changes[draw.rng.integers(len(changes))](items, draw)


def crop_mask_or_reorder(items: np.ndarray, draw: Draw) -> np.ndarray:
    return _one_of(items, draw, crop, mask, reorder)


def any_of_five(items: np.ndarray, draw: Draw) -> np.ndarray:
    return _one_of(items, draw, substitute, insert, mask, *([crop, reorder] if len(items) > _SHORT else []))


@lru_cache(maxsize=1)
def most_correlated(data: Interactions) -> np.ndarray:
    """For each item, by shared users, with busy users counting less. One that shares no user stands for itself."""
    by_user, by_item = (
        sparse.diags_array(weights.astype(np.float32))
        for weights in (1 / np.log1p(data.activity.clip(1)), data.popularity.clip(1) ** -0.5)
    )
    right = (by_user @ data.matrix @ by_item).tocsr()
    links = strongest_links(lambda rows: sparse_product(data.by_item[rows], right), data.n_items, 1, silent)
    partners = np.arange(data.n_items)
    partners[np.diff(links.indptr) > 0] = links.indices
    return partners
