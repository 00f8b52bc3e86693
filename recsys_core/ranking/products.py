"""Exact top-k for dot products, without computing most of them.

No score exceeds the product of two lengths plus the item's bias. So items are tiled longest first, and a user skips
each tile that cannot reach their floor. In a long tail most vectors are short.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy.linalg  # noqa: F401  Numba multiplies with its BLAS, which must be loaded before threads are limited.

from recsys_core.intrinsics import STRIDE
from recsys_core.kernels import dot, kernel
from recsys_core.ranking.selection import Pools, offer

_TILE_ITEMS = 16 * STRIDE
_TILE_USERS = 384
_ROUNDING = 1e-4


class Products(NamedTuple):
    users: np.ndarray
    items: np.ndarray
    bias: np.ndarray | None


class Shelves(NamedTuple):
    """The candidates by group and then by promise, cut into tiles. Each group is padded to a multiple of STRIDE."""

    vectors: np.ndarray
    bias: np.ndarray
    ties: np.ndarray
    place_of_item: np.ndarray
    starts: np.ndarray
    groups: np.ndarray
    longest: np.ndarray
    top_bias: np.ndarray

    @classmethod
    def of(cls, products: Products, groups: np.ndarray, ties: np.ndarray) -> "Shelves":
        vectors = np.asarray(products.items, dtype=np.float32)
        bias = np.zeros(len(vectors), np.float32) if products.bias is None else products.bias.astype(np.float32)
        lengths = np.sqrt(np.einsum("nd,nd->n", vectors, vectors))
        order = np.argsort(-(lengths * np.linalg.norm(products.users[:256], axis=1).mean() + bias))
        members = [order[groups[order] == group] for group in range(groups.max(initial=0) + 1)]
        members = [np.append(items, np.full(-len(items) % STRIDE, -1)) for items in members]
        edges = np.cumsum([0, *map(len, members)])
        starts = np.concatenate([np.arange(first, stop, _TILE_ITEMS) for first, stop in pairwise(edges)])
        items, place_of_item = np.concatenate(members), np.full(len(groups) + 1, -1)
        place_of_item[items] = np.arange(len(items))
        bias = np.where(items < 0, np.float32(-np.inf), bias[items])
        tiles = (np.append(starts, len(items)), groups[items[starts]])
        bounds = (np.maximum.reduceat(values, starts) for values in (lengths[items] * (items >= 0), bias))
        return cls(vectors.take(items, axis=0), bias, ties[items], place_of_item, *tiles, *bounds)


@kernel
def _exclusions_by_tile(
    shelves: Shelves, users: np.ndarray, excluded_starts: np.ndarray, excluded: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A chain for each tile, in the order of `users`: each tile's first link, and links of (row, column, next link).

    Link 0 ends every chain.
    """
    tile_of_stride = np.repeat(np.arange(len(shelves.groups)), np.diff(shelves.starts) // STRIDE)
    links = np.empty((1 + (excluded_starts[users + 1] - excluded_starts[users]).sum(), 3), dtype=np.int32)
    links[0] = len(users)
    firsts, link = np.zeros(len(shelves.groups), dtype=np.int32), 0
    for row in range(len(users) - 1, -1, -1):
        for item in excluded[excluded_starts[users[row]] : excluded_starts[users[row] + 1]]:
            place = shelves.place_of_item[item]
            if place >= 0:
                tile = tile_of_stride[place // STRIDE]
                link += 1
                links[link, 0], links[link, 1], links[link, 2] = row, place - shelves.starts[tile], firsts[tile]
                firsts[tile] = link
    return firsts, links


@kernel
def offer_products(
    pools: Pools,
    vectors: np.ndarray,
    shelves: Shelves,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
) -> bool:
    """`vectors` are those of `users`. False at a NaN."""
    lengths, finite = np.empty(len(users), dtype=np.float32), True
    for row in range(len(users)):
        lengths[row] = np.sqrt(dot(vectors[row], vectors[row])) * (1 + _ROUNDING)
    rows, gathered = np.empty(len(users), dtype=np.int64), np.empty((_TILE_USERS, vectors.shape[1]), dtype=np.float32)
    buffer = np.empty(_TILE_USERS * _TILE_ITEMS, dtype=np.float32)
    first_links, links = _exclusions_by_tile(shelves, users, excluded_starts, excluded)
    for tile, group in enumerate(shelves.groups):
        first, stop = shelves.starts[tile], shelves.starts[tile + 1]
        width, bias, ties = stop - first, shelves.bias[first:stop], shelves.ties[first:stop]
        n_rows, has_bias, link = 0, bias.any(), first_links[tile]
        top_bias = shelves.top_bias[tile] + abs(shelves.top_bias[tile]) * _ROUNDING
        for row in range(len(users)):
            rows[n_rows] = row
            n_rows += not lengths[row] * shelves.longest[tile] + top_bias < pools.floors[row, group]
        for start in range(0, n_rows, _TILE_USERS):
            height = min(_TILE_USERS, n_rows - start)
            for n in range(height):
                for unit in range(vectors.shape[1]):
                    gathered[n, unit] = vectors[rows[start + n], unit]
            scores = buffer[: height * width].reshape((height, width))
            np.dot(gathered[:height], shelves.vectors[first:stop].T, scores)
            for n in range(height):
                row, values = rows[start + n], scores[n]
                for column in range(width if has_bias else 0):
                    values[column] += bias[column]
                while links[link, 0] <= row:
                    if links[link, 0] == row:
                        values[links[link, 1]] = -np.inf
                    link = links[link, 2]
                finite &= offer(pools, row, group, values, ties, width)
    return finite
