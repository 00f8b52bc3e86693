"""How often the 95% intervals hold the truth.

A large simulated population of users stands for the truth. Test sets are drawn from it, and the product's own
functions make an interval from each.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from recsys_core.evaluation.intervals import paired_test, share_interval
from recsys_core.evaluation.metrics import per_owner

METRICS = ("recall", "ndcg", "hit_rate", "precision", "mrr", "map")
_POPULATION = 200_000
_K = 20


@dataclass(frozen=True)
class Scenario:
    users: int
    hit_chance: float


SCENARIOS = {
    "600 users, many hits": Scenario(600, 0.12),
    "5,000 users, many hits": Scenario(5_000, 0.12),
    "50 users": Scenario(50, 0.12),
    "a bucket with about 20 hits": Scenario(500, 0.008),
    "a bucket with about 4 hits": Scenario(500, 0.0016),
}


def _population(hit_chance: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Owners of targets, and two runs' ranks. Users differ in their number of targets and in how easy they are."""
    owner = np.repeat(np.arange(_POPULATION), np.ceil(rng.lognormal(1, 1, _POPULATION)).clip(max=_K).astype(int))
    chance = (hit_chance * rng.gamma(1.5, 1 / 1.5, _POPULATION))[owner]
    # A user's targets take distinct places.
    place = (
        np.arange(len(owner)) + (_K * rng.random(_POPULATION) ** 2).astype(int)[owner] - np.searchsorted(owner, owner)
    ) % _K + 1
    first = rng.random(len(owner)) < chance
    second = np.where(rng.random(len(owner)) < 0.5, first, rng.random(len(owner)) < 0.7 * chance)
    return owner, first * place, second * place


def coverage(scenario: Scenario, repeats: int, seed: int = 0) -> dict[str, float]:
    """For each metric, and for a paired difference in NDCG."""
    rng = np.random.default_rng(seed)
    owner, first, second = _population(scenario.hit_chance, rng)
    draws = rng.integers(_POPULATION, size=(repeats, scenario.users))
    shares = {}
    for metric in METRICS:
        values = per_owner(metric, owner, first, _K)
        intervals = np.array([share_interval(values[draw]) for draw in draws])
        shares[metric] = _share_holding(intervals, values.mean())
    ours, theirs = (per_owner("ndcg", owner, ranks, _K) for ranks in (first, second))
    intervals = np.array([paired_test(ours[draw], theirs[draw])[0] for draw in draws])
    return shares | {"paired": _share_holding(intervals, (ours - theirs).mean())}


def _share_holding(intervals: np.ndarray, truth: float) -> float:
    return float(np.mean((intervals[:, 1] <= truth) & (truth <= intervals[:, 2])))


if __name__ == "__main__":
    table = pd.DataFrame({name: coverage(scenario, 4_000) for name, scenario in SCENARIOS.items()}).T
    print(table.to_string(float_format="{:.1%}".format))
