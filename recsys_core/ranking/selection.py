"""Kernels that keep the best k of a stream of scores.

A candidate is one 64-bit key: its score in the high half, bits rearranged so that integers order like floats, and its
place in the tie order in the low half. One comparison then settles both.

Candidates above a floor gather in a pool. A full pool is cut back to its best k, which raises the floor. Unlike a
heap's, these steps vectorise.
"""

from typing import NamedTuple

import numpy as np

from recsys_core.intrinsics import STRIDE, lowest_bit, not_below
from recsys_core.kernels import inlined, kernel

EMPTY = np.iinfo(np.int64).min
_NO_SCORE = np.float32(-np.inf)


class Pools(NamedTuple):
    """One for each user and group."""

    keys: np.ndarray
    sizes: np.ndarray
    floors: np.ndarray
    k: int

    @classmethod
    def empty(cls, users: int, groups: int, k: int) -> "Pools":
        keys = np.empty((users, groups, k + max(k, 24) + STRIDE), dtype=np.int64)
        floors = np.full((users, groups), np.finfo(np.float32).min, dtype=np.float32)
        return cls(keys, np.zeros((users, groups), dtype=np.int64), floors, k)

    def best(self) -> np.ndarray:
        """Users x groups x k keys, best first, padded with EMPTY."""
        _close(self)
        return np.sort(self.keys[:, :, : self.k], axis=2)[:, :, ::-1]


@inlined
def _key(score: np.float32, tie: int) -> np.int64:
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | np.int64(tie)


@inlined
def _score_of(key: np.int64) -> np.float32:
    bits = key >> 32
    return np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


def decode(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and places in the tie order."""
    bits = (keys >> 32).astype(np.int32)
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32), keys.astype(np.int32)


@kernel
def _cut(keys: np.ndarray, size: int, k: int) -> np.float32:
    """Move the best k of `size` distinct keys to the front, by bisection. Returns a score that they all reach."""
    low = high = keys[0]
    for n in range(size):
        low, high = min(low, keys[n]), max(high, keys[n])
    count = size
    while count != k and low < high:
        middle, reaching = (low >> 1) + (high >> 1) + ((low | high) & 1), 0
        for n in range(size):
            reaching += keys[n] >= middle
        low, high, count = (middle, high, reaching) if reaching >= k else (low, middle - 1, count)
    kept = 0
    for n in range(size):
        keys[np.uint64(kept)] = key = keys[n]
        kept += key >= low
    return _score_of(low)


@kernel
def _close(pools: Pools) -> None:
    for row, group in np.ndindex(pools.sizes.shape):
        if pools.sizes[row, group] > pools.k:
            _cut(pools.keys[row, group], pools.sizes[row, group], pools.k)
        pools.keys[row, group, pools.sizes[row, group] : pools.k] = EMPTY


@kernel
def offer(pools: Pools, row: int, group: int, scores: np.ndarray, ties: np.ndarray, width: int) -> bool:
    """Offer `width` scores. They are followed by minus infinity, as `padded` leaves room for. False at a NaN."""
    keys, size, floor = pools.keys[row, group], pools.sizes[row, group], pools.floors[row, group]
    for start in range(0, width, STRIDE):
        reaching = not_below(scores, start, floor)
        while reaching:
            column = np.uint64(start + lowest_bit(reaching))
            reaching = np.uint32(reaching & (reaching - 1))
            if np.isnan(scores[column]):
                return False
            keys[np.uint64(size)] = _key(scores[column], ties[column])
            size += 1
        if size > len(keys) - STRIDE:
            floor, size = _cut(keys, size, pools.k), pools.k
    pools.sizes[row, group], pools.floors[row, group] = size, floor
    return True


@inlined
def padded(width: int) -> np.ndarray:
    return np.full(width + STRIDE, _NO_SCORE, dtype=np.float32)


@kernel
def offer_dense(
    pools: Pools,
    scores: np.ndarray,
    first_item: int,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    groups: np.ndarray,
    ties: np.ndarray,
) -> bool:
    """Offer a users x items tile. False if it holds a NaN."""
    width = scores.shape[1]
    allowed, groups, ties, finite = padded(width), groups[first_item:], ties[first_item:], True
    for row, group in np.ndindex(pools.sizes.shape):
        for column in range(width):
            score = scores[row, column]
            allowed[column] = score if groups[column] == group else _NO_SCORE
        for entry in range(excluded_starts[users[row]], excluded_starts[users[row] + 1]):
            allowed[min(np.uint64(excluded[entry] - first_item), np.uint64(width))] = _NO_SCORE
        finite &= offer(pools, row, group, allowed, ties, width)
    return finite


@kernel
def offer_sparse(
    pools: Pools,
    starts: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    groups: np.ndarray,
    ties: np.ndarray,
) -> bool:
    """Offer the entries of a CSR block. False if it holds a NaN."""
    longest, finite = np.diff(starts).max(), True
    allowed, row_ties, group_now = padded(longest), np.empty(longest, dtype=np.int32), groups.copy()
    for row, group in np.ndindex(pools.sizes.shape):
        own = excluded[excluded_starts[users[row]] : excluded_starts[users[row] + 1]]
        for item in own:
            group_now[item] = -1
        size = np.uint64(0)
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            item = np.uint32(items[entry])
            allowed[size], row_ties[size] = scores[entry], ties[item]
            size += np.uint64(group_now[item] == group)
        allowed[size : size + np.uint64(STRIDE)] = _NO_SCORE
        finite &= offer(pools, row, group, allowed, row_ties, np.int64(size))
        for item in own:
            group_now[item] = groups[item]
    return finite


@kernel
def top_up(
    lists: np.ndarray,
    filled: np.ndarray,
    order: np.ndarray,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    n_items: int,
) -> None:
    """Continue each list, past its `filled` places, with the items of `order` that its user may still get."""
    blocked_for = np.full(n_items, -1, dtype=np.int16)
    for row in range(len(users)):
        place = filled[row]
        if place == lists.shape[1]:
            continue
        for entry in range(excluded_starts[users[row]], excluded_starts[users[row] + 1]):
            blocked_for[excluded[entry]] = row
        for earlier in range(place):
            blocked_for[lists[row, earlier]] = row
        for item in order:
            if blocked_for[item] != row:
                lists[row, place] = item
                place += 1
                if place == lists.shape[1]:
                    break
