"""A backbone with a pretext task."""

from typing import TYPE_CHECKING

import numpy as np

from recsys_core.models.lightgcn import LightGcn
from recsys_core.self_supervision.settings import RecipeSettings
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.graph_network import GraphNetwork, Objective

FAMILY = "Self-supervised"


class GraphRecipe(LightGcn):
    settings_class = RecipeSettings
    settings: RecipeSettings

    def objective(self, network: "GraphNetwork", context: Context) -> "Objective":
        from recsys_core.self_supervision.schemes import SCHEMES
        from recsys_core.self_supervision.tasks import TASKS

        self.resolve(ssl_weight=float(f"{np.clip(1e-4 / self.data.density, 0.005, 0.1):.1g}"))
        # With a random stream of its own, the task leaves the backbone's batches as they are.
        task = TASKS[self.settings.task](network, self.settings, context.rng(stream=1))
        return SCHEMES[self.settings.scheme](network, task, self.settings.ssl_weight or 0)

    def encoder_passes(self) -> int:
        return 1 if self.settings.ssl_weight == 0 else 3
