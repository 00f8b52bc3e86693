"""A simulated shelf: in each round a policy picks a few items, and learns from the clicks of some visitors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

SLOTS, VISITORS, ROUNDS, REPEATS = 10, 20, 300, 20
_PRIOR_SHOWINGS = 100


@dataclass
class Belief:
    """Repeats x items. Policies see this, and never the truth."""

    clicks: np.ndarray
    showings: np.ndarray

    @property
    def mean(self) -> np.ndarray:
        return self.clicks / self.showings.clip(1)

    def bonus(self, boldness: float) -> np.ndarray:
        """UCB1's, times `boldness`: at low click rates the full one explores for ever. Infinite for an untried item."""
        total = self.showings.sum(axis=1, keepdims=True).clip(2)
        return np.where(self.showings > 0, boldness * np.sqrt(2 * np.log(total) / self.showings.clip(1)), np.inf)


Policy = Callable[[Belief, np.random.Generator], np.ndarray]
"""An index for each item. The highest are shown."""


def policies(random_slots: int, boldness: float) -> dict[str, Policy]:
    def with_random_slots(belief: Belief, rng: np.random.Generator) -> np.ndarray:
        index, kept = rng.random(belief.mean.shape), _highest(belief.mean, SLOTS - random_slots, rng)
        np.put_along_axis(index, kept, 2, axis=1)
        return index

    return {
        "Greedy": lambda belief, rng: belief.mean,
        "Random slots": with_random_slots,
        "UCB": lambda belief, rng: belief.mean + belief.bonus(boldness),
        "Thompson": lambda belief, rng: rng.beta(1 + belief.clicks, 1 + belief.showings - belief.clicks),
        "All random": lambda belief, rng: rng.random(belief.mean.shape),
    }


def _highest(index: np.ndarray, n: int, rng: np.random.Generator) -> np.ndarray:
    """Ties fall at random."""
    return np.argsort(-index.clip(max=1e3) - 1e-9 * rng.random(index.shape), axis=1)[:, :n]


def simulate(
    policy: Policy, truth: np.ndarray, prior: np.ndarray, in_tail: np.ndarray, watched: int, boldness: float
) -> dict[str, np.ndarray]:
    """Rounds x repeats of each measure. `prior` is the run's guess at each click rate, NaN for a new item."""
    rng, slots, repeats = np.random.default_rng(0), min(SLOTS, len(truth)), np.arange(REPEATS)[:, None]
    showings = np.tile(np.where(np.isnan(prior), 0.0, _PRIOR_SHOWINGS), (REPEATS, 1))
    belief, best, rounds = Belief(showings * np.nan_to_num(prior), showings), np.sort(truth)[-slots:].sum(), []
    for _ in range(ROUNDS):
        shown = _highest(policy(belief, rng), slots, rng)
        clicks = rng.binomial(VISITORS, truth[shown])
        belief.clicks[repeats, shown] += clicks
        belief.showings[repeats, shown] += VISITORS
        estimate, bonus = belief.mean[:, watched], belief.bonus(boldness)[:, watched]
        rounds.append(
            (
                clicks.sum(axis=1),
                VISITORS * (best - truth[shown].sum(axis=1)),
                in_tail[shown].mean(axis=1),
                estimate,
                (estimate + bonus).clip(max=1),
            )
        )
    clicks, missed, tail, estimate, bound = np.array(rounds).transpose(1, 0, 2)
    elapsed = np.arange(1, ROUNDS + 1)[:, None]
    return {
        "reward": clicks.cumsum(axis=0) / (elapsed * VISITORS),
        "regret": missed.cumsum(axis=0),
        "tail": tail.cumsum(axis=0) / elapsed,
        "estimate": estimate,
        "bound": bound,
    }
