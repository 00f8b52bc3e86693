"""Small scorers that wrap others, or plain arrays."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from recsys_core.ranking.top_k import Scorer, Tile


@dataclass
class FunctionScorer:
    score: Callable[[np.ndarray], Any]
    users_per_block: int = 256

    def tiles(self, users: np.ndarray) -> Iterator[Tile]:
        yield 0, self.score(users)


def block_height(width: int, is_dense: bool = True) -> int:
    """How many rows of scores to hold at once."""
    return int(np.clip(4_000_000 // width, 8, 256)) * (1 if is_dense else 6)


def dot_scorer(users: np.ndarray, items: np.ndarray, bias: Any = 0) -> FunctionScorer:
    return FunctionScorer(lambda rows: users[rows] @ items.T + bias, block_height(len(items)))


def dense_scores(scorer: Scorer, users: np.ndarray, n_items: int) -> np.ndarray:
    """Users x items, with minus infinity where there is no evidence."""
    scores = np.full((len(users), n_items), -np.inf, dtype=np.float32)
    for first_item, tile in scorer.tiles(users):
        if sparse.issparse(tile):
            entries = tile.tocoo()
            scores[entries.coords] = entries.data
        else:
            scores[:, first_item : first_item + tile.shape[-1]] = tile
    return scores


@dataclass
class EarlierScorer:
    """A scorer that was fitted before some users appeared. They get no scores, and so the fallback."""

    scorer: Scorer
    n_users: int

    @property
    def users_per_block(self) -> int:
        return self.scorer.users_per_block

    def tiles(self, users: np.ndarray) -> Iterator[Tile]:
        known = users < self.n_users
        for first_item, scores in self.scorer.tiles(np.where(known, users, 0)):
            if known.all() or scores.ndim == 1:
                yield first_item, scores
            elif sparse.issparse(scores):
                kept = sparse.csr_array(sparse.diags_array(known.astype(np.float32)) @ scores)
                kept.eliminate_zeros()
                yield first_item, kept
            else:
                yield first_item, np.where(known[:, None], scores, -np.inf)
