from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import nn

from recsys_core.datasets.interactions import Interactions
from recsys_core.errors import TailscopeError
from recsys_core.kernels import draw_below, kernel, kernel_seeds
from recsys_core.models.tfidf import TfIdf
from recsys_core.parallel import blocks, spread
from recsys_core.training.losses import mean
from recsys_core.training.sampling import draw_triples
from recsys_core.training.sparse_ops import margins, squared_lengths

if TYPE_CHECKING:
    from recsys_core.models.cml import CmlSettings

_SAMPLE = 4_096
_HIDDEN = 256


class MetricSpace(nn.Module):
    def __init__(self, data: Interactions, settings: "CmlSettings", rng: np.random.Generator) -> None:
        super().__init__()
        self.data, self.settings, self.rng = data, settings, rng
        self.points = nn.Parameter(torch.randn(data.n_users + data.n_items, settings.width) / settings.width**0.5)
        if settings.features:
            # From far-flung points the network would first learn their noise.
            self.points.data *= 0.1
            self.terms = TfIdf().fit(data).by_item
            self.described = np.flatnonzero(np.diff(self.terms.indptr))
            if not len(self.described):
                raise TailscopeError("CML's feature network needs item titles, texts, categories or tags.")
            self.reader = nn.EmbeddingBag(self.terms.shape[1], _HIDDEN, mode="sum")
            self.placer = nn.Sequential(nn.ReLU(), nn.Dropout(0.3), nn.Linear(_HIDDEN, settings.width))
            nn.init.normal_(self.reader.weight, std=0.05)

    def optimiser(self) -> torch.optim.Optimizer:
        network = [parameter for parameter in self.parameters() if parameter is not self.points]
        groups: list[dict[str, Any]] = [
            {"params": [self.points]},
            {"params": network, "lr": self.settings.learning_rate / 3},
        ]
        return torch.optim.Adagrad(groups, lr=self.settings.learning_rate, fused=self.points.is_cpu)

    @torch.no_grad()
    def export(self) -> np.ndarray:
        """The points, pulled back into the unit ball."""
        self.points.div_(self.points.norm(dim=1, keepdim=True).clamp_min(1))
        return self.points.detach().cpu().numpy().copy()

    @torch.no_grad()
    def place_unseen(self) -> None:
        """An item with attributes but no interactions goes where the feature network puts it."""
        if self.settings.features and len(items := self.described[self.data.popularity[self.described] == 0]):
            self.points[self._tensor(items + self.data.n_users)] = self.eval()._placed(items)

    def loss(self) -> torch.Tensor:
        settings, data = self.settings, self.data
        triples = draw_triples(data.matrix, min(settings.batch_size, data.matrix.nnz), settings.balance, self.rng)
        impostors, ranges = np.zeros(triples.shape[1], dtype=np.float32), blocks(triples.shape[1], 4_096)
        arrays, seeds = (
            (self.export(), data.matrix.indptr, data.matrix.indices, triples, impostors),
            kernel_seeds(self.rng, len(ranges)),
        )
        tries = (settings.negatives, np.float32(settings.margin))
        spread(
            lambda n: _find_impostors(ranges[n].start, ranges[n].stop, *arrays, *tries, seeds[n : n + 1]),
            range(len(ranges)),
        )
        triples[1:] += data.n_users
        weights = (
            np.log1p(np.floor(data.n_items * impostors / settings.negatives))
            if settings.rank_weight
            else impostors.clip(max=1)
        )
        squares, (positive, negative) = squared_lengths(self.points), self._tensor(triples[1:]).long()
        hinges = (
            settings.margin
            - 2 * margins(self.points, triples)
            + squares.index_select(0, positive)
            - squares.index_select(0, negative)
        )
        loss = (self._tensor(weights) * hinges.relu()).sum() / max(len(weights), 1)
        if settings.covariance:
            sample = self.points.index_select(0, self._tensor(self.rng.permutation(len(self.points))[:_SAMPLE]))
            covariance = torch.atleast_2d(sample.T.cov())
            loss = loss + settings.covariance * (covariance.square().sum() - covariance.diagonal().square().sum())
        return loss + settings.features * self._feature_loss() if settings.features else loss

    def _placed(self, items: np.ndarray) -> torch.Tensor:
        rows = self.terms[items]
        return self.placer(self.reader(*map(self._tensor, (rows.indices, rows.indptr[:-1], rows.data))))

    def _feature_loss(self) -> torch.Tensor:
        items = self.rng.permutation(self.described[self.data.popularity[self.described] > 0])[:_SAMPLE]
        points = self.points.index_select(0, self._tensor(items + self.data.n_users))
        return mean((self._placed(items) - points).square().sum(dim=1))

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.as_tensor(array, device=self.points.device)


@kernel
def _find_impostors(
    first: int,
    stop: int,
    points: np.ndarray,
    starts: np.ndarray,
    items: np.ndarray,
    triples: np.ndarray,
    impostors: np.ndarray,
    tries: int,
    margin: np.float32,
    seed: np.ndarray,
) -> None:
    """Replace each triple's negative by the nearest of `tries`, and count those that lie within the margin."""
    n_users = len(starts) - 1
    state, held_by = seed[0], np.full(len(points) - n_users, -1, dtype=np.int32)
    for n in range(first, stop):
        user = triples[0, n]
        if n == first or user != triples[0, n - 1]:
            for entry in range(starts[user], starts[user + 1]):
                held_by[items[entry]] = user
        point, candidate, reach, nearest = points[user], np.int64(triples[1, n]), np.float32(0), np.float32(np.inf)
        for attempt in range(tries + 1):
            other, distance = points[n_users + candidate], np.float32(0)
            for d in range(len(point)):
                distance += (point[d] - other[d]) ** 2
            if attempt == 0:
                reach = distance + margin
            else:
                impostors[n] += distance < reach
                if distance < nearest:
                    nearest, triples[2, n] = distance, candidate
            state, candidate = draw_below(state, len(held_by))
            while held_by[candidate] == user:
                state, candidate = draw_below(state, len(held_by))
