from typing import Any, ClassVar

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Cost, Geometry, Size
from recsys_core.models.settings import Settings, balance_setting, setting, steps_setting, width_setting
from recsys_core.models.vectors import VectorModel, vector_cost
from recsys_core.training.context import Context


class CmlSettings(Settings):
    width: int = width_setting()
    margin: float = setting(1.0, "How much nearer, in squared distance, a seen item should be.", (0, 4), (0.5, 2.2))
    negatives: int = setting(10, "Random items tried for each pair; only the nearest counts.", (1, 1000), (2, 30))
    rank_weight: bool = setting(True, "Press harder on pairs whose item is ranked low.")
    covariance: float = setting(0.1, "Penalty on dimensions that move together.", (0, 1e4), (0.01, 10))
    features: float = setting(0.0, "Pull of a network that places items by their attributes. 0 is off.", (0, 1e4))
    balance: float = balance_setting(0.5)
    steps: int | None = steps_setting()
    batch_size: int = setting(32_768, "Pairs in each step.", (1, 10_000_000))
    learning_rate: float = setting(0.1, "AdaGrad's step size.", (1e-5, 10), (0.03, 0.5))


class Cml(VectorModel):
    name = "cml"
    card = Card(
        family="Metric learning",
        idea="Users and items are points in one ball. Each user pulls their items close and pushes the nearest "
        "impostor "
        "away, so distances between items, and between users, mean something too.",
        formula=r"\min \sum_{(u,i)} \ln(1 + \text{rank}_{ui}) \left[m + \|p_u - q_i\|^2 - \min_j \|p_u - "
        r"q_j\|^2\right]_+ + \lambda_c L_c + \lambda_f L_f",
        paper="Hsieh et al., WWW 2017",
        departures="Each loss is a mean, not a sum. The covariance and the feature loss are taken on a sample in each "
        "step.",
    )
    settings_class = CmlSettings
    settings: CmlSettings
    version = 2
    validated = ("steps",)
    geometry: ClassVar[Geometry] = "distance"
    stored = (*VectorModel.stored, "item_bias")

    def learn(self, data: Interactions, context: Context) -> None:
        from recsys_core.models.cml_network import MetricSpace
        from recsys_core.training.loop import device, seeded, train

        def export(space: Any) -> "Cml":
            # Half the negative squared distance, less a term that is the same for all of a user's items.
            self.user_vectors, self.item_vectors = np.split(space.export(), [data.n_users])
            self.item_bias = -(self.item_vectors**2).sum(axis=1) / 2
            return self

        rng, validate = context.rng(), context.validate
        with seeded(rng):
            space = MetricSpace(data, self.settings, rng).to(device())
            check = (lambda: validate(export(space))) if validate else None
            pace = max(10, data.matrix.nnz // self.settings.batch_size)
            self.resolve(
                steps=train(
                    space.optimiser(), lambda _: space.loss(), self.settings.steps, check, context.progress, pace
                )
            )
        space.place_unseen()
        export(space)

    def cost(self, size: Size) -> Cost:
        settings = self.settings
        step = settings.width * (
            5e-10 * settings.batch_size * (6 + settings.negatives) + 8e-9 * (size.users + size.items)
        )
        return vector_cost(
            size, settings.width, step * (settings.steps or 200 + 60 * size.pairs / settings.batch_size), 8
        )
