"""The two runs that every comparison of recipes needs beside it."""

from typing import Any

from recsys_core.models.base import Model
from recsys_core.models.lightgcn import LightGcn
from recsys_core.models.sasrec import SasRec
from recsys_core.self_supervision.augmentations.catalogue import NONE
from recsys_core.self_supervision.augmentations.contract import Backbone
from recsys_core.self_supervision.recipe import GraphRecipe, SequenceRecipe

NO_SSL, NO_AUGMENTATION = "no SSL", "contrast alone"
BACKBONES: dict[str, type[Model]] = {"graph": LightGcn, "sequence": SasRec}
COMPOSERS: dict[str, type[Model]] = {"graph": GraphRecipe, "sequence": SequenceRecipe}
_DISTURBANCES = ("thinning", "false_events")
_OF_THE_RECIPE = ("task", "augmentation", "strength", "scheme", "pretrain_steps", "uniformity")


def control_runs(backbone: Backbone, settings: dict[str, Any]) -> dict[str, tuple[str, dict[str, Any]]]:
    """By label, a model and those of the recipes' shared `settings` that apply to it."""
    bare, composer = BACKBONES[backbone], COMPOSERS[backbone]
    shared = {name: value for name, value in settings.items() if name in bare.settings_class.model_fields}
    disturbances = {name: settings[name] for name in _DISTURBANCES if settings.get(name)}
    contrast = {name: value for name, value in settings.items() if name not in _OF_THE_RECIPE}
    return {
        NO_SSL: (composer.name, shared | disturbances | {"ssl_weight": 0}) if disturbances else (bare.name, shared),
        NO_AUGMENTATION: (composer.name, contrast | {"augmentation": NONE}),
    }
