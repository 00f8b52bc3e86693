"""The plainest way to the tail, for any model: score minus penalty x ln(1 + the item's users)."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from recsys_core.datasets.dataset import Stage
from recsys_core.parallel import blocks, serial_blas, spread
from recsys_core.progress import Progress, Update, silent
from recsys_core.ranking.scorers import block_height
from recsys_core.ranking.top_k import Ranker, Scorer, Tile


def popularity_offsets(popularity: np.ndarray, penalty: float) -> np.ndarray:
    return np.asarray(-penalty * np.log1p(popularity), dtype=np.float32)


@dataclass
class OffsetScorer:
    """Adds a number to each item's scores. An item with no evidence stays without."""

    scorer: Scorer
    offsets: np.ndarray

    @property
    def users_per_block(self) -> int:
        return self.scorer.users_per_block

    def tiles(self, users: np.ndarray) -> Iterator[Tile]:
        for first_item, scores in self.scorer.tiles(users):
            if sparse.issparse(scores):
                scores = sparse.csr_array(scores)
                moved = scores.data + self.offsets[scores.indices]
                yield first_item, sparse.csr_array((moved, scores.indices, scores.indptr), shape=scores.shape)
            else:
                yield first_item, scores + self.offsets[first_item : first_item + scores.shape[-1]]


def penalised(scorer: Scorer, popularity: np.ndarray, penalty: float) -> Scorer:
    return OffsetScorer(scorer, popularity_offsets(popularity, penalty)) if penalty else scorer


@dataclass
class _Replay:
    kept: list[Tile]
    users_per_block: int = 0

    def tiles(self, users: np.ndarray) -> Iterable[Tile]:
        return self.kept


def lists_under_penalties(
    stage: Stage,
    scorer: Scorer,
    penalties: Sequence[float],
    users: np.ndarray,
    k: int,
    popularity: np.ndarray | None = None,
    progress: Progress = silent,
) -> np.ndarray:
    """Penalties x users x k items. Each score is computed once, however many penalties there are."""
    ranker, lists = Ranker.for_stage(stage), np.empty((len(penalties), len(users), k), dtype=np.int32)
    popularity = stage.history.popularity if popularity is None else popularity
    offsets = [popularity_offsets(popularity, penalty) for penalty in penalties]

    def work(block: slice) -> None:
        progress(Update("Ranking", block.start / len(users)))
        rows = users[block].astype(np.int32)
        scores = _Replay([(first_item, tile.copy()) for first_item, tile in scorer.tiles(rows)])
        for n, moved in enumerate(offsets):
            lists[n, block] = ranker.rank(OffsetScorer(scores, moved), rows, k)[0].items

    with serial_blas():
        spread(work, blocks(len(users), min(scorer.users_per_block, block_height(stage.history.n_items))))
    return lists
