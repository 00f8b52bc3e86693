"""Evaluations that need the model itself, not its stored lists."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from recsys_core.datasets.dataset import Dataset, Stage, holds
from recsys_core.datasets.interactions import Interactions, row_items
from recsys_core.datasets.vocabulary import TEST
from recsys_core.errors import TailscopeError
from recsys_core.evaluation.buckets import Buckets
from recsys_core.evaluation.exposure import evenly_spaced
from recsys_core.evaluation.metrics import per_owner, target_ranks
from recsys_core.parallel import blocks
from recsys_core.progress import Progress, silent
from recsys_core.ranking.lists import LIST_LENGTH, Lists
from recsys_core.ranking.scorers import dense_scores
from recsys_core.ranking.ties import tie_places
from recsys_core.ranking.top_k import Ranker, Scorer

VALIDATION_K = 20
VALIDATION_USERS = 4_000


def validator(stage: Stage, tail_edge: int | None = None) -> Callable[[Scorer], float]:
    """NDCG@20 on a fixed sample of the stage's users. With `tail_edge`, only known items under it are targets."""
    wanted = stage.targets.tocoo()
    if tail_edge:
        in_tail = (stage.popularity[wanted.col] > 0) & (stage.popularity[wanted.col] < tail_edge)
        if not in_tail.any():
            raise TailscopeError(
                f"No validation item has fewer than {tail_edge} users, so there is no tail to aim for."
            )
        wanted = sparse.coo_array((wanted.data[in_tail], (wanted.row[in_tail], wanted.col[in_tail])), wanted.shape)
    users = np.unique(wanted.row)
    users = users[evenly_spaced(len(users), VALIDATION_USERS)]
    targets, ranker = wanted.tocsr()[users].tocoo(), Ranker.for_stage(stage)

    def validate(scorer: Scorer) -> float:
        ranks = target_ranks(ranker.lists(scorer, users, VALIDATION_K).items, targets.row, targets.col)
        return float(per_owner("ndcg", targets.row, ranks, VALIDATION_K).mean())

    return validate


def ranks_within_buckets(stage: Stage, scorer: Scorer, buckets: Buckets, progress: Progress = silent) -> np.ndarray:
    """Each target's rank among the items of its own bucket."""
    bucket_of = buckets.of(stage.popularity)
    users = stage.evaluated_users

    def rank_targets(block: slice, by_bucket: list[Lists]) -> np.ndarray:
        targets = stage.targets[users[block]].tocoo()
        ranks = np.zeros(targets.nnz, dtype=np.uint8)
        for bucket, lists in enumerate(by_bucket):
            inside = bucket_of[targets.col] == bucket
            ranks[inside] = target_ranks(lists.items, targets.row[inside], targets.col[inside])
        return ranks

    ranker = Ranker.for_stage(stage, bucket_of[: stage.history.n_items])
    ranks = ranker.each_block(scorer, users, LIST_LENGTH, rank_targets, progress)
    return np.concatenate([np.zeros(0, dtype=np.uint8), *ranks])


def rating_error(
    dataset: Dataset, known: Interactions, predict: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> float | None:
    """RMSE over the test events that have a rating, a known user and a known item."""
    events = dataset.events
    rows = dataset.scored_events(TEST) & np.isfinite(events["value"])
    rows &= (events["user"] < known.n_users) & (events["item"] < known.n_items)
    errors = predict(events["user"][rows], events["item"][rows]) - events["value"][rows]
    return float(np.sqrt(np.mean(errors**2))) if len(errors) else None


def shortlist_recall(stage: Stage, n_users: int, shortlist: Callable[[np.ndarray], Any]) -> float | None:
    """The recall of a first stage's candidates, on a fixed sample of the test users among its `n_users`."""
    users = stage.evaluated_users[stage.evaluated_users < n_users]
    users, shares = users[evenly_spaced(len(users), VALIDATION_USERS)], []
    for block in blocks(len(users), 64):
        candidates, targets = shortlist(users[block]).tocsr(), stage.targets[users[block]].tocoo()
        shares.append(per_owner("recall", targets.row, holds(candidates, targets.row, targets.col).astype(np.uint8), 1))
    return float(np.concatenate(shares).mean()) if shares else None


def ranks_among_sampled(stage: Stage, scorer: Scorer, negatives: int = 99) -> np.ndarray:
    """Each target's rank among random items that its user never had, the same for every run: many papers' protocol."""
    users, n_items, rng = stage.evaluated_users, stage.history.n_items, np.random.default_rng(0)
    ties, ranks = tie_places(stage.targets.shape[1]), [np.zeros(0, dtype=np.uint8)]
    for block in blocks(len(users), min(scorer.users_per_block, 64)):
        scores = dense_scores(scorer, users[block], len(ties))
        for row, user in zip(scores, users[block], strict=True):
            targets = row_items(stage.targets, user)
            allowed = np.ones(len(ties), dtype=bool)
            allowed[np.append(targets, row_items(stage.history.matrix, user))] = False
            pool = np.flatnonzero(allowed[:n_items])
            rivals = rng.choice(pool, min(negatives, len(pool)), replace=False)
            ahead = (row[rivals] > row[targets, None]) | (
                (row[rivals] == row[targets, None]) & (ties[rivals] > ties[targets, None])
            )
            ranks.append(np.where(targets < n_items, 1 + ahead.sum(axis=1), 0).astype(np.uint8))
    return np.concatenate(ranks)
