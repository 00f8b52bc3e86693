"""A backbone with a pretext task. Scoring, saving and explaining stay the backbone's."""

from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from recsys_core.datasets.interactions import Interactions
from recsys_core.models.base import Card, Model, Need
from recsys_core.models.lightgcn import LightGcn
from recsys_core.models.sasrec import SasRec
from recsys_core.models.settings import Settings
from recsys_core.self_supervision.augmentations.catalogue import all_augmentations
from recsys_core.self_supervision.parts import INTEGRATED, JOINT, PRETRAIN, TASKS, default_weight
from recsys_core.self_supervision.settings import GraphRecipeSettings, SequenceRecipeSettings
from recsys_core.training.context import Context

if TYPE_CHECKING:
    from recsys_core.models.graph_network import GraphNetwork
    from recsys_core.models.sasrec_network import SasRecNetwork
    from recsys_core.self_supervision.backbones import Backbone
    from recsys_core.training.loop import Descent

FAMILY = "Self-supervised"
_COMPOSED = r"L = L_{\text{rec}} + \lambda\, L_{\text{ssl}}"
_SURVEY = "Yu et al., TKDE 2023"


def disturbed(data: Interactions, thinning: float, false_events: float, rng: np.random.Generator) -> Interactions:
    item = np.where(rng.random(len(data.item)) < false_events, rng.choice(data.n_items, len(data.item)), data.item)
    return replace(data, item=item.astype(data.item.dtype)).thinned(thinning, rng)


class Recipe(Model):
    """Its random draws have streams of their own, so the backbone's batches stay as they are."""

    requested: Any
    named_by = ("task", "augmentation", "scheme")

    def check(self) -> None:
        self.requested.check()

    @property
    def is_disturbed(self) -> bool:
        return bool(self.settings.thinning or self.settings.false_events)

    def learn(self, data: Interactions, context: Context) -> None:
        settings = self.settings
        alone = settings.scheme != JOINT
        self.resolve(ssl_weight=1.0 if alone else default_weight(settings.task, settings.backbone, data.density))
        self.resolve(strength=all_augmentations()[settings.augmentation].strength)
        if self.is_disturbed:
            self.data = disturbed(data, settings.thinning, settings.false_events, context.rng(stream=2))
        super().learn(self.data, context)  # type: ignore[safe-super]
        self.data = data

    def follow_scheme(self, backbone: "Backbone", descent: "Descent") -> int:
        from recsys_core.self_supervision.schemes import SCHEMES
        from recsys_core.self_supervision.tasks.base import make_task

        if self.settings.scheme == PRETRAIN:
            self.resolve(pretrain_steps=max(100, 8 * descent.pace))
        return SCHEMES[self.settings.scheme](make_task(backbone, self.settings), descent)

    def contributions(self, user: int, item: int) -> np.ndarray | None:
        return None if self.is_disturbed else super().contributions(user, item)

    def occlusions(self, user: int, item: int) -> np.ndarray | None:
        return None if self.is_disturbed else super().occlusions(user, item)

    def encoder_passes(self) -> float:
        settings = self.settings
        if settings.ssl_weight == 0 or settings.task not in TASKS:
            return 1
        passes = TASKS[settings.task].passes
        return {JOINT: 1 + passes, PRETRAIN: 1 + passes / 4, INTEGRATED: passes}[settings.scheme]


class GraphRecipe(Recipe, LightGcn):
    name = "graph-ssl"
    card = Card(
        FAMILY, "LightGCN with a pretext task, an augmentation and a scheme of your choice.", _COMPOSED, _SURVEY
    )
    settings_class: ClassVar[type[Settings]] = GraphRecipeSettings
    settings: Any

    def optimise(self, network: "GraphNetwork", descent: "Descent", context: Context) -> int:
        from recsys_core.self_supervision.backbones import GraphBackbone

        if not self.settings.ssl_weight:
            return super().optimise(network, descent, context)
        return self.follow_scheme(GraphBackbone(network, self.settings, context.rng(stream=1)), descent)


class SequenceRecipe(Recipe, SasRec):
    name = "sequence-ssl"
    card = Card(FAMILY, "SASRec with a pretext task, an augmentation and a scheme of your choice.", _COMPOSED, _SURVEY)
    settings_class: ClassVar[type[Settings]] = SequenceRecipeSettings
    settings: Any

    @property
    def needs(self) -> tuple[Need, ...]:  # type: ignore[override]
        task = TASKS.get(self.settings.task)
        return ("order", "content") if task and task.needs_content else ("order",)

    @property
    def fills_in(self) -> bool:
        settings = self.settings
        return bool(settings.ssl_weight != 0 and (settings.scheme, settings.task) == (INTEGRATED, "rebuild-structure"))

    def make_network(self) -> "SasRecNetwork":
        network = super().make_network()
        network.fills_in = self.fills_in
        return network

    def optimise(
        self,
        network: Any,
        batches: Iterator[np.ndarray],
        descent: "Descent",
        rng: np.random.Generator,
        context: Context,
    ) -> int:
        from recsys_core.self_supervision.backbones import SequenceBackbone

        if not self.settings.ssl_weight or self.data.activity.max() < network.least_history:
            return super().optimise(network, batches, descent, rng, context)
        if self.fills_in:
            # Only masked places teach it, so an epoch holds fewer lessons.
            descent = replace(descent, pace=4 * descent.pace)
        backbone = SequenceBackbone(network, self.data, batches, rng, self.settings, context.rng(stream=1))
        return self.follow_scheme(backbone, descent)
