"""Tail recall against overall recall, and how far a method can go within a budget."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from recsys_core.datasets.dataset import Stage
from recsys_core.evaluation.buckets import TAIL_EDGE, Buckets
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.evaluation.protocols import Sample, by_item_bucket, overall
from recsys_core.ranking.penalty import lists_under_penalties
from recsys_core.ranking.top_k import Scorer

K = 50
OVERALL_RECALL, TAIL_RECALL = f"Overall Recall@{K}", f"Tail item recall@{K}"
_MOST_USERS = 10_000


class Recalls(NamedTuple):
    overall: float
    """A mean over users."""
    tail: float
    """Item recall: a mean over the known tail items that have a target."""


RecallMeasure = Callable[[Scorer, Sequence[float]], list[Recalls]]
"""A scorer's recalls under each of some popularity penalties."""


def recall_samples(stage: Stage, ranks: np.ndarray, tail_edge: int = TAIL_EDGE) -> dict[str, Sample]:
    buckets = Buckets.at([max(tail_edge, 2)])
    tail = by_item_bucket(stage, ranks, buckets, 2, "recall", K)[buckets.labels[1]]
    return {OVERALL_RECALL: overall(stage, ranks, "recall", K), TAIL_RECALL: tail}


def recalls_of(stage: Stage, users: np.ndarray, items: np.ndarray, ranks: np.ndarray, tail_edge: int) -> Recalls:
    """From the ranks of some of the stage's targets. 0 where there are none."""
    in_tail = (stage.popularity[items] > 0) & (stage.popularity[items] < tail_edge)
    samples = per_owner("recall", users, ranks, K), per_owner("recall", items[in_tail], ranks[in_tail], K)
    return Recalls(*(float(np.nansum(values) / max(np.isfinite(values).sum(), 1)) for values in samples))


def recall_measure(stage: Stage, tail_edge: int = TAIL_EDGE) -> RecallMeasure:
    """On a fixed sample of the stage's users."""
    users = stage.evaluated_users[evenly_spaced(len(stage.evaluated_users), _MOST_USERS)]
    targets = stage.targets[users].tocoo()

    def measure(scorer: Scorer, penalties: Sequence[float]) -> list[Recalls]:
        return [
            recalls_of(stage, targets.row, targets.col, target_ranks(lists, targets.row, targets.col), tail_edge)
            for lists in lists_under_penalties(stage, scorer, penalties, users, K)
        ]

    return measure


def best_within(levels: Sequence[float], recalls: Sequence[Recalls], floor: float) -> tuple[tuple[float, float], float]:
    """The level with the most tail recall whose overall recall reaches `floor`, or else comes nearest to it.

    Recalls run straight between the measured levels. The level comes after a key by which such choices compare.
    """
    between = np.linspace(0, len(levels) - 1, 10 * len(levels) - 9)
    level, reached, tail = (
        np.interp(between, np.arange(len(levels)), values) for values in (levels, *zip(*recalls, strict=True))
    )
    best = np.lexsort((reached, tail, reached.clip(max=floor)))[-1]
    return (min(reached[best], floor), tail[best]), round(float(level[best]), 6)
