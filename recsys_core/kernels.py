"""How every numba kernel is compiled, and the random numbers that kernels draw."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

Decorator = Callable[[Callable[..., Any]], Any]

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, since scores rely on both.
_MATH = {"reassoc", "contract", "arcp"}
kernel: Decorator = numba.njit(cache=True, nogil=True, fastmath=_MATH, error_model="numpy")
inlined: Decorator = numba.njit(inline="always", fastmath=_MATH, error_model="numpy")


@inlined
def dot(first: np.ndarray, second: np.ndarray) -> np.float32:
    total = np.float32(0)
    for n in range(len(first)):
        total += first[n] * second[n]
    return total


@inlined
def add_scaled(target: np.ndarray, scale: np.float32, source: np.ndarray) -> None:
    for n in range(len(target)):
        target[n] += scale * source[n]


@inlined
def draw_below(state: np.uint64, bound: int) -> tuple[np.uint64, np.int64]:
    """The next state of a 64-bit linear congruential generator, and a number from 0 to `bound` - 1."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


def kernel_seeds(rng: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    return rng.integers(2**64, size=shape, dtype=np.uint64)
