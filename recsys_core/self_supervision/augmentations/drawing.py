"""From an augmentation to the views that an encoder takes. Training and the lab's preview both come through here."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse

from recsys_core.datasets.interactions import Interactions
from recsys_core.errors import TailscopeError
from recsys_core.models.views import INTACT, View
from recsys_core.self_supervision.augmentations.contract import Augmentation, Backbone, Draw
from recsys_core.training.sparse_ops import Graph

_REDRAW_GRAPH_EVERY = 5


def table_sizes(data: Interactions, backbone: Backbone) -> Sequence[int]:
    """Users and items share one table on a graph, but are never mixed with each other."""
    return data.shape if backbone == "graph" else [data.n_items]


class Views:
    """One series of independent views."""

    def __init__(
        self,
        augmentation: Augmentation,
        strength: float,
        backbone: Backbone,
        data: Interactions,
        rng: np.random.Generator,
    ) -> None:
        self.augmentation, self.backbone, self.sizes = augmentation, backbone, list(table_sizes(data, backbone))
        self.draws = [Draw(strength, rng, data) for _ in self.sizes]

    def next(self) -> View:
        augmentation, draw = self.augmentation, self.draws[0]
        change = partial(self._apply, draw)
        if augmentation.acts_on == "hidden" or (augmentation.every_hop and self.backbone == "graph"):
            return View(hidden=change)
        match augmentation.acts_on:
            case "graph":
                return View(graph=draw.kept("graph", self.new_graph, _REDRAW_GRAPH_EVERY))
            case "sequence":
                return View(sequence=self._sequence)
            case "features":
                return View(inputs=self.changed_table)
            case "layers":
                return View(layers=change)
        return INTACT

    def changed_table(self, table: torch.Tensor) -> torch.Tensor:
        return torch.cat(list(map(self._apply, self.draws, table.split(self.sizes))))

    def _apply(self, draw: Draw, value: object) -> Any:
        changed = self.augmentation.change(value, draw)
        if isinstance(value, torch.Tensor) and getattr(changed, "shape", None) != value.shape:
            raise TailscopeError("An augmentation of vectors must return a tensor of the shape that it was given.")
        return changed

    def new_graph(self) -> Graph:
        pairs = self.draws[0].data.matrix
        changed = self.augmentation.change(pairs.copy(), self.draws[0])
        if not sparse.issparse(changed) or changed.shape != pairs.shape or not changed.min() >= 0:
            raise TailscopeError(
                "A graph augmentation must return a sparse matrix of the same shape, with no negative weight."
            )
        return Graph(sparse.csr_array(changed))

    def _sequence(self, items: np.ndarray) -> np.ndarray:
        draw = self.draws[0]
        changed = np.asarray(self.augmentation.change(items.copy(), draw))
        if not len(changed):
            return items[-1:]
        if changed.dtype.kind not in "iu" or not 0 <= changed.min() <= changed.max() <= draw.mask_token:
            raise TailscopeError("A sequence augmentation must return an array of item indices or mask tokens.")
        return changed
