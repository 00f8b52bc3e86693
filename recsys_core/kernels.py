"""How every numba kernel is compiled, and the small steps that kernels share."""

from collections.abc import Callable
from typing import Any

import numba
import numpy as np

from recsys_core.intrinsics import prefetch_cell

Decorator = Callable[[Callable[..., Any]], Any]

# Reordering sums lets loops vectorise. NaN and infinity keep their meaning, since scores rely on both.
_MATH = {"reassoc", "contract", "arcp"}
kernel: Decorator = numba.njit(cache=True, nogil=True, fastmath=_MATH, error_model="numpy")
inlined: Decorator = numba.njit(inline="always", fastmath=_MATH, error_model="numpy")
_LINE = 16
"""Floats in a cache line."""


def aligned_zeros(rows: int, width: int) -> np.ndarray:
    """A table that starts on a cache line. NumPy's own do not, and kernels then take up to twice as long."""
    room = np.zeros(rows * width + _LINE, dtype=np.float32)
    return room[-room.ctypes.data // 4 % _LINE :][: rows * width].reshape(rows, width)


def random_vectors(rows: int, width: int, deviation: float, rng: np.random.Generator) -> np.ndarray:
    """Uniform, which is several times faster to draw than normal."""
    table = rng.random(dtype=np.float32, out=aligned_zeros(rows, width))
    table -= 0.5
    table *= deviation * 12**0.5
    return table


@inlined
def prefetch(table: np.ndarray, row: int) -> None:
    for column in range(0, table.shape[1], _LINE):
        prefetch_cell(table, row, column)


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
def quick_exp(value: np.float32) -> np.float32:
    """For values up to 80, within 4 parts in a million. It vectorises, and its floor keeps out slow subnormals."""
    power = (np.float32(-40) if value < np.float32(-40) else value) * np.float32(1.442695041)
    whole = np.floor(power + np.float32(0.5))
    rest = (power - whole) * np.float32(0.6931471806)
    series = np.float32(1 / 6) + rest * (np.float32(1 / 24) + rest * np.float32(1 / 120))
    series = np.float32(1) + rest * (np.float32(1) + rest * (np.float32(0.5) + rest * series))
    return series * np.int32((np.int32(whole) + np.int32(127)) << 23).view(np.float32)


@inlined
def sigmoid(value: np.float32) -> np.float32:
    return np.float32(1) / (np.float32(1) + quick_exp(np.float32(30) if value < np.float32(-30) else -value))


@inlined
def draw_below(state: np.uint64, bound: int) -> tuple[np.uint64, np.int64]:
    """The next state of a 64-bit linear congruential generator, and a number from 0 to `bound` - 1."""
    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
    return state, np.int64(((state >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32))


def kernel_seeds(rng: np.random.Generator, shape: int | tuple[int, ...]) -> np.ndarray:
    return rng.integers(2**64, size=shape, dtype=np.uint64)
