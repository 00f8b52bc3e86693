"""What every pretext task has: a backbone, two series of views, and perhaps some layers of its own."""

from pkgutil import resolve_name
from typing import Any, Generic, TypeVar

import torch
from torch import nn

from recsys_core.self_supervision.augmentations.catalogue import BUILT_IN, NONE, all_augmentations
from recsys_core.self_supervision.augmentations.drawing import Views
from recsys_core.self_supervision.backbones import Backbone
from recsys_core.self_supervision.parts import TASKS

SomeBackbone = TypeVar("SomeBackbone", bound=Backbone)


class Task(nn.Module, Generic[SomeBackbone]):
    def __init__(self, backbone: SomeBackbone, settings: Any) -> None:
        super().__init__()
        self.backbone, self.settings, self.rng = backbone, settings, backbone.rng
        augmentation = all_augmentations()[settings.augmentation]
        self.first, self.views = (
            Views(chosen, settings.strength, settings.backbone, backbone.data, self.rng)
            for chosen in (BUILT_IN[NONE] if augmentation.one_sided else augmentation, augmentation)
        )

    def loss(self) -> torch.Tensor:
        """On the backbone's current batch."""
        raise NotImplementedError

    def fine_tuning_loss(self) -> torch.Tensor:
        return self.backbone.loss()

    def take_over_scoring(self) -> None:
        """Under the integrated scheme, for a task whose score is more than the backbone's dot product."""

    def linear(self, outputs: int | None = None) -> nn.Linear:
        """From the backbone's width. It starts from the task's own random stream, and with no bias."""
        width = self.settings.width
        layer = nn.utils.skip_init(nn.Linear, width, outputs or width, bias=False, device=self.backbone.table.device)
        layer.weight.data.copy_(torch.as_tensor(self.rng.normal(0, width**-0.5, layer.weight.shape)))
        return layer


def make_task(backbone: Backbone, settings: Any) -> Task:
    task: Task = resolve_name(f"recsys_core.self_supervision.tasks.{TASKS[settings.task].place}")(backbone, settings)
    return task
