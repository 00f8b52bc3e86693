"""How the pretext loss and the recommendation loss take turns. Each returns the steps that validation chose."""

from collections.abc import Callable
from dataclasses import replace

import torch

from recsys_core.progress import Update
from recsys_core.self_supervision.parts import INTEGRATED, JOINT, PRETRAIN
from recsys_core.self_supervision.tasks.base import Task
from recsys_core.training.loop import Descent


def _descend(task: Task, descent: Descent, loss: Callable[[], torch.Tensor], steps: int | None) -> int:
    def next_loss(step: int) -> torch.Tensor:
        task.backbone.advance()
        return loss()

    return replace(descent, parameters=[*descent.parameters, *task.parameters()]).run(next_loss, steps)


def joint(task: Task, descent: Descent) -> int:
    # The task goes first, since it may share its pass with the recommendation loss.
    return _descend(
        task, descent, lambda: task.settings.ssl_weight * task.loss() + task.backbone.loss(), task.settings.steps
    )


def pretrain(task: Task, descent: Descent) -> int:
    quietly = replace(descent, progress=lambda update: descent.progress(Update(f"pre-training, {update.message}")))
    _descend(task, quietly, lambda: _alone(task), task.settings.pretrain_steps)
    return _descend(task, descent, task.fine_tuning_loss, task.settings.steps)


def integrated(task: Task, descent: Descent) -> int:
    task.take_over_scoring()
    return _descend(task, descent, lambda: _alone(task), task.settings.steps)


def _alone(task: Task) -> torch.Tensor:
    return task.loss() + task.backbone.penalty()


SCHEMES = {JOINT: joint, PRETRAIN: pretrain, INTEGRATED: integrated}
