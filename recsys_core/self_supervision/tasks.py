"""Pretext tasks: losses that the data supplies for free."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from recsys_core.models.graph_network import GraphNetwork
from recsys_core.self_supervision.augmentations import AUGMENTATIONS
from recsys_core.self_supervision.settings import RecipeSettings
from recsys_core.training.losses import info_nce

Task = Callable[[int, np.ndarray], torch.Tensor]
"""The loss at a step, given the step's training triples."""

LOSSES = {"infonce": lambda settings: partial(info_nce, temperature=settings.temperature)}
_REDRAW_EVERY = 5


class NodeContrast:
    """A node in one view must be told from the other nodes of its kind in a second view."""

    def __init__(self, network: GraphNetwork, settings: RecipeSettings, rng: np.random.Generator) -> None:
        self.network, self.settings, self.rng = network, settings, rng
        self.loss = LOSSES[settings.ssl_loss](settings)

    def __call__(self, step: int, triples: np.ndarray) -> torch.Tensor:
        if step % _REDRAW_EVERY == 1:
            augment = AUGMENTATIONS[self.settings.augmentation]
            self.views = [augment(self.network, self.settings.strength, self.rng) for _ in range(2)]
        size = min(self.settings.contrast_size, triples.shape[1])
        drawn = triples[:2, self.rng.choice(triples.shape[1], size, replace=False)]
        # A node drawn twice would be its own negative.
        users, items = np.unique(drawn[0]), np.unique(drawn[1])
        nodes = torch.as_tensor(np.concatenate([users, items]), device=self.network.embeddings.device)
        first, second = (
            self.network.encode(view).index_select(0, nodes).split([len(users), len(items)]) for view in self.views
        )
        return self.loss(first[0], second[0]) + self.loss(first[1], second[1])


TASKS: dict[str, Callable[[GraphNetwork, RecipeSettings, np.random.Generator], Task]] = {"node-contrast": NodeContrast}
