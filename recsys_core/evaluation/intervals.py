"""95% intervals and paired tests, in closed form. They cover the sampling of users, not training noise."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


NO_DATA = Estimate(np.nan, np.nan, np.nan)


def _quantile(n: int) -> float:
    return float(stdtrit(max(n - 1, 1), 0.975))


def share_interval(values: np.ndarray, ceiling: float = 1.0) -> Estimate:
    """For a mean of values from 0 to `ceiling` that are mostly 0.

    Wilson's interval, at the number of coin flips that would have this mean and variance. For the upper end the
    variance also counts one unseen value at the ceiling: with few hits, a sample often lacks the rare large ones.
    """
    n = len(values)
    if not n:
        return NO_DATA
    shares = values / (ceiling or 1)
    mean, z = float(shares.mean()), _quantile(n) if n > 30 else 1.96
    squares = float(np.square(shares).sum())

    def end(unseen: list[int], side: int) -> float:
        centre, size = (mean * n + sum(unseen)) / (n + len(unseen)), n + len(unseen)
        spread, variance = centre * (1 - centre), (squares + sum(unseen)) / size - centre**2
        flips = n * (spread / variance if variance > 1e-13 else 1)
        half = z * np.sqrt(mean * (1 - mean) / flips + z**2 / (4 * flips**2))
        return float(np.clip((mean + z**2 / (2 * flips) + side * half) / (1 + z**2 / flips), 0, 1))

    low = end([] if n > 30 else [0], -1)
    return Estimate(mean * ceiling, min(low, mean) * ceiling, max(end([1], 1), mean) * ceiling)


def mean_interval(values: np.ndarray) -> Estimate:
    """Student's interval, for values with no pile at 0."""
    values = values[~np.isnan(values)]
    if not len(values):
        return NO_DATA
    mean = float(values.mean())
    half = _quantile(len(values)) * values.std(ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
    return Estimate(mean, mean - half, mean + half)


def paired_test(first: np.ndarray, second: np.ndarray) -> tuple[Estimate, float]:
    """The mean of `first - second`, and a two-sided p.

    A paired t-test. One extra typical difference in the variance keeps it honest when only a few users differ.
    """
    differences, n = first - second, len(first)
    if n < 2:
        return NO_DATA, np.nan
    differences = differences[differences != 0]
    if not len(differences):
        return Estimate(0.0, 0.0, 0.0), 1.0
    mean, typical = float(differences.sum() / n), np.mean(differences**2)
    variance = (np.sum((differences - mean) ** 2) + (n - len(differences)) * mean**2) / (n - 1)
    error = np.sqrt((variance + typical / n) / n)
    half = _quantile(n) * error
    return Estimate(mean, mean - half, mean + half), float(2 * stdtr(n - 1, -abs(mean) / error))


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's correction. A NaN is no test: it stays, and does not count."""
    order = np.argsort(p_values)[: np.isfinite(p_values).sum()]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return adjusted
