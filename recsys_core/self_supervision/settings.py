"""The axes of a recipe. This file names the parts without importing them, since they need torch."""

from typing import Any, Literal

from recsys_core.models.lightgcn import LightGcnSettings
from recsys_core.models.settings import setting

AugmentationName = Literal["edge-dropout", "node-dropout", "noise", "none"]


def augmentation_setting(default: AugmentationName) -> Any:
    return setting(default, "How the two views of the graph are made to differ.")


class RecipeSettings(LightGcnSettings):
    augmentation: AugmentationName = augmentation_setting("none")
    strength: float = setting(
        0.1, "The share of edges or nodes dropped, or the length of the noise.", (0, 1), (0.05, 0.5)
    )
    task: Literal["node-contrast"] = setting("node-contrast", "The pretext task.")
    ssl_loss: Literal["infonce"] = setting("infonce", "The pretext task's loss.")
    scheme: Literal["joint"] = setting("joint", "How the two losses are combined.")
    ssl_weight: float | None = setting(
        None,
        "Weight of the self-supervised loss; 0 gives the backbone. Auto: higher on sparser data.",
        (0, 100),
        (0.002, 0.5),
    )
    temperature: float = setting(0.4, "Lower values press harder on the nearest negatives.", (0.01, 10), (0.1, 1))
    contrast_size: int = setting(2048, "Triples whose nodes are contrasted in each step.", (2, 65_536))
