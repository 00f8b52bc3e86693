"""The values behind each accuracy figure: overall, per item bucket under four protocols, and per group of users."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import NEVER_SEEN, Buckets
from recsys_core.evaluation.intervals import Estimate, share_interval
from recsys_core.evaluation.metrics import check_k, is_hit, per_owner


@dataclass(frozen=True)
class Protocol:
    name: str
    question: str
    method: str
    recall_only: bool = False


PROTOCOLS = {
    1: Protocol(
        "Restricted targets",
        "Do users get their items from this bucket?",
        "Lists rank the whole catalogue, and only held-out items in the bucket count. A mean over the "
        "users who have one.",
    ),
    2: Protocol(
        "Item recall",
        "Does a typical item of this bucket find its users?",
        "For each item, the share of its test users who got it. A mean over the bucket's tested items.",
        recall_only=True,
    ),
    3: Protocol(
        "Within bucket",
        "Can the model tell this bucket's items apart?",
        "Each bucket is ranked alone, so exposure earns nothing. Chance is about K over the bucket's size.",
    ),
    4: Protocol(
        "Share of recall",
        "Where does overall recall come from?",
        "Hits in the bucket over all of a user's held-out items. The buckets add up to overall recall.",
        recall_only=True,
    ),
}


@dataclass(frozen=True)
class Sample:
    """One value for each user, or under protocol 2 each item. The samples of two runs line up."""

    values: np.ndarray
    hits: int
    targets: int
    ceiling: float = 1.0
    """The most that a value could be."""

    @cached_property
    def estimate(self) -> Estimate:
        return share_interval(self.values, self.ceiling)


def _sample(
    stage: Stage, ranks: np.ndarray, chosen: np.ndarray | slice, metric: str, k: int, owner: np.ndarray
) -> Sample:
    check_k(k)
    owner, ranks = owner[chosen], ranks[chosen]
    # Numbered afresh, so that the work follows the targets and not all users.
    if len(owner) and (steps := np.diff(owner, prepend=owner[0])).min() >= 0:
        owner = np.cumsum(steps > 0)
    values = per_owner(metric, owner, ranks, k, stage.targets.data[chosen])
    ceiling = min(np.bincount(owner).max(initial=1) / k, 1.0) if metric == "precision" else 1.0
    return Sample(values[~np.isnan(values)], int(is_hit(ranks, k).sum()), len(ranks), ceiling)


def overall(stage: Stage, ranks: np.ndarray, metric: str, k: int) -> Sample:
    return _sample(stage, ranks, slice(None), metric, k, stage.target_users)


def by_item_bucket(
    stage: Stage, ranks: np.ndarray, buckets: Buckets, protocol: int, metric: str, k: int
) -> dict[str, Sample]:
    """Under protocol 3, `ranks` are ranks within each target's own bucket."""
    if protocol not in PROTOCOLS:
        raise TailscopeError(f"The protocol is 1, 2, 3 or 4, not {protocol}.")
    items, users = stage.targets.indices, stage.target_users
    bucket_of = buckets.of(stage.popularity)[items]
    metric = "recall" if PROTOCOLS[protocol].recall_only else metric
    samples = {}
    for bucket, label in enumerate(buckets.labels):
        inside = bucket_of == bucket
        sample = _sample(stage, ranks, inside, metric, k, items if protocol == 2 else users)
        if protocol == 4 and sample.targets:
            best = per_owner("recall", users, inside.astype(np.uint8), k)[stage.evaluated_users]
            values = per_owner("recall", users, ranks * inside, k)[stage.evaluated_users]
            sample = Sample(values, sample.hits, sample.targets, float(best.max()))
        # Without a hit, this bucket is beyond the run's reach, and its 0 is no estimate.
        samples[label] = replace(sample, ceiling=0) if label == NEVER_SEEN and not sample.hits else sample
    return samples


def by_user_group(
    stage: Stage, ranks: np.ndarray, group_of_user: np.ndarray, labels: list[str], metric: str, k: int
) -> dict[str, Sample]:
    users = stage.target_users
    group = group_of_user[users]
    return {label: _sample(stage, ranks, group == n, metric, k, users) for n, label in enumerate(labels)}
