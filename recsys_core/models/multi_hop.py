from itertools import pairwise

import numpy as np
from scipy import sparse

from recsys_core.datasets.interactions import Interactions, pair_sums, row_items, row_of_entries
from recsys_core.datasets.vocabulary import DAY
from recsys_core.kernels import kernel
from recsys_core.models.base import Card, Cost, Model, Particulars, Size, strengths
from recsys_core.models.item_item import neighbourhood_cost
from recsys_core.models.links import both_ways, sparse_product, strongest_links
from recsys_core.models.settings import Settings, setting, use_values_setting
from recsys_core.training.context import Context


class MultiHopSettings(Settings):
    neighbours: int = setting(100, "Related items kept for each item.", (1, 1000), (10, 200))
    least_visits: int | None = setting(
        None, "Visits that two items must share to be related. Auto: more on denser data.", (1, 10_000), (2, 100)
    )
    hops: int = setting(2, "How far candidates may lie from the history.", (1, 5))
    quality: float = setting(0.6, "Weight of how popular and well rated a candidate is.", (0, 1), (0.05, 1))
    specificity: float = setting(0.3, "Weight of the strongest path from the history.", (0, 1), (0.05, 1))
    diversity: float = setting(0.1, "Weight of being the best candidate from its history item.", (0, 1), (0.01, 0.5))
    use_values: bool | None = use_values_setting()


class MultiHop(Model):
    name = "multi-hop"
    card = Card(
        family="Neighbours",
        idea="Follows related items outward from the history, then mixes their quality, their specificity and "
        "diversity.",
        formula=r"r(j,i) = \frac{c_{ji}}{c_j c_i}, \quad s = w_q\, \text{quality} + w_s \max_{\text{paths}} "
        r"\textstyle\prod r + w_d\, \text{diversity}",
        paper="Davidson et al., RecSys 2010",
        departures="The paper gives no weights, and caps the results from one history item; we discount them instead.",
    )
    settings_class = MultiHopSettings
    settings: MultiHopSettings
    stored = ("related", "qualities")
    remainder_means = "its quality, and its part in the list's diversity"
    related: sparse.csr_array
    qualities: np.ndarray

    def learn(self, data: Interactions, context: Context) -> None:
        self.resolve(least_visits=max(2, round(np.median(data.popularity[data.matrix.indices]) / 3)))
        visit = data.visits(DAY)
        if 2 * visit[-1] > len(visit):
            # Visits of one item relate nothing, so each whole history counts as a visit.
            visit = data.user
        visits = pair_sums(visit, data.item, np.ones(len(visit)), (visit[-1] + 1, data.n_items))
        visits.data[:] = 1
        by_item, counts = visits.T.tocsr(), visits.sum(axis=0)

        def relatedness(items: np.ndarray) -> sparse.csr_array:
            shared = sparse_product(by_item[items], visits)
            shared.data *= (shared.data >= self.settings.least_visits) / counts[shared.indices]
            shared.eliminate_zeros()
            return shared

        self.related = strongest_links(relatedness, data.n_items, self.settings.neighbours, context.progress)
        # Each row comes best first. Scaling it to a maximum of 1 also takes out its own count, c_j.
        self.related.data /= self.related.data[self.related.indptr[row_of_entries(self.related)]]
        quality = np.log1p(data.popularity if data.rating is None else data.values.sum(axis=0).clip(0))
        self.qualities = (quality / max(quality.max(), 1e-9)).astype(np.float32)

    def _expand(self, users: np.ndarray) -> tuple[sparse.csr_array, np.ndarray, np.ndarray]:
        """Scores; and for each entry, its specificity term and the history item that led to it."""
        settings, history = self.settings, strengths(self.data, self.settings.use_values)[users]
        graph = (self.related.indptr, self.related.indices, self.related.data, settings.hops)
        rows = [
            _best_paths(history.indices[start:stop], history.data[start:stop], *graph)
            for start, stop in pairwise(history.indptr)
        ]
        items, paths, origins = (np.concatenate(column) for column in zip(*rows, strict=True))
        starts = np.cumsum([0, *(len(row[0]) for row in rows)], dtype=np.int32)
        specificity = settings.specificity * paths
        scores = specificity + settings.quality * self.qualities[items]
        source = np.repeat(np.arange(len(users)), np.diff(starts)) * self.data.n_items + origins
        order = np.lexsort((-scores, source))
        better_siblings = np.arange(len(order)) - np.searchsorted(source[order], source[order])
        scores[order] += settings.diversity / (1 + better_siblings)
        return sparse.csr_array((scores, items, starts), shape=history.shape), specificity, origins

    def score(self, users: np.ndarray) -> sparse.csr_array:
        return self._expand(users)[0]

    def contributions(self, user: int, item: int) -> np.ndarray:
        scores, specificity, origins = self._expand(np.array([user]))
        found = scores.indices == item
        return np.isin(row_items(self.data.matrix, user), origins[found]) * specificity[found].sum()

    def particulars(self, user: int, item: int) -> Particulars | None:
        scores, specificity, origins = self._expand(np.array([user]))
        if not (found := scores.indices == item).any():
            return None
        # The strongest way to each item, hop by hop from the history item that the score came from.
        ways, best = {int(origins[found][0]): (1.0, [int(origins[found][0])])}, (0.0, [item])
        for hop in range(self.settings.hops):
            steps = [
                (strength * link * (0.5 if hop else 1), [*path, int(end)])
                for start, (strength, path) in ways.items()
                for end, link in zip(
                    row_items(self.related, start), self.related.data[self.related.indptr[start] :], strict=False
                )
            ]
            ways = {path[-1]: (strength, path) for strength, path in sorted(steps)}
            best = max(best, ways.get(item, best))
        return Particulars("The path that leads to it", "Its part in the score", specificity[found], [best[1]], "paths")

    def item_rows(self) -> sparse.csr_array:
        return both_ways(self.related)

    def cost(self, size: Size) -> Cost:
        links = neighbourhood_cost(size, self.settings.neighbours)
        return Cost(links.seconds + size.users * (1.5e-4 + 5e-10 * size.items), links.bytes)


@kernel
def _best_paths(
    history: np.ndarray, engagement: np.ndarray, starts: np.ndarray, related: np.ndarray, links: np.ndarray, hops: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Items within `hops` of the history, the strength of the best path to each, and where that path began."""
    best, origin = np.zeros(len(starts) - 1, dtype=np.float32), np.zeros(len(starts) - 1, dtype=np.int32)
    if not len(history):
        return origin[:0], best[:0], origin[:0]
    frontier, strength, began = (
        history.astype(np.int32),
        engagement / max(engagement.max(), np.float32(1e-9)),
        history.astype(np.int32),
    )
    for _ in range(hops):
        for n, item in enumerate(frontier):
            for link in range(starts[item], starts[item + 1]):
                if strength[n] * links[link] > best[related[link]] and related[link] != began[n]:
                    best[related[link]], origin[related[link]] = strength[n] * links[link], began[n]
        frontier = np.flatnonzero(best).astype(np.int32)
        strength, began = best[frontier] * np.float32(0.5), origin[frontier]
    return frontier, best[frontier], began
