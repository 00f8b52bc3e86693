"""The axes of a recipe, and the rules for which points among them make sense."""

from dataclasses import replace
from typing import Any, ClassVar, Literal

from pydantic import field_validator

from recsys_core.errors import TailscopeError
from recsys_core.models.lightgcn import LightGcnSettings
from recsys_core.models.sasrec import SasRecSettings
from recsys_core.models.settings import SettingInfo, Settings, setting, with_defaults
from recsys_core.self_supervision.augmentations.catalogue import NONE, all_augmentations, full_name
from recsys_core.self_supervision.augmentations.contract import Backbone
from recsys_core.self_supervision.parts import JOINT, PRETRAIN, TASKS, tasks_for
from recsys_core.text import listed

_IDLE = (("ssl_weight", 0), ("ssl_weight", 1))


class RecipeSettings(Settings):
    backbone: ClassVar[Backbone]

    task: str = setting("node-contrast", "The pretext task.")
    augmentation: str = setting("noise", "How the views are made to differ.")
    strength: float | None = setting(
        None, "How much the augmentation changes. Auto: its own default.", (0, 1), (0.05, 0.5)
    )
    scheme: Literal["joint", "pretrain", "integrated"] = setting(
        "joint", "Both losses at once; the pretext task first, then fine-tuning; or the pretext loss alone."
    )
    ssl_weight: float | None = setting(
        None,
        "Weight of the pretext loss in the joint scheme; 0 always gives the backbone. Auto: by task and density.",
        (0, 100),
        (0.002, 0.5),
    )
    pretrain_steps: int | None = setting(
        None, "Steps before fine-tuning. Auto: 100, or 8 epochs if that is more.", (1, 1_000_000)
    )
    ssl_loss: Literal["infonce", "jensen-shannon"] = setting("infonce", "Against all other candidates, or against one.")
    temperature: float = setting(0.4, "Lower values press harder on the nearest negatives.", (0.01, 10), (0.1, 1))
    head: Literal["none", "linear", "mlp"] = setting("none", "A projection that only the contrast sees.")
    uniformity: float = setting(0.1, "Weight of spreading out, against alignment.", (0, 100), (0.02, 2))
    contrast_size: int = setting(2048, "The most triples or sequences that the task takes from each step.", (2, 65_536))
    thinning: float = setting(0.0, "For studies: the share of the training events that is thrown away.", (0, 0.95))
    false_events: float = setting(0.0, "For studies: the share of the training events given a random item.", (0, 0.95))

    @field_validator("augmentation")
    @classmethod
    def _with_digest(cls, name: str) -> str:
        return full_name(name)

    @classmethod
    def offer(cls, info: SettingInfo, values: dict[str, Any]) -> SettingInfo | None:
        if info.name == "task":
            return replace(info, choices=tasks_for(cls.backbone))
        if info.name not in RecipeSettings.model_fields or not (task := TASKS.get(values.get("task", ""))):
            return info
        choices = {"augmentation": task.augmentations(cls.backbone), "scheme": task.schemes[cls.backbone]}
        matters = {
            "strength": values.get("augmentation") != NONE,
            "ssl_weight": values.get("scheme") == JOINT,
            "pretrain_steps": values.get("scheme") == PRETRAIN,
            "uniformity": values["task"] == "align-uniform",
        } | dict.fromkeys(("ssl_loss", "temperature", "head"), task.contrasts)
        return replace(info, choices=choices.get(info.name, info.choices)) if matters.get(info.name, True) else None

    def check(self) -> None:
        """Not a validator: a stored run must open even where its augmentation is not registered."""
        tasks, known = tasks_for(self.backbone), all_augmentations()
        if self.task not in tasks:
            raise TailscopeError(f"A {self.backbone} backbone has no task {self.task!r}. Choose {listed(tasks, 'or')}.")
        task = TASKS[self.task]
        if self.augmentation not in (usable := task.augmentations(self.backbone)):
            if self.augmentation not in known:
                reason = f"No augmentation called {self.augmentation!r} is registered"
            elif not known[self.augmentation].suits(self.backbone):
                reason = (
                    f"{self.augmentation} changes a {known[self.augmentation].acts_on}, which this backbone "
                    "does not read"
                )
            else:
                reason = f"{self.task} {task.because}, so it cannot use {self.augmentation}"
            raise TailscopeError(f"{reason}. Set augmentation to {listed(usable, 'or')}.")
        if self.scheme not in (schemes := task.schemes[self.backbone]):
            reason = (
                "cannot rank items by itself" if self.scheme == "integrated" else f"cannot work under {self.scheme}"
            )
            raise TailscopeError(f"On a {self.backbone}, {self.task} {reason}. Set scheme to {listed(schemes, 'or')}.")
        # A fitted run holds a strength of 0 where it has no augmentation, and a weight of 1 where there is one loss.
        given = {name for name, value in self.changed().items() if name != "strength" and (name, value) not in _IDLE}
        if idle := [
            info.name for info in self.describe() if info.name in given and not self.offer(info, self.model_dump())
        ]:
            raise TailscopeError(f"{listed(idle)} would have no effect on {self.task} under the {self.scheme} scheme.")


class GraphRecipeSettings(LightGcnSettings, RecipeSettings):
    backbone: ClassVar[Backbone] = "graph"


class _SequenceRecipeSettings(SasRecSettings, RecipeSettings):
    backbone: ClassVar[Backbone] = "sequence"


SequenceRecipeSettings = with_defaults(
    _SequenceRecipeSettings, task="sequence-contrast", augmentation="mask", temperature=0.2
)
