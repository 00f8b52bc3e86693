"""The values behind each accuracy figure: overall, per item bucket under four protocols, and per group of users."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import NEVER_SEEN, Buckets
from recsys_core.evaluation.intervals import Estimate, share_interval
from recsys_core.evaluation.metrics import Targets, check_k, is_hit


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


class Group(Targets):
    """The `chosen` of a stage's targets. Owners are numbered afresh, so that work follows them and not all users."""

    def __init__(self, stage: Stage, chosen: np.ndarray, by_item: bool = False) -> None:
        self.chosen = np.flatnonzero(chosen)
        owner = (stage.targets.indices if by_item else stage.target_users)[self.chosen]
        super().__init__((np.cumsum(np.bincount(owner) > 0) - 1)[owner], stage.targets.data[self.chosen])

    def sample(self, ranks: np.ndarray, metric: str, k: int) -> Sample:
        check_k(k)
        ranks = ranks.take(self.chosen)
        values = self.per_owner(metric, ranks, k)
        ceiling = min(self.sizes.max(initial=1) / k, 1.0) if metric == "precision" else 1.0
        # Only a user who spent nothing has no value.
        values = values[~np.isnan(values)] if metric == "revenue_recall" else values
        return Sample(values, int(np.count_nonzero(is_hit(ranks, k))), len(ranks), ceiling)


@lru_cache(maxsize=2)
def _everything(stage: Stage) -> Group:
    return Group(stage, np.ones(stage.targets.nnz, dtype=bool))


@lru_cache(maxsize=4)
def _item_groups(stage: Stage, buckets: Buckets, by_item: bool) -> dict[str, Group]:
    bucket_of = buckets.of(stage.popularity)[stage.targets.indices]
    return {label: Group(stage, bucket_of == bucket, by_item) for bucket, label in enumerate(buckets.labels)}


def user_groups(stage: Stage, group_of_user: np.ndarray, labels: list[str]) -> dict[str, Group]:
    group = group_of_user[stage.target_users]
    return {label: Group(stage, group == n) for n, label in enumerate(labels)}


def overall(stage: Stage, ranks: np.ndarray, metric: str, k: int) -> Sample:
    return _everything(stage).sample(ranks, metric, k)


def by_item_bucket(
    stage: Stage, ranks: np.ndarray, buckets: Buckets, protocol: int, metric: str, k: int
) -> dict[str, Sample]:
    """Under protocol 3, `ranks` are ranks within each target's own bucket."""
    if protocol not in PROTOCOLS:
        raise TailscopeError(f"The protocol is 1, 2, 3 or 4, not {protocol}.")
    metric = "recall" if PROTOCOLS[protocol].recall_only else metric
    samples = {}
    for label, group in _item_groups(stage, buckets, protocol == 2).items():
        sample = group.sample(ranks, metric, k)
        if protocol == 4 and sample.targets:
            inside = np.zeros(len(ranks), dtype=np.uint8)
            inside[group.chosen] = 1
            values, best = (overall(stage, found, "recall", k).values for found in (ranks * inside, inside))
            sample = replace(sample, values=values, ceiling=float(best.max()))
        # Without a hit, this bucket is beyond the run's reach, and its 0 is no estimate.
        samples[label] = replace(sample, ceiling=0) if label == NEVER_SEEN and not sample.hits else sample
    return samples
