"""Kernels that keep the best k of a stream of scores.

A candidate is one 64-bit key: its score in the high half, bits rearranged so that integers order like floats, and its
place in the tie order in the low half. One comparison then settles both.
"""

import numpy as np

from recsys_core.kernels import inlined, kernel

EMPTY = np.iinfo(np.int64).min
_STRIDE = 32


@inlined
def _key(score: np.float32, tie: int) -> np.int64:
    bits = np.int64(np.float32(score + np.float32(0)).view(np.int32))
    return ((bits ^ ((bits >> 31) & 0x7FFFFFFF)) << 32) | np.int64(tie)


@inlined
def _score_of(key: np.int64) -> np.float32:
    bits = key >> 32
    return np.float32(-np.inf) if key == EMPTY else np.int32(bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32)


def decode(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Scores and places in the tie order."""
    bits = (keys >> 32).astype(np.int32)
    return (bits ^ ((bits >> 31) & 0x7FFFFFFF)).view(np.float32), keys.astype(np.int32)


@inlined
def _replace_least(heap: np.ndarray, key: np.int64) -> None:
    """The last cell of `heap` is a guard, which saves a branch at each level."""
    place, child, size = 0, 1, len(heap) - 1
    while child < size:
        child += heap[child + 1] < heap[child]
        if key <= heap[child]:
            break
        heap[place] = heap[child]
        place, child = child, 2 * child + 1
    heap[place] = key


def empty_heaps(users: int, groups: int, k: int) -> np.ndarray:
    heaps = np.full((users, groups, k + 1), EMPTY, dtype=np.int64)
    heaps[:, :, k] = np.iinfo(np.int64).max
    return heaps


@kernel
def offer_dense(
    heaps: np.ndarray,
    scores: np.ndarray,
    first_item: int,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    group: np.ndarray,
    tie: np.ndarray,
) -> bool:
    """Offer a users x items tile. False if it holds a NaN."""
    width = scores.shape[1]
    for row in range(len(users)):
        values = scores[row]
        cursor, end = excluded_starts[users[row]], excluded_starts[users[row] + 1]
        floor = _score_of(heaps[row, :, 0].min())
        for start in range(0, width, _STRIDE):
            if start + _STRIDE <= width:
                # Nearly all scores lie under the floor, and this count vectorises.
                below = np.int32(0)
                for offset in range(_STRIDE):
                    below += np.int32(values[np.uint64(start + offset)] < floor)
                if below == _STRIDE:
                    continue
            for column in range(start, min(start + _STRIDE, width)):
                score = values[np.uint64(column)]
                if score < floor or score == -np.inf:
                    continue
                if np.isnan(score):
                    return False
                item = first_item + column
                key = _key(score, tie[item])
                if group[item] < 0 or key < heaps[row, group[item], 0]:
                    continue
                while cursor < end and excluded[cursor] < item:
                    cursor += 1
                if cursor == end or excluded[cursor] != item:
                    _replace_least(heaps[row, group[item]], key)
                    if heaps.shape[1] == 1:
                        floor = _score_of(heaps[row, 0, 0])
    return True


@kernel
def offer_sparse(
    heaps: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    scores: np.ndarray,
    users: np.ndarray,
    excluded_starts: np.ndarray,
    excluded: np.ndarray,
    group: np.ndarray,
    tie: np.ndarray,
) -> bool:
    """Offer the entries of a CSR block. False if it holds a NaN."""
    blocked_for = np.full(len(group), -1, dtype=np.int16)
    for row in range(len(users)):
        for entry in range(excluded_starts[users[row]], excluded_starts[users[row] + 1]):
            blocked_for[excluded[entry]] = row
        for entry in range(starts[row], starts[row + 1]):
            item, score = items[entry], scores[entry]
            if np.isnan(score):
                return False
            key = _key(score, tie[item])
            if group[item] >= 0 and key > heaps[row, group[item], 0] and blocked_for[item] != row:
                _replace_least(heaps[row, group[item]], key)
    return True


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
